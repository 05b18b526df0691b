"""Segmentation of files, images, arrays and tensors."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..console import progress_share
from ..errors import VisionopError, naming
from ..files.folders import stem_of
from ..files.images import ImageLike
from ..files.label_maps import MASKS, LabelMap, check_holds, is_one_plane, write_label_maps
from ..files.outputs import check_free, names_a_file, plan_outputs
from ..files.raster import Raster
from ..files.scans import Scan, to_scans
from ..files.shipped import NUCLEI_MODEL
from ..files.tables import Table, read_table, write_tables
from ..files.writing import check_suffix, write_rasters
from ..tasks.segment.channels import Channel
from ..tasks.segment.measure import FIRST_COLUMNS, measure
from ..tasks.segment.overlay import draw_overlay, overlay_palette
from ..tasks.segment.predict import Predictor
from .many_files import Result, each_result
from .models import Device, ModelLike, ready

PathLike = str | os.PathLike[str]
TABLE_NAME = "objects.csv"


def segment(
    image: ImageLike,
    model: ModelLike = NUCLEI_MODEL,
    *,
    instances: bool = False,
    channel: Channel | None = None,
    axes: str | None = None,
    scale: float | None = None,
    tile: int | None = None,
    out: PathLike | None = None,
    overlay: PathLike | None = None,
    table: PathLike | None = None,
    overwrite: bool = False,
    device: Device = None,
) -> Any:
    """Each pixel's class, or the number of its object. The result is of the image's kind, without channels.

    A path gives a Pillow image or, for a stack or volume, an array; a list of arrays if its pages differ.

    Args:
        image: A path, Pillow image, `(H, W[, C])` array or `([B,] C, H, W)` tensor. For a model of volumes,
            a `(D, H, W[, C])` array or `([B,] C, D, H, W)` tensor.
        model: A run folder, a shipped model, or what `load` returned.
        instances: Number each object, from 1.
        channel: The one to segment, by name or by number from 0; a list for a model that takes several.
        axes: The image's axes, such as "ZCYX", where it does not say or is wrong.
        scale: Show the image to the model at this many times its size. The result keeps the image's.
        tile: The largest side of a tile; 0 for the whole image at once.
        out: A file to save the result in, with the image's scale. Its path is then returned.
        overlay: A file for a picture of the image with the result drawn over it.
        table: With `instances`, a CSV file for the objects' positions, sizes and intensities.
        overwrite: Replace these files if they exist.
        device: The best one present by default.
    """
    if table is not None and not instances:
        raise VisionopError("a table of objects needs instances=True")
    source = Path(image) if isinstance(image, str | os.PathLike) else None
    paths = [Path(path) for path in (out, overlay, table) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise VisionopError("out, overlay and table each need a file of their own")
    for path in paths:
        check_free(path, source, overwrite)
    if overlay is not None:
        check_suffix(Path(overlay))
    predictor = Predictor(ready("segment", model, device), instances, channel, axes, scale, tile)
    scans = _read(predictor, image)
    if out is not None:
        check_holds(Path(out), scans)
    maps = _predict(predictor, scans, source)
    if out is not None:
        write_label_maps(Path(out), maps)
    if overlay is not None:
        _write_overlay(Path(overlay), predictor, maps[0])
    if table is not None:
        write_tables(Path(table), _tables(predictor, maps, source), FIRST_COLUMNS)
    return _like(image, maps, axes) if out is None else Path(out)


def table_path(out: Path) -> Path:
    return out.with_name(stem_of(out) + ".csv") if names_a_file(out) else out / TABLE_NAME


def segment_files(
    inputs: Sequence[Path], out: Path, predictor: Predictor, overlay: bool, overwrite: bool
) -> Iterator[Result]:
    """Segment files and folders into `out`, and yield what became of each."""
    plan = plan_outputs(inputs, out, overwrite, MASKS)
    table = table_path(out)
    if predictor.instances:
        check_free(table, None, overwrite)
    tables: dict[Path, list[Table]] = {}
    rewritten: set[str] = set()
    taken = {path.resolve() for path in (*plan, *plan.values()) if isinstance(path, Path)}

    def claim(path: Path) -> Path:
        check_free(path, path if path.resolve() in taken else None, overwrite)
        if path.resolve() in taken:
            raise VisionopError(f"{path}: is also the name of another result; do one of them apart")
        return path

    def save(source: Path, path: Path) -> Result:
        picture = claim(path.with_name(stem_of(path) + "_overlay.png")) if overlay else None
        scans = _read(predictor, source)
        may_choose = not names_a_file(out) and path.suffix == ".png"
        if may_choose and not is_one_plane(scans):
            path, may_choose = claim(path.with_suffix(".tif")), False
        check_holds(path, scans)
        maps = _predict(predictor, scans, source)
        if may_choose and maps[0].values.itemsize > 2:
            path = claim(path.with_suffix(".tif"))
        write_label_maps(path, maps)
        result: Result = {"out": str(path)}
        if predictor.instances:
            name = f"./{path.relative_to(table.parent).as_posix()}"
            tables[source] = _tables(predictor, maps, source, labels=name)
            rewritten.add(name)
            result["objects"] = sum(int(each.values.max()) for each in maps)
        if picture:
            _write_overlay(picture, predictor, maps[0])
            result["overlay"] = str(picture)
        return result

    try:
        yield from each_result(plan, save)
    finally:  # After Ctrl-C too, the table matches the label images that were saved.
        if tables:
            in_order = [each for source in plan for each in tables.get(source, [])]
            write_tables(table, [_still_true(table, rewritten), *in_order], FIRST_COLUMNS)


def _still_true(table: Path, rewritten: set[str]) -> Table:
    """The rows of an earlier run whose label images are still in the folder, untouched."""
    is_kept = functools.cache(lambda name: name not in rewritten and (table.parent / name).is_file())
    return read_table(table, "labels", is_kept) if table.exists() else {}


def _read(predictor: Predictor, image: ImageLike) -> list[Scan]:
    axes = predictor.axes
    if axes is None and predictor.model.spec.dims == 3 and isinstance(image, np.ndarray | Tensor):
        axes = {3: "ZYX", 4: "SZYX" if isinstance(image, Tensor) else "ZYXS"}.get(image.ndim)
    scans = to_scans(image, axes)
    with naming(image):
        scans = [predictor.settle(scan) for scan in scans]
        for scan in scans:
            predictor.select(scan)
    return scans


def _predict(predictor: Predictor, scans: list[Scan], source: Path | None) -> list[LabelMap]:
    with progress_share(source.name if source else "Segmenting", len(scans)) as advance, naming(source):
        return [predictor(scan, advance) for scan in scans]


def _write_overlay(path: Path, predictor: Predictor, labels: LabelMap) -> None:
    palette = overlay_palette(predictor.model.spec.coding)
    write_rasters(path, [Raster(draw_overlay(labels, predictor.select(labels.scan), palette))])


def _tables(predictor: Predictor, maps: list[LabelMap], source: Path | None, **columns: str) -> list[Table]:
    tables: list[Table] = []
    for index, labels in enumerate(maps):
        table = measure(labels, predictor.model.spec.dims)
        same = {"file": str(source or ""), **({"series": index} if len(maps) > 1 else {}), **columns}
        tables.append({**table, **{name: [value] * len(table["object"]) for name, value in same.items()}})
    return tables


def _like(image: ImageLike, maps: list[LabelMap], axes: str | None) -> Any:
    first = maps[0]
    if isinstance(image, np.ndarray | Tensor):
        values = first.values
        if axes:  # Back to the order in which they were given.
            values = values.transpose(
                [(first.scan.stack_axes + "YX").index(a) for a in axes.upper() if a not in "CS"]
            )
        return (
            torch.from_numpy(values.astype(np.int64)).to(image.device)
            if isinstance(image, Tensor)
            else values
        )
    if first.scan.geometry:
        from ..files.nifti import as_stored

        return as_stored(first.values, first.scan.geometry)
    if is_one_plane([each.scan for each in maps]):
        return first.to_pillow()
    return first.values if len(maps) == 1 else [each.values for each in maps]
