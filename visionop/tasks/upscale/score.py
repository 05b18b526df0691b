"""PSNR and SSIM on luma, by the protocol of the super-resolution papers, beside bicubic's."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from skimage.metrics import structural_similarity

from ...errors import VisionopError
from ...files.figures import saved_figure
from ...files.raster import Raster
from ..pictures import Picture, files_to_score, read_pictures
from ..planes import rounded
from .degrade import FILTERS, compressed, resized
from .losses import LUMA
from .model import Upscaler
from .predict import Resizer
from .sizes import Scale, Target

LUMA_FLOOR, LUMA_RANGE = 16 / 255, 219 / 255
SSIM_WINDOW = 11
MAX_PSNR = 100  # For an exact result, which JSON could not hold.
SHOWN_SIDE = 128


@dataclass(frozen=True)
class Row:
    file: str
    psnr: float
    ssim: float
    bicubic_psnr: float
    bicubic_ssim: float


class Example(NamedTuple):
    """The part of a picture where the model errs most: bicubic's, the model's and the true one."""

    row: Row
    panels: list[np.ndarray]


@dataclass(frozen=True)
class Score:
    """The means over `rows`, of which each grey or colour plane of a file has one."""

    data: str
    scale: tuple[float, float]
    psnr: float
    ssim: float
    bicubic_psnr: float
    bicubic_ssim: float
    rows: list[Row]
    examples: dict[str, Example]

    def figures(self) -> dict[str, object]:
        names = "psnr", "ssim", "bicubic_psnr", "bicubic_ssim", "scale", "data"
        rows = [asdict(row) for row in self.rows]
        return {name: getattr(self, name) for name in names} | {"images": len(rows), "rows": rows}

    def summary(self) -> str:
        scale = " by ".join(f"×{factor:g}" for factor in dict.fromkeys(self.scale))
        return (
            f"PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.4f} at {scale} on {len(self.rows)} images of "
            f"{self.data} (bicubic: {self.bicubic_psnr:.2f} dB, {self.bicubic_ssim:.4f})"
        )

    def plot(self, path: str | Path) -> None:
        with saved_figure(Path(path), 10, 7) as figure:
            for axes, (label, (row, panels)) in zip(figure.subplots(2, 3), self.examples.items()):
                titles = f"Bicubic, {row.bicubic_psnr:.2f} dB", f"Model, {row.psnr:.2f} dB", "Truth"
                for ax, title, panel in zip(axes, titles, panels):
                    ax.imshow(panel.transpose(1, 2, 0), "gray", vmin=0, vmax=1, interpolation="nearest")
                    ax.set(title=title, xticks=[], yticks=[])
                axes[0].set_ylabel(f"{label}: {Path(row.file).name}")


def score(
    model: Upscaler, data: object, scale: Scale = 4, reduce: str = "bicubic", jpeg: int | None = None
) -> Score:
    """Each picture is reduced by the filter `reduce`, saved at the quality `jpeg` if any, and enlarged."""
    target = Target(scale)
    across, down = map(float, target.scale or ())
    if min(across, down) < 1 or max(across, down) == 1:
        raise VisionopError(f"a scale to score must enlarge, and {scale} does not")
    if reduce not in FILTERS:
        raise VisionopError(f"reduce must be one of {', '.join(FILTERS)}, not '{reduce}'")
    if jpeg is not None and not 1 <= jpeg <= 100:
        raise VisionopError(f"a JPEG's quality is from 1 to 100, not {jpeg}")
    files, name = files_to_score(data, model.spec.data_id if model.spec.held_out else None)
    rows: list[Row] = []
    extremes: list[Example] = []
    for pictures in read_pictures(files, SSIM_WINDOW + 3 * math.ceil(max(across, down)), "Scoring"):
        for picture in pictures:
            example = _score_one(model, picture, target, reduce, jpeg)
            rows.append(example.row)
            ranked = sorted([*extremes, example], key=lambda one: one.row.psnr - one.row.bicubic_psnr)
            extremes = [ranked[-1], ranked[0]]
    means = np.mean([(row.psnr, row.ssim, row.bicubic_psnr, row.bicubic_ssim) for row in rows], 0).tolist()
    examples = dict(zip(("Most gain", "Least gain"), extremes))
    return Score(name, (across, down), *means, rows=rows, examples=examples)  # type: ignore[misc]


def _score_one(model: Upscaler, picture: Picture, target: Target, reduce: str, jpeg: int | None) -> Example:
    scale = target.scale or ()
    small_size = [math.floor(side / factor) for side, factor in zip(picture.pixels.shape[1::-1], scale)]
    width, height = target.of(*small_size)
    truth = picture.part(0, 0, height, width)
    small = rounded(resized(truth, small_size[0], small_size[1], reduce), picture.levels)
    small = small if jpeg is None else compressed(small, jpeg)
    ours = Resizer(model)(Raster(small.transpose(1, 2, 0)), (width, height), planar=True).pixels
    results = [
        rounded(result, picture.levels) for result in (resized(small, width, height), ours.transpose(2, 0, 1))
    ]
    across, down = map(math.ceil, scale)
    plain, enlarged, truth = (image[:, down:-down, across:-across] for image in (*results, truth))
    row = Row(str(picture.path), *_likeness(enlarged, truth), *_likeness(plain, truth))
    worst = _worst_part(enlarged, truth)
    return Example(row, [image[worst].copy() for image in (plain, enlarged, truth)])


def _likeness(image: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    image, truth = _luma(image), _luma(truth)
    error = max(float(np.mean(np.square(image - truth), dtype=np.float64)), 10 ** (-MAX_PSNR / 10))
    ssim = structural_similarity(
        image, truth, data_range=1, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )
    return -10 * math.log10(error), float(ssim)


def _luma(image: np.ndarray) -> np.ndarray:
    """BT.601's, from 16 to 235. A grey image is its own."""
    if len(image) == 1:
        return image[0]
    return LUMA_FLOOR + np.tensordot(np.array(LUMA, np.float32) * LUMA_RANGE, image, 1)


def _worst_part(image: np.ndarray, truth: np.ndarray) -> tuple[slice, slice, slice]:
    height, width = (max(1, side - SHOWN_SIDE + 1) for side in truth.shape[1:])
    parts = [
        (slice(None), slice(top, top + SHOWN_SIDE), slice(left, left + SHOWN_SIDE))
        for top in range(0, height, SHOWN_SIDE // 2)
        for left in range(0, width, SHOWN_SIDE // 2)
    ]
    return max(parts, key=lambda part: float(np.square(image[part] - truth[part]).sum()))
