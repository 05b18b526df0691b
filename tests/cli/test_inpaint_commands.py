import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import photo


def save(name, row=None):
    """A photograph, or a mask of one stripe at that row."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    stripe = np.zeros((40, 56), np.uint8)
    stripe[row or 0 : (row or 0) + 3] = 255
    Image.fromarray(photo() if row is None else stripe).save(name)


def changed_rows(name):
    return np.flatnonzero((np.asarray(Image.open(name)) != photo()).any((1, 2))).tolist()


def test_one_file_and_nothing_is_replaced_unasked(visionop):
    save("a.png")
    save("m.png", 10)
    command = "inpaint", "a.png", "--mask", "m.png", "-o"
    assert visionop(*command, "b.png")[:2] == (0, "Saved b.png\n")
    assert "exists" in visionop(*command, "b.png", "--grow", 1)[2]
    assert changed_rows("b.png") == [10, 11, 12]
    assert visionop(*command, "b.png", "--grow", 1, "--overwrite")[0] == 0
    assert changed_rows("b.png") == [9, 10, 11, 12, 13]
    assert all("is the input" in visionop(*command, name, "--overwrite")[2] for name in ("a.png", "m.png"))


def test_a_folder_of_masks_goes_on_past_bad_ones(visionop):
    for name in ("a", "day 2/a", "Café", "lone", "twin", "small"):
        save(f"in/{name}.png")
    for name, row in {
        "a.tif": 1,
        "day 2/a.png": 5,
        "cafe\u0301_mask.png": 9,
        "twin.png": 1,
        "twin.bmp": 1,
    }.items():
        save(f"in/masks/{name}", row)
    Image.new("L", (5, 4)).save("in/masks/small.png")
    code, out, err = visionop("inpaint", "in", "--mask", "in/masks", "-o", "out", "--json")
    assert code == 1
    done = {row["out"]: changed_rows(row["out"])[0] for row in json.loads(out) if "out" in row}
    assert done == {"out/a.png": 1, "out/day 2/a.png": 5, "out/Café.png": 9}
    assert len(err.splitlines()) == 3
    assert all(cause in err for cause in ("lone.png: has no mask", "twin.png: could have either", "is 5×4"))


@pytest.mark.parametrize("mask", ["in", "in/a_mask.png"])
def test_masks_may_lie_among_the_images(visionop, mask):
    save("in/a.png")
    save("in/a_mask.png", 7)
    assert visionop("inpaint", "in", "--mask", mask, "-o", "out")[:2] == (0, "Saved out/a.png\n")
    assert changed_rows("out/a.png") == [7, 8, 9]


def test_an_image_may_end_as_a_mask_does(visionop):
    save("in/face_mask.png")
    save("in/face_mask_mask.png", 7)
    assert visionop("inpaint", "in", "--mask", "in", "-o", "out")[:2] == (0, "Saved out/face_mask.png\n")


def test_a_missing_mask_is_said_once(visionop):
    assert visionop("inpaint", "a.png", "b.png", "--mask", "m.png", "-o", "out")[::2] == (
        1,
        "error: m.png: no such file or folder\n",
    )


def test_eval_prints_scores_and_draws(visionop):
    save("in/a.png")
    code, out, _ = visionop("eval", "inpaint", "in", "--holes", "box,blob", "--size", 32, "--json")
    figures = json.loads(out)
    assert (code, figures["images"], list(figures["holes"])) == (0, 1, ["box", "blob"])
    assert figures["psnr"] == pytest.approx(np.mean([kind["psnr"] for kind in figures["holes"].values()]))
    assert Image.open("inpainted.png").width > 500
    assert "belongs to the task 'inpaint'" in visionop("eval", "upscale", "in", "--holes", "box")[2]
