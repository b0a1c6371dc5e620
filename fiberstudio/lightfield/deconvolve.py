"""Richardson-Lucy over the views: the transparent volume whose projections best explain them."""

from functools import partial

import numba
import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.shifts import Shifts
from fiberstudio.lightfield.views import LightField

ROUNDS = 30
_GUARD_STEPS = np.array([1.5, 3.5, 7.0, 13.0])


def richardson_lucy(
    field: LightField, disparities: np.ndarray, *, noise: float = 0.0, rounds: int = ROUNDS, progress: Progress = SILENT
) -> np.ndarray:
    """float32 (plane, y, x): the light that each voxel adds to a view.

    `field` has its background at 0 and bright objects near 1, and `noise` is on that scale. Nesterov's momentum
    makes a round worth several plain ones, and each view's gain is fitted along the way.
    """
    step = max(np.ptp(disparities) / max(len(disparities) - 1, 1), 0.5 / field.baseline)
    # Guard planes take the light from beyond the range, which would otherwise pile up in the first and last plane.
    guards = np.concatenate([disparities.min() - step * _GUARD_STEPS, disparities.max() + step * _GUARD_STEPS])
    shifts = Shifts(field.positions, np.concatenate([disparities, guards]), field.shape)
    planes, height, width = shifts.shape
    # A pedestal keeps the noise of the dark background, half of it negative, from being clipped into signal.
    pedestal = np.float32(0.02 + 0.7 * noise)
    views = np.maximum(field.views, -pedestal) * field.seen
    light = views.sum(axis=(1, 2)) + 1e-3 * height * width
    estimate = np.full(shifts.shape, max(views.mean(), 0.01) / planes, np.float32)
    ahead = np.pad(estimate, [(0, 0), (1, 1), (1, 1)])

    def improve(excess: np.ndarray, momentum: float, rows: slice) -> None:
        _multiply(estimate, ahead, shifts.summed(excess, rows), rows.start, np.float32(momentum))

    for done in range(rounds):
        progress.update(done / rounds, "Deconvolving")
        expected = shifts.projected(ahead) * field.seen
        if done >= 3:
            gains = np.clip(light / (expected.sum(axis=(1, 2)) + 1e-3 * height * width), 0.2, 5)
            expected *= (gains / gains.mean())[:, None, None]
        excess = np.minimum((views - expected) / (expected + pedestal), 4) / len(views)
        shifts.for_bands(partial(improve, shifts.pad(excess), done / (done + 3)))
    return estimate[: len(disparities)]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _multiply(estimate: np.ndarray, ahead: np.ndarray, excess: np.ndarray, top: int, momentum: np.float32) -> None:
    planes, height, width = excess.shape
    for z in range(planes):
        for y in range(height):
            old, leading, change = estimate[z, top + y], ahead[z, top + y + 1, 1:], excess[z, y]
            for x in range(width):
                # The floor keeps clear of denormal numbers, which are a hundred times slower.
                new = max(leading[x] * (np.float32(1) + change[x]), np.float32(1e-9))
                leading[x] = max(new + momentum * (new - old[x]), np.float32(0.3) * new)
                old[x] = new
