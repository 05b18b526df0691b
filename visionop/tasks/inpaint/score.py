"""PSNR on seeded holes, beside scikit-image's biharmonic fill."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from skimage.restoration import inpaint_biharmonic

from ...errors import VisionopError
from ...files.figures import saved_figure
from ...files.raster import Raster
from ..pictures import Picture, files_to_score, read_pictures
from ..planes import rounded
from .holes import FOR_SCORING
from .losses import psnr
from .model import Inpainter
from .predict import Filler

DEFAULT_HOLES = ("strokes", "box")
MIN_SIZE, DEFAULT_SIZE, MAX_SIZE = 16, 512, 1024  # The baseline takes minutes on a larger box.


class Case(NamedTuple):
    """A picture `(H, W, C)` from 0 to 1, and an `(H, W)` hole of some kind."""

    picture: Picture
    truth: np.ndarray
    kind: str
    hole: np.ndarray

    @property
    def given(self) -> np.ndarray:
        return self.truth * ~self.hole[..., None]

    def rounded(self, filled: np.ndarray) -> np.ndarray:
        """A fill, as a file of the picture's depth would hold it."""
        return rounded(filled.astype(np.float32), self.picture.levels)

    def psnr(self, filled: np.ndarray) -> float:
        return float(psnr(torch.from_numpy(filled)[None], torch.from_numpy(self.truth)[None]))


@dataclass(frozen=True)
class Row:
    file: str
    holes: str
    psnr: float
    biharmonic_psnr: float


class Example(NamedTuple):
    row: Row
    panels: list[np.ndarray]


@dataclass(frozen=True)
class Score:
    """Each grey or colour plane of a file has one of `rows` for each kind of hole."""

    data: str
    rows: list[Row]
    examples: dict[str, list[Example]]

    @property
    def psnr(self) -> float:
        return _means(self.rows)["psnr"]

    @property
    def biharmonic_psnr(self) -> float:
        return _means(self.rows)["biharmonic_psnr"]

    @property
    def holes(self) -> dict[str, dict[str, float]]:
        return {kind: _means([row for row in self.rows if row.holes == kind]) for kind in self.examples}

    @property
    def images(self) -> int:
        return len(self.rows) // len(self.examples)

    def figures(self) -> dict[str, object]:
        names = "psnr", "biharmonic_psnr", "holes", "data", "images"
        return {name: getattr(self, name) for name in names} | {"rows": [asdict(row) for row in self.rows]}

    def summary(self) -> str:
        line = "  {}: PSNR {psnr:.2f} dB (biharmonic: {biharmonic_psnr:.2f} dB)"
        lines = [line.format(kind, **means) for kind, means in self.holes.items()]
        return "\n".join([f"On {self.images} images of {self.data}", *lines])

    def plot(self, path: str | Path) -> None:
        shown = [pair for kind in self.examples.values() for pair in zip(("Most gain", "Least gain"), kind)]
        with saved_figure(Path(path), 12, 3.2 * len(shown)) as figure:
            for axes, (label, (row, panels)) in zip(figure.subplots(len(shown), 4), shown):
                titles = "Given", f"Biharmonic, {row.biharmonic_psnr:.2f} dB", f"Model, {row.psnr:.2f} dB"
                for ax, title, panel in zip(axes, (*titles, "Truth"), panels):
                    ax.imshow(panel, "gray", vmin=0, vmax=1)
                    ax.set(title=title, xticks=[], yticks=[])
                axes[0].set_ylabel(f"{label}: {Path(row.file).name}")


def score(
    model: Inpainter, data: object, holes: str | Sequence[str] = DEFAULT_HOLES, size: int = DEFAULT_SIZE
) -> Score:
    """`holes` are kinds of them. See `cases` for `size`."""
    files, name = files_to_score(data, model.spec.data_id if model.spec.held_out else None)
    rows: list[Row] = []
    extremes: dict[str, list[Example]] = {}
    for case in cases(files, holes.split(",") if isinstance(holes, str) else holes, size):
        plain, ours = biharmonic(case), filled_by(Filler(model), case)
        rows.append(Row(str(case.picture.path), case.kind, case.psnr(ours), case.psnr(plain)))
        examples = [*extremes.get(case.kind, []), Example(rows[-1], [case.given, plain, ours, case.truth])]
        examples.sort(key=lambda one: one.row.psnr - one.row.biharmonic_psnr)
        extremes[case.kind] = [examples[-1], examples[0]]
    return Score(name, rows, extremes)


def cases(files: list[Path], kinds: Sequence[str], size: int) -> Iterator[Case]:
    """The middle square of each picture, reduced to `size` if larger, with holes seeded by its index."""
    if not kinds or set(kinds) - FOR_SCORING.keys():
        raise VisionopError(f"holes must be among {', '.join(FOR_SCORING)}, not '{','.join(kinds)}'")
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise VisionopError(f"size must be from {MIN_SIZE} to {MAX_SIZE}, not {size}")
    pictures = (picture for planes in read_pictures(files, MIN_SIZE, "Scoring") for picture in planes)
    for seed, picture in enumerate(pictures):
        height, width = picture.pixels.shape[:2]
        side = min(height, width)
        square = torch.from_numpy(picture.part((height - side) // 2, (width - side) // 2, side, side))
        square = F.interpolate(square[None], min(side, size), mode="bicubic", antialias=True)[0]
        truth = rounded(square.movedim(0, -1).numpy(), picture.levels)
        for kind in dict.fromkeys(kinds):
            hole = FOR_SCORING[kind]((len(truth), len(truth)), np.random.default_rng(seed))
            yield Case(picture, truth, kind, hole)


def filled_by(filler: Filler, case: Case) -> np.ndarray:
    return case.rounded(filler(Raster(case.given), [case.hole]).pixels)


def biharmonic(case: Case) -> np.ndarray:
    return case.rounded(inpaint_biharmonic(case.given, case.hole, channel_axis=-1))


def _means(rows: list[Row]) -> dict[str, float]:
    return {
        name: float(np.mean([getattr(row, name) for row in rows])) for name in ("psnr", "biharmonic_psnr")
    }
