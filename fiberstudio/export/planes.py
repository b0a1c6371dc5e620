"""An 8-bit map on the working grid, as planes of the input's own voxels."""

from collections.abc import Iterator

import numpy as np
import zarr
from PIL import Image

from fiberstudio.core.grid import Grid
from fiberstudio.core.progress import Progress


def input_planes(stored: zarr.Array, grid: Grid, progress: Progress) -> Iterator[np.ndarray]:
    depth, height, width = grid.input_shape
    for z in range(depth):
        progress.update(z / depth, "Writing masks")
        place = float(np.clip(grid.to_working(np.array([z, 0, 0]))[0], 0, grid.shape[0] - 1))
        plane = Image.fromarray(np.asarray(stored[int(place)]))
        if place % 1:
            plane = Image.blend(plane, Image.fromarray(np.asarray(stored[int(place) + 1])), place % 1)
        yield np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR))
