import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import dice, nuclei


@pytest.fixture
def plate(tmp_path):
    (tmp_path / "plate" / "day 2").mkdir(parents=True)
    Image.fromarray(nuclei()[0]).save(tmp_path / "plate" / "é 1.PNG")
    tifffile.imwrite(
        tmp_path / "plate" / "day 2" / "b.tif", nuclei(seed=1, count=4)[0].astype(np.uint16) * 16
    )
    tifffile.imwrite(tmp_path / "plate" / "stack.tif", np.stack([nuclei(count=2)[0]] * 5))
    (tmp_path / "plate" / "notes.txt").write_text("stray")
    return "plate"


def saved(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.*"))


def test_a_folder_gives_masks_that_can_be_looked_at_and_read_back(visionop, plate):
    assert visionop("segment", plate, "-o", "out")[0] == 0
    assert saved("out") == ["day 2/b.png", "stack.tif", "é 1.png"]
    mask = Image.open("out/é 1.png")
    assert (mask.mode, mask.getextrema(), mask.convert("L").getextrema()) == ("P", (0, 1), (0, 255))
    assert dice(mask, nuclei()[1]) > 0.9


def test_instances_share_one_table_and_a_bad_file_stops_no_other(visionop, plate):
    Path("plate/bad.tif").write_bytes(b"II*\0 and nothing else")
    code, out, err = visionop("segment", plate, "-o", "out", "--instances", "--overlay", "--json")
    assert code == 1
    assert "error: plate/bad.tif" in err
    assert [result.get("objects") for result in json.loads(out)] == [None, 4, 10, 9]
    with Path("out/objects.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 23
    before = sorted(Path("out/objects.csv").read_bytes().splitlines())
    assert visionop("segment", "plate/stack.tif", "-o", "out", "--instances", "--overwrite")[0] == 0
    assert sorted(Path("out/objects.csv").read_bytes().splitlines()) == before
    assert Image.open("out/é 1.png").mode == "I;16"
    assert Image.open("out/é 1_overlay.png").mode == "RGB"


@pytest.mark.parametrize("flags", [[], ["--instances"]])
def test_nothing_is_replaced_without_overwrite(visionop, plate, flags):
    visionop("segment", plate, "-o", "out", *flags)
    for name in saved("out"):
        Path("out", name).write_text("mine")
    assert visionop("segment", plate, "-o", "out", *flags)[0] == 1
    assert {Path("out", name).read_text() for name in saved("out")} == {"mine"}
    assert visionop("segment", plate, "-o", "out", "--overwrite", *flags)[0] == 0


def test_inputs_are_never_replaced(visionop, plate):
    Image.fromarray(nuclei()[0]).save("plate/stack_overlay.png")
    before = {name: Path(plate, name).read_bytes() for name in saved(plate)}
    assert visionop("segment", plate, "-o", plate, "--overwrite", "--overlay")[0] == 1
    assert visionop("segment", plate, "-o", plate, "--overwrite")[0] == 1
    assert all(Path(plate, name).read_bytes() == content for name, content in before.items())


def test_train_eval_and_segment_on_cellpose_layout(visionop):
    Path("cells").mkdir()
    for seed in range(5):
        for ending, array in zip(("", "_masks"), nuclei(64, 64, seed, 2 + seed % 3)):
            tifffile.imwrite(f"cells/{seed}{ending}.tif", array)
    code, out, err = visionop("train", "segment", "cells", "-o", "run", "--init", "nuclei", "--epochs", 1)
    assert (code, "validation mIoU" in out, "numbered objects" in err) == (0, True, True)
    figures = json.loads(visionop("eval", "segment", "cells", "--model", "run", "--json")[1])
    assert {"miou", "dice", "f1", "classes", "baseline"} <= figures.keys()
    assert Path(figures["plot"]).exists()
    assert visionop("eval", "segment", "cells")[1].splitlines()[-1].startswith("foreground")
    assert visionop("segment", "cells/0.tif", "-o", "one.tif", "--model", "run", "--instances")[0] == 0
    assert Path("one.csv").exists()
