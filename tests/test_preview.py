import numpy as np
import tifffile
from PIL import Image
from support import photo

import visionop


def test_a_turned_photograph_is_upright_and_fits_the_side(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(photo()).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(visionop.preview(tmp_path / "a.png"), np.rot90(photo(), -1))
    assert visionop.preview(tmp_path / "a.png", 28).size == (20, 28)


def test_the_first_page_of_a_dim_stack_fills_the_range(tmp_path):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    tifffile.imwrite(tmp_path / "a.tif", np.stack([100 + 3 * ramp, 60000 + ramp]))
    assert np.array_equal(visionop.preview(tmp_path / "a.tif"), ramp)
