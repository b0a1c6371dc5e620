"""The true field of simulated fibers and layers of muscle, for one slice."""

import math
from typing import NamedTuple

import numpy as np

from fiberstudio.core import field
from fiberstudio.core.compiled import compiled
from fiberstudio.core.field import FIELD_CELL, FIELD_CHANNELS, MODEL_PERIOD, MODEL_WIDTH, RIDGE_SIGMA, RIDGE_SIGMA_Z
from fiberstudio.simulate.geometry import BRIGHTNESS, PHASE, WIDTH, Strands, X, Y, Z
from fiberstudio.simulate.muscle import Layer
from fiberstudio.simulate.targets import draw_ridges
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA, Tissue

_STRONGEST, _PRESENT = FIELD_CHANNELS, FIELD_CHANNELS + 1
"""Further channels: the brightness of what set a cell's direction, and how surely anything is there."""
_BODY_WEIGHT = 8
_STRIPE_WEIGHT = 0.4
"""Of that, in a single image, where packed fibers look much like stripes. In a stack, stripes have all of it."""
_DOUBTFUL_FIBER = 0.6
"""A miss costs this much more than a false ridge, since the tracer drops what is short and weak."""
_NOISY_FIBER, _NOISY_MUSCLE = 9.0, 3.0
"""In noise a model is less sure of everything, and would find less. To even that out, a miss there costs more."""
_DEPTH_WEIGHT = 3.0
"""Where muscle ends in depth is hard to learn, and sets its volume. Favouring either side would move that."""
_SPARSE_COVER, _SPARSE_WEIGHT = 0.012, 2.5
"""One fiber more or less matters most where there are few: a slice with this much ridge or muscle is half way."""


class Labels(NamedTuple):
    centerline: np.ndarray
    cells: np.ndarray

    @classmethod
    def empty(cls, side: int) -> "Labels":
        cells = side // FIELD_CELL
        return cls(np.zeros((side, side), np.float32), np.zeros((FIELD_CHANNELS + 2, cells, cells), np.float32))

    @property
    def field(self) -> np.ndarray:
        return np.concatenate([self.cells[field.SHARES].clip(0, 1), self.cells[field.PERIOD : FIELD_CHANNELS]])

    def weights(self, bodies: np.ndarray, noisiness: np.ndarray, *, in_stack: bool) -> np.ndarray:
        """Sizes and directions exist only where there is something. Lines on bodies or stripes cost most."""
        weights = np.ones((FIELD_CHANNELS, *self.cells.shape[1:]), np.float32)
        muscle = self.cells[field.TERRITORY].clip(0, 1)
        weights[field.PERIOD] = muscle
        weights[field.WIDTH] = self.cells[_PRESENT] * (1 - muscle)
        weights[field.COS :] = np.maximum(muscle, 0.4 * self.cells[_PRESENT])
        stripes = muscle * (1 if in_stack else _STRIPE_WEIGHT)
        on_bodies = np.maximum(on_cells(bodies), stripes) * (on_cells(self.centerline) < 0.02)
        sparseness = _SPARSE_COVER / (_SPARSE_COVER + self.centerline.mean() + 0.1 * muscle.mean())
        noisiness, on_ridges = on_cells(noisiness), np.minimum(4 * on_cells(self.centerline), 1)
        weights[field.SHARES] += _SPARSE_WEIGHT * sparseness**2
        weights[field.SHARES] += _DEPTH_WEIGHT if in_stack else _NOISY_MUSCLE * noisiness * muscle
        of_ridges = (1 + _BODY_WEIGHT * on_bodies + _SPARSE_WEIGHT * sparseness) * (
            1 + (_DOUBTFUL_FIBER + _NOISY_FIBER * noisiness) * on_ridges
        )
        return np.concatenate([of_ridges[None], weights])

    def hide(self, hidden: np.ndarray) -> None:
        self.centerline[:] *= 1 - hidden
        self.cells[[*range(field.PERIOD), _PRESENT]] *= 1 - on_cells(hidden)


def on_cells(image: np.ndarray) -> np.ndarray:
    side = len(image) // FIELD_CELL
    return image.reshape(side, FIELD_CELL, -1).sum(1).reshape(side, side, FIELD_CELL).sum(2) / FIELD_CELL**2


def label_strands(labels: Labels, strands: Strands, tissue: Tissue, seen: np.ndarray, z: int, *, crowded: bool) -> None:
    """`seen` is each point's visibility. `crowded` myofibrils touch their neighbours, and so make a sheet."""
    rows = strands.rows
    points = rows[:, :3] / np.array([tissue.z_step, 1, 1]) - (z, 0, 0)
    heights = seen * (np.isnan(rows[:, PHASE]) | (not crowded))
    np.maximum(
        labels.centerline,
        draw_ridges(points, strands.offsets, heights, (1, tissue.shape[1], tissue.shape[2]))[0],
        out=labels.centerline,
    )
    sizes = tissue.striation_period or MODEL_PERIOD, FWHM_PER_SIGMA * tissue.psf_sigma, tissue.z_step
    _draw_strands(labels.cells, rows, strands.offsets, seen.astype(np.float32), z * tissue.z_step, *sizes, crowded)


def label_layer(
    labels: Labels, layer: Layer, seen: np.ndarray, clear: np.ndarray, z: float, z_step: float | None
) -> None:
    """`clear` is where no other layer lies over this one, so that its myofibrils can stand apart."""
    period = layer.muscle.period
    territory = body = seen
    ridge = np.exp(-0.5 * (layer.off_centre / RIDGE_SIGMA) ** 2) * seen * clear
    if z_step:
        away = np.abs(z - layer.depth) / z_step
        if away.min() > max(layer.thickness, period) / z_step + 2:
            return
        territory, body = (
            seen * np.clip(0.5 + max(thickness / z_step, 1) / 2 - away, 0, 1)
            for thickness in (max(layer.thickness, period), layer.thickness)
        )
        ridge *= np.exp(-0.5 * (away / RIDGE_SIGMA_Z) ** 2)
    np.maximum(labels.centerline, ridge, out=labels.centerline)
    cells = labels.cells
    cells[field.TERRITORY] += on_cells(territory * layer.territory)
    cells[field.MUSCLE] += on_cells(body * layer.striated)
    strength = on_cells(territory * layer.strength)
    wins = strength > cells[_STRONGEST]
    direction, elevation, periods = (
        each[2::FIELD_CELL, 2::FIELD_CELL][wins] for each in (layer.direction, layer.elevation, layer.period)
    )
    cells[field.COS][wins] = np.cos(elevation) ** 2 * np.cos(2 * direction)
    cells[field.SIN][wins] = np.cos(elevation) ** 2 * np.sin(2 * direction)
    cells[field.PERIOD][wins], cells[_STRONGEST][wins] = np.log(periods / MODEL_PERIOD), strength[wins]


@compiled
def _draw_strands(
    cells: np.ndarray, rows: np.ndarray, offsets: np.ndarray, seen: np.ndarray, focus: float,
    period: float, blur: float, z_step: float, crowded: bool,
) -> None:  # fmt: skip
    side = cells.shape[1]
    # A fiber's share of a cell is the largest of its segments', and the shares of fibers add up.
    owner, own = np.full((side, side), -1), np.zeros((2, side, side), np.float32)
    for fiber in range(len(offsets) - 1):
        for row in range(offsets[fiber], offsets[fiber + 1] - 1):
            here, there = rows[row], rows[row + 1]
            striped, width = not math.isnan(here[PHASE]), np.float64(here[WIDTH])
            spans = (max(period, width) if crowded else period) if striped else width + 2, width
            away = abs((here[Z] + there[Z]) / 2 - focus) / z_step
            if seen[row] <= 0 or away > max(spans) / z_step / 2 + 1:
                continue
            dz, dy, dx = there[Z] - here[Z], there[Y] - here[Y], there[X] - here[X]
            run2 = dy * dy + dx * dx + 1e-9
            length2, reach = run2 + dz * dz, max(spans) / 2 + 2 * FIELD_CELL
            for j in range(
                max(int((here[Y] - reach) / FIELD_CELL), 0), min(int((here[Y] + reach) / FIELD_CELL) + 1, side)
            ):
                for i in range(
                    max(int((here[X] - reach) / FIELD_CELL), 0), min(int((here[X] + reach) / FIELD_CELL) + 1, side)
                ):
                    y, x = (j + 0.5) * FIELD_CELL - 0.5 - here[Y], (i + 0.5) * FIELD_CELL - 0.5 - here[X]
                    along = min(max((y * dy + x * dx) / run2, 0.0), 1.0)
                    aside = math.sqrt((y - along * dy) ** 2 + (x - along * dx) ** 2)
                    if owner[j, i] != fiber:
                        owner[j, i], own[0, j, i], own[1, j, i] = fiber, 0, 0
                    for which in range(1 + int(striped)):
                        span = spans[which]
                        share = min(max(0.5 + (span / 2 - aside) / FIELD_CELL, 0.0), 1.0, span / FIELD_CELL)
                        share *= seen[row] * min(max(0.5 + max(span / z_step, 1.0) / 2 - away, 0.0), 1.0)
                        more = max(share - own[which, j, i], 0.0)
                        own[which, j, i] += more
                        if striped:
                            cells[field.MUSCLE if which else field.TERRITORY, j, i] += more
                        strength = share * here[BRIGHTNESS] / (1 + aside / period)
                        if not which and strength > cells[_STRONGEST, j, i]:
                            cells[_STRONGEST, j, i], cells[_PRESENT, j, i] = strength, share
                            cells[field.COS, j, i] = (dx * dx - dy * dy) / length2
                            cells[field.SIN, j, i] = 2 * dx * dy / length2
                            cells[field.WIDTH, j, i] = math.log(math.hypot(width, 0.8 * blur) / MODEL_WIDTH)
                            turns = abs(there[PHASE] - here[PHASE]) if striped else math.sqrt(length2) / period
                            cells[field.PERIOD, j, i] = math.log(math.sqrt(length2) / (turns + 1e-3) / MODEL_PERIOD)
