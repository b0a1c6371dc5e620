"""Tiles put together by their stage positions. Later tiles lie on top; where there is none, the pixels are 0."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import count, product
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fiberstudio.core.tiles import Shape
from fiberstudio.io.limits import check_limits
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.resemblance import ALIKE, UNRELATED, detail_of, resemblance

_LARGEST_GAP = 0.02
"""Of a tile's side. Fields further apart are separate."""
_IN_LINE = 0.1
"""Of a tile's side. The tiles of a scan lie in rows and columns; fields picked by hand overlap any which way."""
_JUDGED_SEAMS = 4
_TURNS = [np.diag(signs)[order] for order in ([0, 1], [1, 0]) for signs in product((1, -1), repeat=2)]

Window = Callable[[slice, slice], np.ndarray]


class Placed(NamedTuple):
    top: int
    left: int
    height: int
    width: int
    window: Window


def _overlap(wanted: slice, start: int, size: int) -> tuple[slice, slice] | None:
    """The wanted pixels that a tile holds: as a slice of the tile, and of the window."""
    pixels = range(wanted.start, wanted.stop, wanted.step or 1)
    first, last = (len(range(pixels.start, min(edge, pixels.stop), pixels.step)) for edge in (start, start + size))
    if first >= last:
        return None
    return slice(pixels[first] - start, pixels[last - 1] - start + 1, pixels.step), slice(first, last)


def assembled(tiles: Iterable[Placed], rows: slice, columns: slice, dtype: DTypeLike) -> np.ndarray:
    window = np.zeros([len(range(*part.indices(part.stop))) for part in (rows, columns)], dtype)
    for tile in tiles:
        down = _overlap(rows, tile.top, tile.height)
        across = down and _overlap(columns, tile.left, tile.width)
        if down and across:
            window[down[1], across[1]] = tile.window(down[0], across[0])
    return window


def touching_groups(positions: np.ndarray, size: tuple[int, int]) -> list[list[int]]:
    """Tiles that form one mosaic, and tiles that stand alone, in the order of recording. `positions` are (y, x)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    known, places = np.flatnonzero(np.isfinite(positions).all(axis=1)), positions / size
    pairs = known[KDTree(places[known]).query_pairs(1 + _LARGEST_GAP, p=np.inf, output_type="ndarray")]
    in_line = np.abs(places[pairs[:, 0]] - places[pairs[:, 1]]) < _IN_LINE
    if in_line.all(axis=1).any():  # One field was recorded twice: this is no scan.
        return [[tile] for tile in range(len(positions))]
    neighbours = pairs[in_line.any(axis=1)].T
    graph = coo_array((np.ones(neighbours.shape[1]), tuple(neighbours)), shape=(len(positions),) * 2)
    _, labels = connected_components(graph, directed=False)
    return [np.flatnonzero(labels == label).tolist() for label in dict.fromkeys(labels.tolist())]


def _seam_agreement(corners: np.ndarray, size: tuple[int, int], plane: Callable[[int], np.ndarray]) -> float:
    """How alike the tiles are where they overlap the one recorded before them, around the middle of the scan."""
    found = []
    for tile in sorted(range(1, len(corners)), key=lambda tile: abs(tile - len(corners) / 2))[:_JUDGED_SEAMS]:
        shift = corners[tile] - corners[tile - 1]
        if (np.abs(shift) < size).all():
            before, after = (
                tuple(slice(max(step, 0), side + min(step, 0)) for step, side in zip(sign * shift, size, strict=True))
                for sign in (1, -1)
            )
            found.append(resemblance(detail_of(plane(tile - 1)[before]), detail_of(plane(tile)[after])) or 0)
    return float(np.mean(found or [0]))


def _corners(positions: np.ndarray, size: tuple[int, int], plane: Callable[[int], np.ndarray]) -> np.ndarray:
    """The (top, left) of each tile, from its (y, x) on the stage in pixels. `plane` reads one plane of a tile.

    Files are not reliable about which way the stage runs under the camera. If the overlaps match under another turn or
    mirroring of the stage, and not under the file's, that one is used.
    """
    turned = [np.rint(positions @ turn.T - (positions @ turn.T).min(axis=0)).astype(int) for turn in _TURNS]
    read = cache(plane)
    if _seam_agreement(turned[0], size, read) > UNRELATED:
        return turned[0]
    agreements = [_seam_agreement(corners, size, read) for corners in turned]
    return turned[int(np.argmax(agreements)) if max(agreements) > ALIKE else 0]


class TileSeries(NamedTuple):
    """The series that the tiles of one image give."""

    wholes: list[tuple[str, list[int]]]
    """The mosaics and lone tiles, each with its name and tiles."""
    tiles: list[tuple[str, list[int]]]
    """The tiles of the mosaics once more, each by itself."""


def tile_series(name: str, tile_names: list[str], positions: np.ndarray | None, size: tuple[int, int]) -> TileSeries:
    groups = [[tile] for tile in range(len(tile_names))]
    if positions is not None and len(positions) == len(tile_names) > 1:
        groups = touching_groups(positions, size)
    mosaics = [group for group in groups if len(group) > 1]
    labels = (f"{name} mosaic {number}".strip() for number in count(1))
    return TileSeries(
        [(next(labels) if len(group) > 1 else tile_names[group[0]], group) for group in groups],
        [(tile_names[tile], [tile]) for group in mosaics for tile in group],
    )


class TiledVolume(PlaneVolume):
    """A reader that supplies windows of equal tiles, of which a series has one or many."""

    @abstractmethod
    def tile_window(self, tile: int, z: int, channel: int, time: int, rows: slice, columns: slice) -> np.ndarray: ...

    def place_tiles(self, tiles: list[int], positions: np.ndarray | None, tile_shape: Shape) -> None:
        """Set `shape`. `positions` are those of all the image's tiles: (y, x) on the stage, in pixels."""
        depth, height, width = tile_shape
        check_limits(self.path, tile_shape, self.dtype)
        corners = np.zeros((1, 2), int)
        if positions is not None and len(tiles) > 1:
            whole = slice(0, height), slice(0, width)
            corners = _corners(
                positions[tiles], (height, width), lambda tile: self.tile_window(tiles[tile], depth // 2, 0, 0, *whole)
            )
        self._corners, self._tile_size = dict(zip(tiles, corners.tolist(), strict=True)), (height, width)
        self.shape = depth, int(corners[:, 0].max()) + height, int(corners[:, 1].max()) + width

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        tiles = [
            Placed(top, left, *self._tile_size, partial(self.tile_window, tile, z, channel, time))
            for tile, (top, left) in self._corners.items()
        ]
        return tiles[0].window(rows, columns) if len(tiles) == 1 else assembled(tiles, rows, columns, self.dtype)
