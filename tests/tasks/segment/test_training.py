"""Training on images and volumes, and scoring."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from support import dice, nuclei

import visionop
from visionop import VisionopError
from visionop.tasks.segment import dataset, predict

pytestmark = pytest.mark.usefixtures("no_plots", "in_a_folder")

STORED = Path(__file__).parents[2] / "stored_runs"
TINY = {"model": "afno_atto", "pretrained": False, "backbone_args": {"depths": [1] * 4, "dims": [8] * 4}}
TINY_VOLUME = {"backbone_args": {"width": 8, "depth": 2, "modes": 4}}
AFFINE = np.array([[0.8, 0, 0, -7], [0, 1.0, 0, 3], [0, 0, 2.5, 11], [0, 0, 0, 1]])


def save_set(examples, root="data"):
    for index, pair in enumerate(examples):
        for kind, array in zip(("images", "masks"), pair):
            Path(root, kind).mkdir(parents=True, exist_ok=True)
            if isinstance(array, nibabel.Nifti1Image):
                nibabel.save(array, Path(root, kind, f"{index}.nii.gz"))
            else:
                tifffile.imwrite(Path(root, kind, f"{index}.tif"), array, photometric="minisblack")
    return root


def fields(count=6):
    return [nuclei(64, 64, seed, 3 + seed % 3) for seed in range(count)]


def organ(seed, size=(14, 16, 12)):
    """A bright ball whose halves along the first axis are classes 1 and 2."""
    generator = np.random.default_rng(seed)
    places = (np.indices(size).T + 0.5) / size - generator.uniform(0.47, 0.53, 3)
    classes = ((np.linalg.norm(places, axis=-1) < 0.33) * (1 + (places[..., 0] > 0))).T.astype(np.uint8)
    return ((classes > 0) * 900 + generator.normal(200, 20, size)).astype(np.float32), classes


def organs():
    return save_set([nibabel.Nifti1Image(array, AFFINE) for array in organ(seed)] for seed in range(6))


@pytest.fixture(scope="module")
def volume_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("volumes"))
        return visionop.train("segment", organs(), folder / "run", epochs=40, **TINY_VOLUME)


def test_it_learns_classes_from_the_one_channel_of_five_that_tells_them_and_keeps_their_numbers(capsys):
    def example(seed):
        image, labels = nuclei(64, 64, seed, 6)
        classes = np.where(labels > 0, 4 + 3 * (labels % 2), 0).astype(np.uint8)
        return np.stack([image, image.T, image * (classes == 7), image[::-1], image]), classes

    run = visionop.train("segment", save_set(map(example, range(8))), epochs=30, **TINY)
    assert "3 classes (0, 4, 7)" in capsys.readouterr().err
    image, classes = example(99)
    found = visionop.segment(np.moveaxis(image, 0, -1), run)
    assert min(dice(found == value, classes == value) for value in (4, 7)) > 0.8
    assert np.array_equal(
        visionop.segment("data/images/0.tif", run), visionop.segment("data/images/0.tif", run, axes="CYX")
    )
    with pytest.raises(VisionopError, match="has 1 channels, and the model takes 5"):
        visionop.segment(image[0], run)
    with pytest.raises(VisionopError, match="--instances needs"):
        visionop.segment(image[0], run, instances=True)


def test_init_keeps_what_the_shipped_model_knows_and_eval_scores_the_held_out_part():
    run = visionop.train("segment", save_set(fields()), model="nuclei", epochs=1, lr=1e-5)
    score = visionop.evaluate("segment", "data", run)
    assert (len(score.rows), score.data) == (1, "the held-out part of data")
    assert score.dice > 0.85
    assert score.f1 == 1


@pytest.mark.parametrize("change", ["binary", "classes", "two channels"])
def test_init_fits_other_masks_and_channels(change):
    examples = [
        {"binary": (x, y > 0), "classes": (x, y % 3), "two channels": (np.stack([x, x]), y)}[change]
        for x, y in fields(2)
    ]
    masks = "classes" if change == "classes" else None
    run = visionop.train("segment", save_set(examples), model="nuclei", epochs=1, lr=1e-5, masks=masks)
    found = visionop.segment("data/images/0.tif", run)
    assert found.size == (64, 64)
    assert change == "classes" or dice(found, examples[0][1]) > 0.8


def test_the_channel_of_training_is_recalled():
    examples = [(np.stack([x.T, x]), y) for x, y in fields(2)]
    run = visionop.train("segment", save_set(examples), model="nuclei", epochs=1, lr=1e-5, channel=1)
    assert dice(visionop.segment("data/images/0.tif", run), examples[0][1]) > 0.85
    assert visionop.evaluate("segment", "data", run).dice > 0.85


@pytest.mark.parametrize("backbone", ["resnet10t", "mobilenetv3_small_050"])
def test_other_timm_backbones_serve(backbone):
    run = visionop.train("segment", save_set(fields(2)), model=backbone, pretrained=False, epochs=1)
    assert visionop.segment(np.eye(37, 53), run).shape == (37, 53)


def test_fixed_contrast_keeps_what_brightness_alone_tells():
    levels = [
        (np.full((64, 64), 1000 * (1 + n % 2), np.uint16), np.full((64, 64), n % 2, np.uint8))
        for n in range(4)
    ]
    network = torch.nn.Conv2d(1, 2, 1)
    run = visionop.train("segment", save_set(levels), model=network, contrast="fixed", epochs=10, lr=0.2)
    model = visionop.load(run, network=torch.nn.Conv2d(1, 2, 1))
    assert [visionop.segment(image, model).mean() for image, _ in levels] == [0, 1, 0, 1]


def test_large_regions_in_large_images_are_seen_smaller(capsys):
    mask = np.zeros((900, 1200), np.uint8)
    mask[200:700, 300:900] = 255
    run = visionop.train("segment", save_set([(mask, mask)]), epochs=1, image_size=64, **TINY)
    assert "at 0.427 times the images' size" in capsys.readouterr().err
    assert visionop.segment(mask, run, tile=0).shape == mask.shape


def test_data_beyond_the_memory_budget_trains_to_the_same_weights(monkeypatch):
    options = {"epochs": 1, "device": "cpu"} | TINY
    kept = visionop.train("segment", save_set(fields()), "kept", **options).read_weights()
    monkeypatch.setattr(dataset.Dataset.__init__, "__defaults__", (0,))
    reread = visionop.train("segment", "data", "reread", **options).read_weights()
    assert all(torch.equal(kept[name], reread[name]) for name in kept)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "afno_vit_tiny"}, "four stages"),
        ({"model": "fnoseg3d"}, "some images are flat"),
        ({"model": torch.nn.Conv2d(1, 7, 1)}, "gives the shape"),
        ({"model": "upscale"}, "trained for the task 'upscale'"),
        ({"masks": "things"}, "masks must be one of"),
        ({"ignore": "red"}, "ignore takes"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(options, message):
    with pytest.raises(VisionopError, match=message):
        visionop.train("segment", save_set(fields(2)), **options)
    assert not Path("run").exists()


def test_scores_agree_with_counting_by_hand():
    examples = [(image, np.roll(labels, 2, 1)) for image, labels in fields(3)]
    score = visionop.evaluate("segment", save_set(examples))
    found, true = np.array(
        [(visionop.segment(image) > 0, labels > 0) for image, labels in examples]
    ).swapaxes(0, 1)
    ious = [(a & b).sum() / (a | b).sum() for a, b in ((~found, ~true), (found, true))]
    assert score.dice == pytest.approx(np.mean(list(map(dice, found, true))))
    assert [row["iou"] for row in score.classes.values()] == pytest.approx(ious)
    assert score.miou == pytest.approx(np.mean(ious))
    assert visionop.evaluate("segment", save_set([(x, y > 0) for x, y in examples], "plain")).f1 is None


@pytest.mark.parametrize("max_voxels", [10**6, 5000])
def test_a_model_of_coarse_volumes_runs_on_fine_ones(volume_run, monkeypatch, max_voxels):
    monkeypatch.setattr(predict, "MAX_VOXELS", max_voxels)
    volume, classes = organ(50, (42, 48, 36))
    found = visionop.segment(volume, volume_run)
    assert min(dice(found == value, classes == value) for value in (1, 2)) > 0.85


@pytest.mark.parametrize("codes", ["RAS", "LPS", "SLA"])
def test_nifti_keeps_its_geometry_and_any_orientation_gives_the_same_anatomy(volume_run, codes):
    upright = nibabel.Nifti1Image(organ(50)[0], AFFINE)
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("RAS", codes)))
    source = upright.as_reoriented(turn)
    source.set_data_dtype(np.int16)  # With a slope, which the mask must not inherit.
    source.set_qform(source.affine, "scanner")
    nibabel.save(source, "a.nii")
    mask = nibabel.load(visionop.segment("a.nii", volume_run, out="b.nii.gz", overlay="b.png"))
    assert (mask.shape, mask.get_data_dtype(), mask.header["qform_code"]) == (source.shape, np.uint8, 1)
    assert np.allclose(mask.affine, source.affine)
    assert np.array_equal(mask.dataobj, visionop.segment("a.nii", volume_run))
    expected = visionop.segment(organ(50)[0], volume_run)
    assert (nibabel.as_closest_canonical(mask).get_fdata() == expected).mean() > 0.999


def test_scores_do_not_depend_on_how_a_volume_is_stored(volume_run):
    upright = [nibabel.Nifti1Image(array, AFFINE) for array in organ(50)]
    turned = [
        upright[0].as_reoriented([[2, -1], [0, 1], [1, -1]]),
        upright[1].as_reoriented([[0, -1], [1, -1], [2, 1]]),
    ]
    rows = visionop.evaluate("segment", save_set([upright, turned]), volume_run).rows
    assert rows[0]["dice"] == rows[1]["dice"] > 0.85


def test_a_mask_whose_affine_contradicts_its_image_is_refused():
    image, classes = organ(0)
    save_set(
        [(nibabel.Nifti1Image(image, np.diag([-1.0, 1, 1, 1])), nibabel.Nifti1Image(classes, np.eye(4)))]
    )
    with pytest.raises(VisionopError, match="its affine places it elsewhere"):
        visionop.train("segment", "data")


def test_tiff_stacks_are_volumes_and_keep_their_spacing(volume_run, capsys):
    visionop.train("segment", save_set(map(organ, range(6))), epochs=1, **TINY_VOLUME)
    assert "fnoseg3d on a grid of 12×16×14" in capsys.readouterr().err
    volume, metadata = organ(50)[0], {"axes": "ZYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite("a.tif", volume, imagej=True, resolution=(4, 4), metadata=metadata)
    with tifffile.TiffFile(visionop.segment("a.tif", volume_run, out="b.tif")) as file:
        assert np.array_equal(file.asarray(), visionop.segment(volume, volume_run))
        assert (file.imagej_metadata["spacing"], file.pages[0].resolution) == (2.5, (4, 4))
    Image.fromarray(volume[0]).save("flat.tif")
    with pytest.raises(VisionopError, match=r"flat\.tif: has no Z axis"):
        visionop.segment("flat.tif", volume_run)


@pytest.mark.parametrize("stored", sorted(STORED.glob("segment*_format_*")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_still_predict_and_resume(stored):
    model = visionop.load(out := shutil.copytree(stored, "run"))
    x = torch.from_numpy(organ(0)[0] if model.spec.dims == 3 else fields(1)[0][0][:20, :24])[None, None]
    assert np.allclose(model(x).detach(), np.load(stored / "prediction.npy"), atol=1e-4)
    if model.spec.dims == 3:
        data = save_set(map(organ, range(6)))
        assert visionop.train("segment", data, out, resume=True, device="cpu").metrics["epoch"] == 2
