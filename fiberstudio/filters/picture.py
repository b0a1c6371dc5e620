"""A volume's thumbnail, put together from the blocks that it is traced in."""

import numpy as np

from fiberstudio.core.field import FIELD_CELL
from fiberstudio.core.grid import Grid
from fiberstudio.core.result import Thumbnail
from fiberstudio.core.tiles import Box
from fiberstudio.filters.resample import cell_means


class Picture:
    """Cells are `side` working pixels wide, a power of two, and blocks start on whole cells."""

    def __init__(self, grid: Grid, side: int, *, with_muscle: bool) -> None:
        shape = grid.shape[0], -(-grid.shape[1] // side), -(-grid.shape[2] // side)
        step = grid.step[0], grid.step[1] * side, grid.step[2] * side
        self.side = side
        self.thumbnail = Thumbnail(
            np.zeros(shape, np.float32), step, np.zeros(shape, np.uint8) if with_muscle else None
        )

    def put_image(self, box: Box, image: np.ndarray) -> None:
        for z, plane in enumerate(image, box[0].start):
            self._put(self.thumbnail.voxels[z], box, cell_means(np.ascontiguousarray(plane), self.side))

    def put_muscle(self, z: int, box: Box, shares: np.ndarray) -> None:
        """`shares` are on the field's cells."""
        if self.thumbnail.muscle is not None and shares.any():
            zoom = max(FIELD_CELL // self.side, 1)
            shares = cell_means(shares, max(self.side // FIELD_CELL, 1)).repeat(zoom, 0).repeat(zoom, 1)
            self._put(self.thumbnail.muscle[z], box, np.rint(255 * shares))

    def muscle_in(self, box: Box) -> np.ndarray:
        """A view, to change it through."""
        assert self.thumbnail.muscle is not None
        return self.thumbnail.muscle[box[0], *self._cells_of(box)]

    def _cells_of(self, box: Box) -> tuple[slice, ...]:
        return tuple(slice(part.start // self.side, -(-part.stop // self.side)) for part in box[1:])

    def _put(self, plane: np.ndarray, box: Box, cells: np.ndarray) -> None:
        target = plane[self._cells_of(box)]
        target[:] = cells[: target.shape[0], : target.shape[1]]
