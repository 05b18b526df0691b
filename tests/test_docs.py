"""The manual's Python examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer
from PIL import Image
from support import nuclei, photo, pretrained_or_skip

import visionop
from visionop.cli.commands import app

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, *sorted((ROOT / "visionop" / "weights").rglob("*.md"))]
OPTIONAL = "onnxruntime", "onnxscript", "segmentation_models_pytorch"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def readers_files(in_a_folder, stripes):
    """Those that the examples name."""
    stripes.rename("DATA")
    Image.fromarray(photo()).save("photo.jpg")
    hole, field = np.pad(np.ones((4, 6), bool), [(18, 18), (25, 25)]), nuclei()[0]
    for name in ("hole.png", "dust.png"):
        Image.fromarray(hole).save(name)
    tifffile.imwrite("stack.tif", np.stack([field[:40, :56]] * 2))
    tifffile.imwrite("field.tif", field)
    names = {"axes": "CYX", "Channel": {"Name": ["GFP", "DAPI"]}}
    tifffile.imwrite("field.ome.tif", np.stack([field] * 2), metadata=names)
    np.savez("test.npz", **dict(zip("xy", visionop.pde.darcy_data(2, 16, split="test"))))


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page.stem}-{i}")
        for page in MANUAL
        for i, code in enumerate(blocks(page, "python"))
    ],
)
def test_a_python_example_runs(code, readers_files, no_plots):
    if "_atto" in code:
        pretrained_or_skip("afno_atto")
    for library in OPTIONAL:
        if library[:4] in code:
            pytest.importorskip(library)
    exec(code.replace("minutes=5", "minutes=0.002"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}-{page.stem}")
def test_commands_parse_and_links_lead_somewhere(page):
    for line in "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines():
        if line.startswith("visionop ") and "[" not in line.split("#")[0]:
            command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context(line, words)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
