"""Masks and images as people save them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageCms, ImageFilter
from support import photo

import visionop
from visionop import VisionopError

pytestmark = pytest.mark.usefixtures("in_a_folder")
HOLE = np.pad(np.ones((16, 24), bool), [(8, 16), (16, 16)])
WHITE = HOLE * np.uint8(255)


def layer(colour, opacity=255, behind=(255, 255, 255, 0)):
    return Image.fromarray(np.where(HOLE[..., None], (*colour, opacity), behind).astype(np.uint8))


def with_palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


def softened():
    ring = np.asarray(Image.fromarray(WHITE).filter(ImageFilter.MaxFilter(3))) & ~WHITE
    return Image.fromarray(np.where(HOLE, 140 + np.arange(56) * 2, ring // 3).astype(np.uint8))


MASKS = {
    "ones.png": Image.fromarray(HOLE.astype(np.uint8)),
    "one bit.png": Image.fromarray(HOLE),
    "16 bits.png": Image.fromarray(HOLE * np.uint16(65535)),
    "labels.png": Image.fromarray(HOLE * np.arange(1, 57, dtype=np.uint16)),
    "200 objects.png": Image.fromarray(HOLE * (np.arange(56) // 8 * 65 - 100).clip(0).astype(np.uint8)),
    "dark and bright.gif": with_palette(HOLE * (1 + (np.arange(56) > 30)), [0, 0, 0, 64, 0, 0, 0, 192, 0]),
    "dark.jpg": layer((0, 100, 0), behind=(0, 0, 0, 255)).convert("RGB"),
    "overshoot.tif": Image.fromarray(HOLE * np.float32(1.2) + np.float32(0.01)),
    "soft.png": softened(),
    "másk.JPG": Image.fromarray(WHITE),
    "floats.tif": Image.fromarray(HOLE * np.float32(0.8) + np.float32(0.1)),
    "red.png": layer((255, 0, 0), behind=(0, 0, 0, 255)).convert("RGB"),
    "opaque.png": layer((255, 255, 255), behind=(0, 0, 0, 255)),
    "black paint.png": layer((0, 0, 0)),
    "faint paint.webp": layer((0, 90, 200), 100),
    "grey layer.png": layer((255, 255, 255)).convert("LA"),
    "white first.gif": with_palette(~HOLE, [255, 255, 255, 0, 0, 0]),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_kind_of_mask_gives_the_same(name):
    MASKS[name].save(name)
    assert np.array_equal(visionop.inpaint(photo(), name), visionop.inpaint(photo(), HOLE))


@pytest.mark.parametrize(
    "mask",
    [HOLE.astype(int), HOLE * 255.0, WHITE[..., None], np.array(layer((0, 0, 0))), torch.tensor(HOLE)[None]],
    ids=["int", "float", "channel", "layer", "tensor"],
)
def test_masks_in_memory(mask):
    assert np.array_equal(visionop.inpaint(photo(), mask), visionop.inpaint(photo(), HOLE))


@pytest.mark.parametrize(
    "mask", [HOLE & False, Image.new("RGBA", (56, 40), (255, 255, 255, 0))], ids=["black", "clear"]
)
def test_an_empty_mask_returns_the_image(mask):
    assert np.array_equal(visionop.inpaint(photo(), mask, grow=3), photo())


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (HOLE | True, {}, "the mask covers all of the image"),
        (HOLE, {"grow": 30}, "once grown by 30"),
        (HOLE, {"grow": -1}, "grow must be"),
        (HOLE.T, {}, "is 40×56, and the image is 56×40"),
        (photo(), {}, "neither black nor white"),
        (layer((0, 0, 0), 0, behind=(0, 0, 0, 255)), {}, "painted or the erased"),
        (np.where(HOLE, np.nan, 0), {}, "NaN"),
        (torch.zeros(2, 1, 40, 56), {}, "has 2 pages"),
    ],
)
def test_bad_masks_are_explained(mask, options, message):
    with pytest.raises(VisionopError, match=message):
        visionop.inpaint(photo(), mask, **options)


def test_ones_are_holes_though_a_tiff_shows_them_black():
    tifffile.imwrite("bits.tif", HOLE)
    tifffile.imwrite("fiji.tif", WHITE, photometric="miniswhite")
    for name in ("bits.tif", "fiji.tif"):
        assert np.array_equal(visionop.inpaint(photo(), name), visionop.inpaint(photo(), HOLE))


def test_a_mask_that_may_be_inverted_is_remarked_on(capsys):
    Image.fromarray(~WHITE).save("mask.png")
    visionop.inpaint(photo(), "mask.png")
    assert "marks 83% of the image" in capsys.readouterr().err


def test_growing_takes_a_disc():
    dot, (rows, columns) = np.zeros((40, 56), bool), np.ogrid[:40, :56]
    dot[3, 20] = True
    disc = (rows - 3) ** 2 + (columns - 20) ** 2 <= 25
    assert np.array_equal(visionop.inpaint(photo(), dot, grow=5), visionop.inpaint(photo(), disc))


def test_a_turned_photo_takes_an_upright_mask_and_keeps_its_profile():
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo())).save("turned.png", exif=exif, icc_profile=profile)
    result = Image.open(visionop.inpaint("turned.png", HOLE, out="out.png"))
    assert np.array_equal(result, visionop.inpaint(photo(), HOLE))
    assert result.info["icc_profile"] == profile
    assert result.getexif().get(0x0112, 1) == 1


def test_hidden_colours_stay_hidden_and_an_erased_hole_is_opaque_again():
    green = np.where((np.arange(56) < 44)[:, None], (0, 200, 0, 255), (255, 0, 0, 0)).astype(np.uint8)
    image = np.where(HOLE[..., None], 0, green[None])
    result = np.asarray(visionop.inpaint(Image.fromarray(image), HOLE))
    assert np.array_equal(result[~HOLE], image[~HOLE])
    assert (result[HOLE][:, :3] == (0, 200, 0)).all()
    assert result[HOLE][:, 3].mean() > 220


def test_a_16_bit_stack_keeps_its_axes_and_takes_a_mask_for_each_page():
    pages, holes = photo().transpose(2, 0, 1) * np.uint16(16), np.stack([HOLE, HOLE & False, HOLE[::-1]])
    tifffile.imwrite("stack.tif", pages, imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite("holes.tif", holes * np.uint8(255), photometric="minisblack")
    with tifffile.TiffFile(visionop.inpaint("stack.tif", "holes.tif", out="out.tif")) as file:
        assert file.series[0].axes == "ZYX"
        assert np.array_equal(file.asarray(), [visionop.inpaint(*pair) for pair in zip(pages, holes)])
        assert np.array_equal(file.asarray(), visionop.inpaint("stack.tif", holes))
    tifffile.imwrite("colours.tif", holes * np.uint8(255), photometric="rgb", planarconfig="separate")
    with pytest.raises(VisionopError, match="colours or one for each page"):
        visionop.inpaint("stack.tif", "colours.tif")


def test_the_mask_is_never_replaced():
    Image.fromarray(WHITE).save("mask.png")
    before = Path("mask.png").read_bytes()
    with pytest.raises(VisionopError, match="is the input"):
        visionop.inpaint(photo(), "mask.png", out="mask.png", overwrite=True)
    assert Path("mask.png").read_bytes() == before
