"""A table of the objects in a label image."""

import math
from typing import Any

import numpy as np

from ...files.label_maps import LabelMap
from ...files.tables import Table
from .channels import channel_names

FIRST_COLUMNS = ("file", "object", "x", "y")
PIXELS_AT_ONCE = 2**22


def measure(labels: LabelMap, dims: int) -> Table:
    """Centres count pixels from 0 at the first pixel's centre. Intensities are in the file's own units."""
    scan, values = labels.scan, labels.values
    count = int(values.max())
    # For each object: its pixels, its position on each axis, and its intensity in each channel, summed.
    sums = np.zeros((1 + values.ndim + scan.channels, count + 1))
    rows = max(1, PIXELS_AT_ONCE // values.shape[-1])
    for plane in np.ndindex(values.shape[:-2]):
        for top in range(0, values.shape[-2], rows):
            band = (*plane, slice(top, top + rows))
            y, x = inside = np.nonzero(values[band])
            numbers = values[band][inside].astype(np.intp)
            if len(numbers):
                first = numbers.min()
                terms = [
                    *(np.full(len(x), at) for at in (1, *plane)),
                    y + top,
                    x,
                    *scan.pixels[band][inside].T,
                ]
                for total, term in zip(sums, terms):
                    part = np.bincount(numbers - first, term.astype(float))
                    total[first : first + len(part)] += part
    sizes, (*stack, y, x), means = sums[0, 1:], *np.split(sums[1:, 1:] / sums[0, 1:], [values.ndim])
    table: dict[str, Any] = {"object": np.arange(1, count + 1), "x": x.round(2), "y": y.round(2)}
    for axis, (letter, position) in enumerate(zip(scan.stack_axes, stack)):
        name = {"Z": "z", "T": "t"}.get(letter, "plane")
        table[name if name not in table else f"{name}_{axis}"] = position.round(2)
    grid = scan.grid_axes(dims)
    table["area_px" if dims == 2 else "volume_voxels"] = sizes.astype(int)
    if set(grid) <= scan.microns.keys():
        table["area_um2" if dims == 2 else "volume_um3"] = sizes * math.prod(map(scan.microns.get, grid))  # type: ignore[arg-type]
    names = channel_names(scan)
    for index, (name, mean) in enumerate(zip(names, means)):
        table[f"mean_{name if name and names.count(name) == 1 else index}"] = mean
    return {name: column.tolist() for name, column in table.items()}
