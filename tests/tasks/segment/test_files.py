"""Microscope files in, and masks, tables and overlays out."""

import csv

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import regionprops
from support import nuclei

import visionop
from visionop import VisionopError
from visionop.files.label_maps import LabelMap, write_label_maps
from visionop.files.scans import to_scans

pytestmark = pytest.mark.usefixtures("in_a_folder")

PLANES = np.array([nuclei(64, 96, seed, 4)[0] for seed in range(6)]).astype(np.uint16) * 16


def masks(planes):
    return np.array([visionop.segment(plane) for plane in planes])


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize(("axes", "channel_axis"), [("ZCYX", 1), ("TCYX", 1), ("CZYX", 0)])
def test_channels_are_not_slices(kind, axes, channel_axis):
    if (kind, axes) == ("imagej", "CZYX"):
        axes, channel_axis = "ZCYX", 1
    stack = np.moveaxis(PLANES.reshape(2, 3, 64, 96), 0, channel_axis)
    tifffile.imwrite("a.tif", stack, photometric="minisblack", metadata={"axes": axes}, **{kind: True})
    with pytest.raises(VisionopError, match=r"a\.tif: has the channels 0, 1; choose one with --channel"):
        visionop.segment("a.tif")
    with tifffile.TiffFile(visionop.segment("a.tif", channel=1, out="mask.tif")) as file:
        assert file.series[0].axes == axes.replace("C", "")
        assert np.array_equal(file.asarray(), masks(PLANES[3:]))


def test_a_channel_is_found_by_its_name():
    tifffile.imwrite("a.ome.tif", PLANES[:2], metadata={"axes": "CYX", "Channel": {"Name": ["488", "DAPI"]}})
    for channel in ("488", 488, np.int64(0)):
        assert np.array_equal(visionop.segment("a.ome.tif", channel=channel), visionop.segment(PLANES[0]))
    assert np.array_equal(visionop.segment("a.ome.tif", channel="dapi"), visionop.segment(PLANES[1]))
    with pytest.raises(VisionopError, match=r"has no channel 'Cy5'; it has 0 \(488\), 1 \(DAPI\)"):
        visionop.segment("a.ome.tif", channel="Cy5")


@pytest.mark.parametrize(
    "options", [{"photometric": "minisblack"}, {"photometric": "rgb", "planarconfig": 2}]
)
def test_a_few_unnamed_pages_are_ambiguous(options):
    tifffile.imwrite("a.tif", PLANES[:3], **options)
    with pytest.raises(VisionopError, match=r"channels or slices; say so with --axes CYX or --axes ZYX"):
        visionop.segment("a.tif")
    assert np.array_equal(visionop.segment("a.tif", axes="zyx"), masks(PLANES[:3]))
    assert np.array_equal(visionop.segment("a.tif", channel=2), visionop.segment(PLANES[2]))


def test_many_unnamed_pages_are_planes_whose_objects_are_numbered_on():
    tifffile.imwrite("a.tif", PLANES, metadata=None)
    assert np.array_equal(visionop.segment("a.tif"), masks(PLANES))
    labels = visionop.segment("a.tif", instances=True, table="a.csv", overlay="a.png")
    assert [int(float(row["plane"])) for row in rows("a.csv")] == np.repeat(range(6), 4).tolist()
    assert np.unique(labels[5]).tolist() == [0, 21, 22, 23, 24]
    assert Image.open("a.png").size == (3 * 96, 2 * 64)


@pytest.mark.parametrize("slices", [1, 3])
def test_a_sagittal_nifti_is_taken_slice_by_slice(slices):
    affine = np.array([[0, 0, 5, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(PLANES[:slices].T, affine), "a.nii")
    assert np.array_equal(visionop.segment("a.nii", overlay="a.png").T, masks(PLANES[:slices]))


def test_pages_of_different_sizes_each_get_their_mask():
    with tifffile.TiffWriter("a.tif") as writer:
        for plane in (PLANES[0], PLANES[1].T):
            writer.write(plane, metadata=None)
    with tifffile.TiffFile(visionop.segment("a.tif", out="mask.tif")) as file:
        assert np.array_equal(file.pages[1].asarray(), visionop.segment(PLANES[1].T))


@pytest.mark.parametrize(
    ("options", "square_microns"),
    [
        ({"imagej": True, "resolution": (2, 4), "metadata": {"axes": "CYX", "unit": "um"}}, 1 / 8),
        ({"imagej": True, "resolution": (0.01, 0.01), "metadata": {"axes": "CYX", "unit": "nm"}}, 0.01),
        ({"ome": True, "metadata": {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}}, 0.25),
        ({"resolution": (5000, 5000), "resolutionunit": "centimeter"}, 4),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"axes": "CYX", "unit": "pixel"}}, None),
    ],
    ids=["ImageJ", "nanometres", "OME", "tags", "72 dpi", "uncalibrated"],
)
def test_the_table_agrees_with_scikit_image_and_the_scale_is_kept(options, square_microns):
    tifffile.imwrite("a.tif", PLANES[:2], **options)
    labels = tifffile.imread(visionop.segment("a.tif", instances=True, channel=0, out="b.tif", table="a.csv"))
    regions = regionprops(labels, np.moveaxis(PLANES[:2], 0, -1))
    assert len(regions) == 4
    for row, region in zip(rows("a.csv"), regions, strict=True):
        assert (int(row["object"]), int(row["area_px"])) == (region.label, region.area)
        assert (float(row["y"]), float(row["x"])) == pytest.approx(region.centroid, abs=0.006)
        assert (float(row["mean_0"]), float(row["mean_1"])) == pytest.approx(region.intensity_mean)
        assert float(row.get("area_um2", 0)) == pytest.approx(region.area * (square_microns or 0))
    assert to_scans("b.tif")[0].microns == pytest.approx(to_scans("a.tif")[0].microns)


def test_names_stay_text_in_a_spreadsheet():
    metadata = {"axes": "YX", "Channel": {"Name": ['=a,"b"']}}
    tifffile.imwrite("=1+é.ome.tif", PLANES[0], metadata=metadata)
    visionop.segment("=1+é.ome.tif", instances=True, table="a.csv")
    assert rows("a.csv")[0]["file"] == "'=1+é.ome.tif"
    assert 'mean_=a,"b"' in rows("a.csv")[0]


@pytest.mark.parametrize("way", ["16-bit PNG", "palette", "turned", "white is zero", "float"])
def test_a_file_as_people_save_it_gives_the_clean_result(way):
    plane, path = (
        (PLANES[0] // 16).astype(np.uint8),
        "a.tif" if way in ("white is zero", "float") else "a.PNG",
    )
    if way == "16-bit PNG":
        Image.fromarray(PLANES[0]).save(path)
    elif way == "palette":
        image = Image.fromarray(255 - plane)
        image.putpalette(np.repeat(np.arange(256, dtype=np.uint8)[::-1], 3).tobytes())
        image.save(path)
    elif way == "turned":
        exif = Image.Exif()
        exif[274] = 6
        Image.fromarray(np.rot90(plane)).save(path, exif=exif)
    elif way == "float":
        tifffile.imwrite(path, plane.astype(np.float32))
    else:
        tifffile.imwrite(path, ~plane, photometric="miniswhite")
    assert np.array_equal(visionop.segment(path), visionop.segment(plane))


def test_more_objects_than_sixteen_bits_hold(tmp_path):
    values = np.arange(300 * 300, dtype=np.uint32).reshape(300, 300)
    tifffile.imwrite(
        "a.tif", values.astype(np.uint16), imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    maps = [LabelMap(to_scans("a.tif")[0], values, None)]
    with pytest.raises(VisionopError, match="PNG cannot number 89999 objects"):
        write_label_maps(tmp_path / "b.png", maps)
    write_label_maps(tmp_path / "b.tif", maps)
    assert np.array_equal(tifffile.imread("b.tif"), values)
    assert to_scans("b.tif")[0].microns == pytest.approx({"X": 0.5, "Y": 0.5})


@pytest.mark.parametrize(
    ("out", "message"),
    [("a.tif", "is the input"), ("b.png", "cannot hold a stack"), ("b.jpg", "saved as"), ("b.nii", "NIfTI")],
)
def test_a_result_is_never_saved_where_it_would_lose_something(tmp_path, out, message):
    tifffile.imwrite("a.tif", PLANES)
    with pytest.raises(VisionopError, match=message):
        visionop.segment("a.tif", out=out, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]
    assert np.array_equal(tifffile.imread("a.tif"), PLANES)


def test_the_overlay_colours_the_objects_and_nothing_else():
    mask = visionop.segment(PLANES[0], overlay="a.png")
    assert np.array_equal(np.ptp(np.array(Image.open("a.png")), axis=2) > 0, mask > 0)
