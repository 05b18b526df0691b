"""Layouts and masks as people keep them."""

import unicodedata

import numpy as np
import pytest
import skimage.draw
import tifffile
from PIL import Image
from scipy import ndimage
from support import dice, nuclei

from visionop import VisionopError
from visionop.tasks.segment.dataset import Dataset
from visionop.tasks.segment.labelled import read_labelled
from visionop.tasks.segment.layouts import find_layout, hold_out
from visionop.tasks.segment.masks import read_mask
from visionop.tasks.segment.options import Options
from visionop.tasks.segment.survey import infer_coding

COLOURS = np.array([(0, 0, 0), (200, 30, 30), (30, 200, 30)], np.uint8)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def paired(root):
    splits = find_layout(root, ("train", "val")).splits
    return {
        split: [tuple(file.relative_to(root).as_posix() for file in pair) for pair in pairs]
        for split, pairs in splits.items()
    }


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a b.JPG", "masks/a b.png"),
        ("Images/a.tif", "Labels/a_mask.png"),
        ("images/img_01.png", "masks/mask_01.png"),
        ("images/a_img.png", "masks/a-seg.tiff"),
        ("images/a.ome.tif", "masks/a.tif"),
        ("images/well 1/a.png", "masks/well 1/a.png"),
        ("images/é.png", unicodedata.normalize("NFD", "masks/é.png")),
        ("imagesTr/case_1_0000.nii.gz", "labelsTr/case_1.nii.gz"),
        ("images/a.png", "labels/a_L.png"),
        ("eye_L.png", "eye_L_mask.png"),
        ("x.tif", "x_masks.tif"),
        ("x_img.tif", "x_masks.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
    ],
)
def test_images_find_their_masks_among_stray_files(tmp_path, image, mask):
    folder = image.rpartition("/")[0] or "."
    touch(tmp_path, image, mask, f"{folder}/._a.png", f"{folder}/notes.txt", "x_flows.tif", "segmented-2.png")
    assert paired(tmp_path) == {"all": [(image, mask)]}


@pytest.mark.parametrize("pattern", ["{split}/{kind}/{split}.png", "{kind}/{split}/{split}.png"])
def test_splits_lie_above_or_below_and_a_test_split_needs_no_masks(tmp_path, pattern):
    names = {
        s: tuple(pattern.format(split=s, kind=k) for k in ("images", "masks")) for s in ("train", "valid")
    }
    touch(tmp_path, *names["train"], *names["valid"], pattern.format(split="test", kind="images"))
    assert paired(tmp_path) == {"train": [names["train"]], "val": [names["valid"]]}


def test_voc_follows_its_lists_and_leaves_unlabelled_photographs(tmp_path):
    touch(tmp_path, *(f"JPEGImages/{n}.jpg" for n in "abc"), *(f"SegmentationClass/{n}.png" for n in "ab"))
    assert len(paired(tmp_path)["all"]) == 2
    touch(tmp_path, "ImageSets/Segmentation/train.txt", "ImageSets/Segmentation/val.txt")
    (tmp_path / "ImageSets/Segmentation/train.txt").write_text("b\r\n")
    (tmp_path / "ImageSets/Segmentation/val.txt").write_text("a\n\n")
    assert [pairs[0][0] for pairs in paired(tmp_path).values()] == ["JPEGImages/b.jpg", "JPEGImages/a.jpg"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["images/a.png", "images/b.png", "masks/a.png"], r"no mask for .*b\.png"),
        (["images/a.png", "images/a.tif", "masks/a.png"], "shares its name"),
        (["images/a.png", "masks/a_mask.png", "masks/a_seg.png"], "could go with any"),
        (["a.png"], "has no masks"),
    ],
)
def test_what_cannot_be_paired_is_named(tmp_path, names, message):
    with pytest.raises(VisionopError, match=message):
        paired(touch(tmp_path, *names))


def test_the_held_out_part_is_a_tenth_whatever_the_order(tmp_path):
    touch(tmp_path, *(f"{kind}/{index}.png" for kind in ("images", "masks") for index in range(30)))
    pairs = find_layout(tmp_path, ()).splits["all"]
    kept, held = hold_out(pairs)
    assert (len(kept), len(held)) == (27, 3)
    assert set(hold_out(pairs[::-1])[1]) == set(held) == set(pairs) - set(kept)


def shapes(seed, each=1):
    """Bright discs of class 1 and dim squares of class 2, anywhere."""
    cells = np.random.default_rng(seed).permutation(12)
    classes = np.zeros((72, 96), np.uint8)
    for index, cell in enumerate(cells[: 2 * each]):
        top, left = 24 * (cell // 4) + 4, 24 * (cell % 4) + 4
        place = (
            np.s_[top : top + 14, left : left + 14]
            if index % 2
            else skimage.draw.disk((top + 8, left + 8), 8)
        )
        classes[place] = 1 + index % 2
    return np.array([10, 220, 110], np.uint8)[classes], classes


def read_back(root, examples, save, kind=None, ignore=None):
    """The coding that the saved masks are found to have, and each one's classes under it."""
    for folder in ("images", "masks"):
        (root / folder).mkdir()
    for index, (image, mask) in enumerate(examples):
        Image.fromarray(image).save(root / "images" / f"{index}.png")
        save(mask, root / "masks" / str(index))
    pairs = find_layout(root, ()).splits["all"]
    coding = infer_coding([one.regions for one in Dataset(pairs, Options()).summaries], kind, ignore)
    return coding, [next(read_labelled(pair, None, None).truths(coding, 2))[0] for pair in pairs]


def png(convert=lambda mask: mask):
    return lambda mask, path: Image.fromarray(convert(mask)).save(path.with_suffix(".png"))


def tiff(convert):
    return lambda mask, path: tifffile.imwrite(path.with_suffix(".tif"), convert(mask))


def with_palette(suffix, shuffled=False):
    def save(mask, path):
        order = np.random.default_rng(int(path.name)).permutation(3) if shuffled else np.arange(3)
        image = Image.fromarray(order.argsort().astype(np.uint8)[mask])
        image.putpalette(COLOURS[[0, 2, 1] if shuffled else slice(None)][order].tobytes())
        image.save(path.with_suffix(suffix))

    return save


@pytest.mark.parametrize("each", [1, 3])
@pytest.mark.parametrize(
    "save",
    [
        png(),
        png(lambda mask: mask * 127),
        png(lambda mask: np.dstack([mask] * 3)),
        png(lambda mask: COLOURS[[0, 2, 1]][mask]),
        tiff(lambda mask: mask.astype(np.float32)),
        tiff(lambda mask: mask / 2),
        with_palette(".png"),
        with_palette(".tif"),
        with_palette(".png", shuffled=True),
    ],
    ids=[
        "indices",
        "greys",
        "grey RGB",
        "colours",
        "floats",
        "fractions",
        "palette",
        "TIFF palette",
        "shuffled palettes",
    ],
)
def test_classes_are_the_same_however_they_were_saved(tmp_path, save, each):
    examples = [shapes(seed, each) for seed in range(6)]
    coding, classes = read_back(tmp_path, examples, save)
    assert coding.kind == "classes"
    assert np.array_equal(classes, [mask for _, mask in examples])


@pytest.mark.parametrize(
    "save",
    [
        png(),
        png(lambda mask: mask * np.uint8(255)),
        png(lambda mask: mask * np.uint16(65535)),
        png(lambda mask: COLOURS[mask * 1]),
        png(lambda mask: np.dstack([0 * mask] * 3 + [255 * mask]).astype(np.uint8)),
        lambda mask, path: png(lambda mask: mask * np.uint8(255 if int(path.name) % 2 else 1))(mask, path),
        lambda mask, path: Image.fromarray(mask * np.uint8(255)).save(path.with_suffix(".jpg"), quality=90),
    ],
    ids=["1 bit", "255", "16 bits", "red", "black on a clear layer", "1 and 255", "JPEG"],
)
def test_foreground_is_the_same_however_it_was_saved(tmp_path, save):
    examples = [(image, labels > 0) for image, labels in (nuclei(seed=seed) for seed in range(3))]
    coding, classes = read_back(tmp_path, examples, save)
    assert coding.kind == "binary"
    assert np.array_equal(classes, [mask for _, mask in examples])


@pytest.mark.parametrize("counts", [[9], [5] * 6, [1, 2, 3, 2, 1, 3, 2], [4, 12, 7, 0]], ids=str)
@pytest.mark.parametrize("save", [png(), png(lambda mask: mask.astype(np.uint8)), tiff(np.int32)])
def test_numbered_objects_are_never_taken_for_classes(tmp_path, counts, save):
    examples = [nuclei(seed=seed, count=count) for seed, count in enumerate(counts)]
    coding, classes = read_back(tmp_path, examples, save)
    assert coding.kind == "objects"
    assert np.array_equal(classes, [labels > 0 for _, labels in examples])


def test_smooth_edges_are_cut_at_half_but_many_classes_beside_void_are_not(tmp_path):
    _, labels = nuclei()
    Image.fromarray(ndimage.gaussian_filter((labels > 0) * np.uint8(255), 1)).save(tmp_path / "soft.png")
    assert dice(read_mask(tmp_path / "soft.png").values[..., 0], labels) > 0.97
    many = np.kron(np.r_[0:150:3, 255].astype(np.uint8)[None], np.ones((6, 6), np.uint8))
    Image.fromarray(many).save(tmp_path / "many.png")
    assert np.array_equal(read_mask(tmp_path / "many.png").values[..., 0], many)


def test_blurred_colours_are_refused(tmp_path):
    blurred = png(lambda mask: ndimage.gaussian_filter(COLOURS[mask], (0.7, 0.7, 0)))
    with pytest.raises(VisionopError, match="specks"):
        read_back(tmp_path, [shapes(0, 3)], blurred)


def test_objects_whose_numbers_start_again_in_each_plane(tmp_path):
    for name, planes in zip(
        ("a.tif", "a_masks.tif"), zip(*(nuclei(seed=seed, count=6) for seed in range(5)))
    ):
        tifffile.imwrite(tmp_path / name, np.stack(planes))
    (summary,) = Dataset(find_layout(tmp_path, ()).splits["all"], Options()).summaries
    assert infer_coding([summary.regions], None, None).kind == "objects"


def test_object_255_is_not_void_and_numbers_may_have_gaps(tmp_path):
    image, labels = nuclei()
    numbers = np.array([0, 3, 255, 17, 900, 41, 42, 77, 5000, 12], np.uint16)
    coding, classes = read_back(tmp_path, [(image, numbers[labels])], png())
    assert coding.kind == "objects"
    assert np.array_equal(classes[0], labels > 0)


def test_objects_numbered_on_from_mask_to_mask(tmp_path):
    examples = [nuclei(seed=seed, count=3) for seed in range(5)]
    examples = [(x, (y + 3 * index) * (y > 0)) for index, (x, y) in enumerate(examples)]
    assert read_back(tmp_path, examples, png())[0].kind == "objects"


@pytest.mark.parametrize(
    ("seeds", "count"), [(range(8), 2), ([0] * 5, 9), ([0], 4)], ids=["two", "tracked", "one"]
)
def test_masks_that_cannot_tell_are_ambiguous(tmp_path, seeds, count):
    with pytest.raises(VisionopError, match="--masks classes or --masks objects"):
        read_back(tmp_path, [nuclei(seed=seed, count=count) for seed in seeds], png())


@pytest.mark.parametrize(("void", "ignore"), [(255, None), (3, 3), (3, "3,9"), (128, "#808080")])
def test_void_is_ignored(tmp_path, void, ignore):
    examples = [shapes(seed, 3) for seed in range(3)]
    for _, mask in examples:
        mask[:2] = void
    coding, classes = read_back(tmp_path, examples, png(), ignore=ignore)
    assert coding.values == [0, 1, 2]
    assert (np.array(classes)[:, :2] == -1).all()


def test_every_mismatch_is_named_with_both_sizes(tmp_path):
    image, mask = shapes(0)
    with pytest.raises(
        VisionopError, match=r"0\.png: is 96×72, .* is 72×96; .*1\.png: is 96×72, .* is 96×70"
    ):
        read_back(tmp_path, [(image, mask.T), (image, mask[:70])], png())


@pytest.mark.parametrize(
    ("folder", "ignore", "kind", "values"),
    [
        ("nuclei/val", None, "objects", [0, 1]),
        ("camvid/val", 11, "classes", list(range(11))),
        ("volumes/val", None, "classes", [0, 1, 2]),
    ],
)
def test_public_sets_are_recognised(shared_data, folder, ignore, kind, values):
    pairs = find_layout(shared_data / folder, ()).splits["all"][:15]
    coding = infer_coding([one.regions for one in Dataset(pairs, Options()).summaries], None, ignore)
    assert (coding.kind, coding.values) == (kind, values)


def test_voc_masks_keep_their_indices(shared_data):
    pairs = find_layout(shared_data / "formats" / "voc", ()).splits["all"]
    coding = infer_coding([one.regions for one in Dataset(pairs, Options()).summaries], "classes", None)
    assert coding.ignore == [255]
    assert coding.values == sorted({v for pair in pairs for v in np.unique(Image.open(pair.mask))} - {255})
