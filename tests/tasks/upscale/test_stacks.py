"""What a result keeps of a TIFF, as microscopes and scanners write them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import photo, psnr, stack

from visionop import VisionopError, upscale

pytestmark = pytest.mark.usefixtures("in_a_folder")


def test_an_imagej_hyperstack_keeps_its_axes_scale_and_labels():
    pixels, described = (
        stack(2, 2, 3, 9, 11),
        {"axes": "TZCYX", "unit": "um", "spacing": 0.7, "Info": "Zelle ä"},
    )
    tifffile.imwrite("in.tif", pixels, imagej=True, resolution=(4, 4), metadata=described)
    with tifffile.TiffFile(upscale("in.tif", (2, 3), out="out.tif")) as file:
        assert (file.series[0].axes, file.pages.first.resolution) == ("TZCYX", (8, 12))
        assert all(file.imagej_metadata[key] == described[key] for key in ("unit", "spacing", "Info"))
        assert np.array_equal(file.asarray()[1, 0, 2], upscale(pixels[1, 0, 2], (2, 3)))


def test_an_imagej_lookup_table_stays_a_table():
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite("in.tif", photo()[..., 0], imagej=True, photometric="palette", colormap=green)
    with tifffile.TiffFile(upscale("in.tif", 2, out="out.tif")) as file:
        assert np.array_equal(file.pages.first.colormap, green)
        assert np.array_equal(file.asarray(), upscale(photo()[..., 0], 2))


def test_every_ome_series_keeps_its_scale_and_channel_names():
    described = {
        "axes": "CYX",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeXUnit": "µm",
        "Channel": {"Name": ["a", "<b>"]},
    }
    with tifffile.TiffWriter("in.ome.tif") as writer:
        writer.write(stack(2, 9, 11), metadata=described)
        writer.write(stack(8, 7, 3, dtype=np.uint8), photometric="rgb")
    with tifffile.TiffFile(upscale("in.ome.tif", 2, out="out.tif")) as file:
        assert [series.shape for series in file.series] == [(2, 18, 22), (16, 14, 3)]
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"][0]["Pixels"]
    assert pixels["PhysicalSizeX"] == 0.25
    assert [channel["Name"] for channel in pixels["Channel"]] == ["a", "<b>"]


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((5, 9, 11), {}, (5, 18, 22)),
        ((5, 9, 11), {"metadata": None, "byteorder": ">", "compression": "lzw"}, (5, 18, 22)),
        ((2, 5, 9, 11), {}, (2, 5, 18, 22)),
        ((1, 9, 11), {}, (1, 18, 22)),
        ((20, 30, 5), {}, (40, 60, 5)),
        ((9, 11, 5), {"planarconfig": "contig", "photometric": "minisblack"}, (18, 22, 5)),
        ((3, 9, 11), {"planarconfig": "separate", "photometric": "rgb"}, (3, 18, 22)),
        ((2, 9, 11, 3), {"photometric": "rgb", "bigtiff": True}, (2, 18, 22, 3)),
        ((9, 11), {"extratags": [(274, "H", 1, 6)]}, (22, 18)),
    ],
)
def test_a_tiff_keeps_its_layout(shape, options, expected):
    tifffile.imwrite("in.tif", stack(*shape, dtype=np.float32), **options)
    result = tifffile.imread(upscale("in.tif", 2, out="out.tif"))
    assert (result.shape, result.dtype) == (expected, np.float32)
    assert result.mean() == pytest.approx(stack(*shape).mean(), rel=0.05)


def test_unlike_pages_keep_their_order():
    first = Image.fromarray(photo())
    pages = [first, first.reduce(2), first.convert("L"), first.quantize(), first.convert("CMYK"), first]
    first.save("in.tif", save_all=True, append_images=pages[1:])
    with tifffile.TiffFile(upscale("in.tif", 2, out="out.tif")) as file:
        for result, page in zip(file.pages, pages, strict=True):
            assert np.array_equal(result.asarray(), upscale(page, 2))
    assert len(upscale("in.tif", 2)) == 6


@pytest.mark.parametrize("options", [{"photometric": "miniswhite"}, {"bitspersample": 12}], ids=str)
def test_measurements_keep_their_values(options):
    pixels = photo()[..., 0] * np.uint16(13)
    tifffile.imwrite("in.tif", pixels, **options)
    with tifffile.TiffFile(upscale("in.tif", 2, out="out.tif")) as file, tifffile.TiffFile("in.tif") as given:
        assert np.array_equal(file.asarray(), upscale(pixels, 2))
        assert file.pages.first.photometric == given.pages.first.photometric


def test_a_scan_in_which_white_is_zero_looks_the_same():
    tifffile.imwrite("in.tif", ink := photo()[..., 0] > 200, photometric="miniswhite")
    assert np.array_equal(tifffile.imread(upscale("in.tif", 1, out="out.tif")) > 0, ink)
    assert np.array_equal(np.array(Image.open(upscale("in.tif", 1, out="out.png"))) == 0, ink)


def test_three_samples_that_are_not_colours_do_not_leak():
    tifffile.imwrite("in.tif", photo(), photometric="minisblack", planarconfig="contig")
    result = tifffile.imread(upscale("in.tif", 2, out="out.tif"))
    assert np.array_equal(result[..., 1], upscale(photo()[..., 1], 2))


def test_a_jpeg_compressed_slide_keeps_its_scale():
    tifffile.imwrite("in.ome.tif", photo(), compression="jpeg", metadata={"PhysicalSizeX": 0.5})
    with tifffile.TiffFile(upscale("in.ome.tif", 2, out="out.tif")) as file:
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
        assert psnr(file.asarray(), upscale(photo(), 2)) > 27


def test_imagej_labels_in_colour_keep_their_scale():
    table, text = stack(3, 256) * 257, "ImageJ=1.54f\nunit=µm\n".encode()
    tifffile.imwrite(
        "in.tif",
        stack(9, 11, dtype=np.uint8),
        colormap=table,
        description=text,
        metadata=None,
        resolution=(5, 5),
    )
    with tifffile.TiffFile(upscale("in.tif", 2, out="out.tif")) as file:
        assert (file.series[0].shape, file.pages.first.resolution) == ((18, 22, 3), (10, 10))
        assert file.imagej_metadata["unit"] == "\\u00B5m"


@pytest.mark.parametrize("options", [{"imagej": True}, {"metadata": None}], ids=str)
def test_a_truncated_stack_is_refused(options):
    tifffile.imwrite("in.tif", stack(5, 30, 30), **options)
    Path("in.tif").write_bytes(Path("in.tif").read_bytes()[:5000])
    with pytest.raises(VisionopError, match="truncated"):
        upscale("in.tif", 2)


def test_one_file_of_an_ome_set_gives_its_own_pages():
    planes = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="2"><UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(2)
    )
    pixels = stack(2, 2, 9, 11)
    for t in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{t}"><Image ID="Image:0">'
            '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="11" SizeY="9"'
            f' SizeZ="2" SizeC="1" SizeT="2" PhysicalSizeX="0.5">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(f"{t}.ome.tif", pixels[t], description=xml, metadata=None, ome=False)
    with tifffile.TiffFile(upscale("1.ome.tif", 2, out="out.tif")) as file:
        assert np.array_equal(file.asarray(), [upscale(page, 2) for page in pixels[1]])
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata


def test_pages_that_share_a_palette_all_get_its_colours():
    table = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
    indices = stack(5, 6, 7, dtype=np.uint8)
    tifffile.imwrite("a.tif", indices, photometric="palette", colormap=table.T * np.uint16(257))
    assert np.array_equal(upscale("a.tif", 1), table[indices])
