"""Alignment, density and orientation tensors, place by place."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import Result
from fiberstudio.core.tiles import Shape
from fiberstudio.metrics.angles import mean_angle
from fiberstudio.metrics.histograms import round_step
from fiberstudio.metrics.selection import slice_areas
from fiberstudio.metrics.steps import Steps, map_steps

TENSOR_PARTS = {"xx": (2, 2), "yy": (1, 1), "zz": (0, 0), "xy": (2, 1), "xz": (2, 0), "yz": (1, 0)}
_MOST_CELLS_ACROSS = 128
_LEAST_CELLS_ACROSS = 4
_SIDES_OF_FIBER_IN_CELL = 6
"""A cell is made large enough to hold fibers of this many times its side."""
_PIECES_PER_CELL = 8


@dataclass(frozen=True)
class Grid:
    table: pl.DataFrame
    """A row a cell, with x running fastest."""
    shape: Shape
    cell: tuple[float, float, float]
    """(z, y, x), in the frame's unit."""


def _cell_side(result: Result) -> float:
    frame, summary = result.network.frame, result.summary
    longest = max(frame.shape[1] * frame.voxel[1], frame.shape[2] * frame.voxel[2])
    length = summary[f"total_length_{frame.unit}"]
    filled = _SIDES_OF_FIBER_IN_CELL * summary[f"tissue_area_{frame.unit}2"] / length if length else np.inf
    return round_step(max(min(filled, longest / _LEAST_CELLS_ACROSS) / 1.5, longest / _MOST_CELLS_ACROSS))


def _sums(network: FiberNetwork, shape: Shape, cell: np.ndarray, amounts: Callable[[Steps], np.ndarray]) -> np.ndarray:
    """(k, cells): each of the (k, n) amounts of the steps, summed over the cells that they run through."""
    voxels = (cell / network.frame.voxel).astype(np.float32)[:, None]
    longest = (cell[1] if network.frame.planar else cell.min()) / _PIECES_PER_CELL

    def sums(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        middles, step, shares = steps.pieces(longest)
        cells = np.ravel_multi_index(tuple(((middles + 0.5) / voxels).astype(np.int64)), shape, mode="clip")
        return cells, (amounts(steps).take(step, axis=1) * shares).astype(np.float64)

    totals = np.zeros((0, 0))
    for cells, values in map_steps(sums, network):
        totals = totals if totals.size else np.zeros((len(values), int(np.prod(shape))))
        for total, value in zip(totals, values, strict=True):
            np.add.at(total, cells, value)
    return totals


def _over(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(part * (1 / np.where(whole > 0, whole, np.nan)))


def _grid(
    result: Result, side: float, slices: int, amounts: Callable[[Steps], np.ndarray]
) -> tuple[Shape, np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Cells of `side` x `side` x `slices`: their shape, size, summed amounts (length first) and common columns."""
    frame = result.network.frame
    unit, cell = frame.unit, np.array([slices * frame.voxel[0], side, side])
    areas = slice_areas(result.tracing, result.tissue, (side / frame.voxel[1], side / frame.voxel[2]))
    tissue = np.add.reduceat(areas, np.arange(0, len(areas), slices)) * (1 if frame.planar else frame.voxel[0])
    layers, rows, columns = tissue.shape
    sums = _sums(result.network, (layers, rows, columns), cell, amounts)
    z, y, x = (np.indices(tissue.shape).reshape(3, -1).T * cell + (cell - frame.voxel) / 2).T
    size, per = (f"area_{unit}2", f"{unit}2") if frame.planar else (f"volume_{unit}3", f"{unit}3")
    common = {
        f"x_{unit}": x,
        f"y_{unit}": y,
        f"z_{unit}": z,
        f"total_length_{unit}": sums[0],
        f"tissue_{size}": tissue.ravel(),
        f"length_density_{unit}_per_{per}": _over(sums[0], tissue.ravel()),
    }
    return (layers, rows, columns), cell, sums, common


def _finished(columns: dict[str, np.ndarray], shape: Shape, cell: np.ndarray) -> Grid:
    table = pl.DataFrame(columns).select(pl.all().fill_nan(None).round_sig_figs(7))
    return Grid(table, shape, (float(cell[0]), float(cell[1]), float(cell[2])))


def local_map(result: Result, side: float | None = None) -> Grid:
    """Square cells through the whole depth. By default they are as small as still gives each several fibers."""
    frame = result.network.frame
    shape, cell, sums, columns = _grid(result, side or _cell_side(result), frame.shape[0], lambda steps: steps.amounts)
    mean = _over(sums[2] + 1j * sums[3], sums[1])
    axis = result.summary["axis_angle_deg"]
    del columns[f"z_{frame.unit}"]
    columns["mean_angle_deg"], columns["alignment"] = mean_angle(mean), np.minimum(np.abs(mean), 1)
    columns["axis_alignment"] = (mean * np.exp(-2j * np.radians(np.nan if axis is None else axis))).real
    return _finished(columns, shape, cell)


def _tensor_amounts(steps: Steps) -> np.ndarray:
    vectors, lengths = steps.vectors, np.maximum(steps.lengths, np.float32(1e-20))
    return np.stack([steps.lengths, *(vectors[a] * vectors[b] / lengths for a, b in TENSOR_PARTS.values())])


def tensor_grid(result: Result, side: float | None = None) -> Grid:
    """In each cell, about a cube, the length-weighted mean of t t' over the unit tangents t. Its trace is 1."""
    frame, side = result.network.frame, side or _cell_side(result)
    slices = frame.shape[0] if frame.planar else int(np.clip(round(side / frame.voxel[0]), 1, frame.shape[0]))
    shape, cell, sums, columns = _grid(result, side, slices, _tensor_amounts)
    columns |= {part: _over(total, sums[0]) for part, total in zip(TENSOR_PARTS, sums[1:], strict=True)}
    return _finished(columns, shape, cell)
