"""Screen-sized pictures of a volume of any size, from a cache of tiles."""

import copy
import math
import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import Volume
from fiberstudio.io.tiff_sketch import read_sketch

TILE = 256
OVERVIEW_SIDE = 1280
_CACHE_BYTES = 400 * 2**20
_READ_VOXELS = 2**22
"""At once, so that a request that is no longer wanted ends soon."""
_SLAB = 16
"""Files with a pyramid store several slices a chunk: reading them together costs little more than one."""

_TileKey = tuple[int | None, ...]
"""(channel, time, z, step, tile row, tile column)"""


@dataclass(frozen=True)
class Cut:
    """Part of a slice, or of the maximum projection if `z` is None, at one pixel for `step` x `step` voxels."""

    z: int | None
    step: int
    rows: range
    columns: range
    """Of tiles."""

    @property
    def origin(self) -> tuple[int, int]:
        """The voxel (y, x) at which its picture starts."""
        return self.rows.start * TILE * self.step, self.columns.start * TILE * self.step


def _mean_pool(block: np.ndarray, step: int) -> np.ndarray:
    """Over y and x of a (z, y, x) block. The cells at the far borders may be partial."""
    if step == 1:
        return block
    depth, height, width = block.shape
    whole = height // step * step
    exact = np.uint32 if block.dtype.kind == "u" and block.itemsize <= 2 else np.float32
    rows = block[:, :whole].reshape(depth, -1, step, width).sum(2, dtype=exact).astype(np.float32) / step
    if whole < height:
        rows = np.concatenate([rows, block[:, whole:].mean(1, keepdims=True, dtype=np.float32)], axis=1)
    starts = np.arange(0, width, step)
    return np.add.reduceat(rows, starts, axis=2) / np.diff(starts, append=width).astype(np.float32)


class _TileCache:
    """The most recently used tiles, for any thread."""

    def __init__(self, room: int) -> None:
        self.tiles: OrderedDict[_TileKey, np.ndarray] = OrderedDict()
        self._room, self._lock = room, threading.Lock()

    def recall(self, key: _TileKey) -> np.ndarray | None:
        with self._lock:
            if key in self.tiles:
                self.tiles.move_to_end(key)
            return self.tiles.get(key)

    def keep(self, key: _TileKey, tile: np.ndarray) -> None:
        with self._lock:
            if key not in self.tiles:
                self.tiles[key] = tile
                self._room -= tile.nbytes
            while self._room < 0:
                self._room += self.tiles.popitem(last=False)[1].nbytes


class PlaneReader:
    """One channel and time point. Any thread may ask it; only `cached` never touches the file."""

    def __init__(self, volume: Volume, channel: int = 0, time: int = 0, *, cache_bytes: int = _CACHE_BYTES) -> None:
        self.volume, self.channel, self.time = volume, channel, time
        self.overview_step = 2 ** max(0, math.ceil(math.log2(max(volume.shape[1:]) / OVERVIEW_SIDE)))
        self._cache = _TileCache(cache_bytes)
        depth, height, width = volume.shape
        self._levels = {1: 0}
        for level, shape in enumerate(volume.coarse_shapes, 1):
            factor = 2 ** round(math.log2(width / shape[2]))
            if shape[0] == depth and abs(height / factor - shape[1]) < 1 and abs(width / factor - shape[2]) < 1:
                self._levels.setdefault(factor, level)

    def of(self, channel: int, time: int) -> "PlaneReader":
        """Another channel or time point, in the same cache."""
        other = copy.copy(self)
        other.channel, other.time = channel, time
        return other

    def cut(self, z: int | None, rows: slice, columns: slice, voxels_per_pixel: float) -> Cut:
        """What covers these voxels, at least as sharply as a screen of this scale shows them."""
        step = min(2 ** max(0, math.floor(math.log2(voxels_per_pixel) + 0.25)), self.overview_step)
        side = TILE * step
        spans = (
            range(max(part.start, 0) // side, -(-min(part.stop, size) // side))
            for part, size in zip((rows, columns), self.volume.shape[1:], strict=True)
        )
        return Cut(z, step, *spans)

    def overview(self, z: int | None) -> Cut:
        _, height, width = self.volume.shape
        return self.cut(z, slice(0, height), slice(0, width), self.overview_step)

    def glimpse(self, z: int, *, coarser: bool = False) -> Cut:
        """Coarser than a large slice's overview, and many times quicker: without a pyramid it is only a sample."""
        if self.overview_step <= 2:
            return self.overview(z)
        step = (4 if coarser else 2) * self.overview_step
        return Cut(z, step, *(range(-(-size // (TILE * step))) for size in self.volume.shape[1:]))

    def nearest_slices(self, z: int, channels: int) -> list[int]:
        """The nearest first, and as many as half the cache holds of so many channels."""
        depth, height, width = self.volume.shape
        fitting = int(_CACHE_BYTES / 2 / (5 * channels * height * width / self.overview_step**2))
        return sorted(range(depth), key=lambda other: abs(other - z))[:fitting]

    def holds(self, cut: Cut) -> bool:
        keys = (self._key(cut.z, cut.step, row, column) for row in cut.rows for column in cut.columns)
        return all(key in self._cache.tiles for key in keys)

    def cached(self, cut: Cut) -> np.ndarray | None:
        tiles = [[self._recall(cut, row, column) for column in cut.columns] for row in cut.rows]
        return None if any(tile is None for line in tiles for tile in line) else np.block(tiles)  # type: ignore[arg-type]

    def read(self, cut: Cut, progress: Progress = SILENT) -> np.ndarray:
        return np.concatenate([self._tile_row(cut, row, progress) for row in cut.rows])

    def section(self, cut: Cut, axis: int, position: int, progress: Progress = SILENT) -> np.ndarray:
        """(z, x) through the cut at voxel row `position` (axis 1), or (z, y) at that column (axis 2)."""
        tile, within = divmod(position // cut.step, TILE)
        line = range(tile, tile + 1)
        cut = replace(cut, rows=line) if axis == 1 else replace(cut, columns=line)
        planes = (self.read(replace(cut, z=z), progress) for z in range(self.volume.shape[0]))
        return np.stack([plane.take(within, axis - 1) for plane in planes])

    def _tile_row(self, cut: Cut, row: int, progress: Progress) -> np.ndarray:
        tiles = {column: self._recall(cut, row, column) for column in cut.columns}
        if missing := [column for column, tile in tiles.items() if tile is None]:
            columns = range(missing[0], missing[-1] + 1)
            for z, strip in self._strips(replace(cut, columns=columns), row, progress):
                for index, column in enumerate(columns):
                    tile = strip[:, index * TILE : (index + 1) * TILE].copy()
                    self._cache.keep(self._key(z, cut.step, row, column), tile)
                    if z == cut.z:
                        tiles[column] = tile
        return np.concatenate([tile for tile in tiles.values() if tile is not None], axis=1)

    def _strips(self, cut: Cut, row: int, progress: Progress) -> Iterator[tuple[int | None, np.ndarray]]:
        """A row of tiles of the cut's slice, and of the slices that come with it."""
        depth, height, width = self.volume.shape
        if cut.z is None:
            projection = self._tile_row(replace(cut, z=0), row, progress)
            for z in range(1, depth):
                np.fmax(projection, self._tile_row(replace(cut, z=z), row, progress), out=projection)
            yield None, projection
            return
        factor = max(factor for factor in self._levels if factor <= cut.step)
        level, pool = self._levels[factor], cut.step // factor
        slab = _SLAB if self.volume.coarse_shapes else 1
        slices = range(cut.z // slab * slab, min(depth, (cut.z // slab + 1) * slab))
        side = TILE * pool
        columns = slice(cut.columns.start * side, cut.columns.stop * side)
        is_sampled = cut.step > self.overview_step and not self.volume.coarse_shapes
        band = side if is_sampled else max(TILE, _READ_VOXELS // (len(slices) * len(cut.columns) * side) // TILE * TILE)
        bands = []
        for top in range(row * side, (row + 1) * side, band):
            progress.check()
            box = slice(slices.start, slices.stop), slice(top, min(top + band, (row + 1) * side)), columns
            if is_sampled:
                bands.append(read_sketch(self.volume, box, pool, self.channel, self.time))
            elif (block := self.volume.read(box, self.channel, self.time, level)).size:
                bands.append(_mean_pool(block, pool))
        # A level may lack the last, partial cell of the image.
        shape = [
            min(len(tiles) * TILE, -(-size // cut.step) - tiles.start * TILE)
            for tiles, size in ((range(row, row + 1), height), (cut.columns, width))
        ]
        strips = np.concatenate(bands, axis=1) if bands else np.zeros((len(slices), 1, 1), np.float32)
        lacking = [(0, 0), *((0, want - have) for want, have in zip(shape, strips.shape[1:], strict=True))]
        yield from zip(slices, np.pad(strips, lacking, "edge"), strict=True)

    def _key(self, z: int | None, step: int, row: int, column: int) -> _TileKey:
        return self.channel, self.time, z, step, row, column

    def _recall(self, cut: Cut, row: int, column: int) -> np.ndarray | None:
        return self._cache.recall(self._key(cut.z, cut.step, row, column))


@dataclass(frozen=True)
class Contrast:
    """The values shown as black and as white, and the range that a slider should offer."""

    levels: tuple[float, float]
    limits: tuple[float, float]


def _without_fill(sample: np.ndarray) -> np.ndarray:
    """Zeros far below a camera's offset, as of a missing tile, would turn all the rest white."""
    recorded = sample[sample != 0]
    if 2 * recorded.size < sample.size:
        return sample
    low, middle = np.percentile(recorded, (1, 50))
    return recorded if middle / 2 < low < middle else sample


def auto_contrast(pixels: np.ndarray) -> Contrast:
    """A few bright specks saturate, so that faint tissue shows."""
    stride = max(1, int(math.sqrt(pixels.size / 250_000)))
    sample = pixels[::stride, ::stride].astype(np.float64)
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return Contrast((0.0, 1.0), (0.0, 1.0))
    least, low, high, most = map(float, np.percentile(_without_fill(sample), (0, 1, 99.7, 100)))
    if high <= low:
        high = most if most > low else low + max(1.0, abs(low))
    span = high - low
    return Contrast((low, high), (max(least, low - span), min(max(most, low + 1.5 * span), low + 4 * span)))


def best_slice(reader: PlaneReader, progress: Progress = SILENT) -> int:
    """The slice to show first: of a few, the one with most contrast. Stacks often begin and end in the dark."""
    depth, height, width = reader.volume.shape
    count = min(depth, int(np.clip(2e8 / (height * width), 3, 15)))
    candidates = [int((index + 0.5) * depth / count) for index in range(count)]

    def span(z: int) -> float:
        pixels = np.nan_to_num(reader.read(reader.glimpse(z), progress)[::2, ::2], posinf=0, neginf=0)
        return float(np.percentile(pixels, 99.5) - np.median(pixels))

    return max(sorted(candidates, key=lambda z: abs(z - depth // 2)), key=span)
