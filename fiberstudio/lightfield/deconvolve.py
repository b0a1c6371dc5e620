"""Richardson-Lucy over the views: the transparent volume whose projections best explain them."""

from functools import partial

import numpy as np

from fiberstudio.core.compiled import vectorised
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import parallel_map
from fiberstudio.lightfield.shifts import Shifts, add_run, add_view
from fiberstudio.lightfield.views import LightField

ROUNDS = 30
_PAIRED_SHARE = 0.6
"""Of the rounds. Until then the estimate is so smooth in depth that one plane can stand for two close ones."""
_CLOSE = 0.6
"""Pixels of blur from one plane to the next."""
_BAND = 16
_GUARD_STEPS = np.array([1.5, 3.5, 7.0, 13.0])


def richardson_lucy(
    field: LightField,
    disparities: np.ndarray,
    *,
    noise: float = 0.0,
    rounds: int = ROUNDS,
    is_quick: bool = False,
    progress: Progress = SILENT,
) -> np.ndarray:
    """float32 (plane, y, x): the light that each voxel adds to a view.

    `field` has its background at 0 and bright objects near 1, and `noise` is on that scale. Nesterov's momentum
    makes a round worth several plain ones, and each view's gain is fitted along the way. `is_quick` pairs the
    planes in the early rounds, which saves a quarter of the time and is sharp enough for the network.
    """
    step = max(np.ptp(disparities) / max(len(disparities) - 1, 1), 0.5 / field.baseline)
    # Guard planes take the light from beyond the range, which would otherwise pile up in the first and last plane.
    guards = np.concatenate([disparities.min() - step * _GUARD_STEPS, disparities.max() + step * _GUARD_STEPS])
    fine = Shifts(field.positions, np.concatenate([guards, disparities]), field.shape)
    pairs = len(disparities) // 2
    paired = np.concatenate([guards, disparities[: 2 * pairs].reshape(-1, 2).mean(axis=1)])
    is_close = len(disparities) == 2 * pairs and step * field.baseline <= _CLOSE
    paired_rounds = round(_PAIRED_SHARE * rounds) if is_quick and is_close else 0
    shifts = Shifts(field.positions, paired, field.shape) if paired_rounds else fine
    _, height, width = fine.shape
    # A pedestal keeps the noise of the dark background, half of it negative, from being clipped into signal.
    pedestal = np.float32(0.02 + 0.7 * noise)
    views = np.maximum(field.views, -pedestal) * field.seen
    light = views.sum(axis=(1, 2)) + 1e-3 * height * width
    estimate, ahead, rim = np.empty(fine.shape, np.float32), np.empty(fine.shape, np.float32), fine.rim
    even = max(views.mean(), 0.01) / shifts.shape[0]
    list(parallel_map(lambda volume: volume[: shifts.shape[0]].fill(even), (estimate, ahead)))
    bands = [(top, min(top + _BAND, height)) for top in range(0, height, _BAND)]

    def improve(excess: np.ndarray, momentum: float, band: tuple[int, int]) -> np.ndarray:
        return _improve(estimate, ahead, excess, shifts.starts, shifts.weights, *band, np.float32(momentum))

    padded, momentum = shifts.pad(np.zeros_like(views)), 0.0
    projections = np.zeros_like(padded)
    for done in range(rounds + 1):
        progress.update(done / (rounds + 1), "Deconvolving")
        if paired_rounds and done == paired_rounds:
            shifts = fine
            list(parallel_map(_unpair, (estimate[len(guards) :], ahead[len(guards) :])))
        for (top, _), part in zip(bands, parallel_map(partial(improve, padded, momentum), bands), strict=True):
            projections[:, top : top + part.shape[1]] += part
        expected, gains = _keep_seen(projections, field.seen, rim), np.ones(len(views), np.float32)
        if done >= 3:
            gains = np.clip(light / (expected + 1e-3 * height * width), 0.2, 5)
        _write_excess(views, projections, gains / gains.mean(), pedestal, rim, padded)
        momentum = done / (done + 3)
    return estimate[len(guards) :]


def _unpair(volume: np.ndarray) -> None:
    """Shares the light of each plane of the first half between two, in place."""
    pairs = len(volume) // 2
    after = own = volume[pairs - 1] / 8
    for pair in reversed(range(pairs)):
        before = volume[max(pair - 1, 0)] / 8
        np.add(3 * own, before, out=volume[2 * pair])
        np.add(3 * own, after, out=volume[2 * pair + 1])
        own, after = before, own


@vectorised
def _keep_seen(projections: np.ndarray, seen: np.ndarray, rim: int) -> np.ndarray:
    """Clears the padded projections where their views see nothing. Gives the light that is left in each."""
    count, height, width = seen.shape
    light = np.zeros(count)
    for v in range(count):
        for y in range(height):
            is_seen, projected, total = seen[v, y], projections[v, y + rim, rim:], np.float32(0)
            for x in range(width):
                projected[x] *= np.float32(is_seen[x])
                total += projected[x]
            light[v] += total
    return light


@vectorised
def _write_excess(
    views: np.ndarray, projections: np.ndarray, gains: np.ndarray, pedestal: np.float32, rim: int, excess: np.ndarray
) -> None:
    """By what share each view exceeds its projection, as its part of the mean over views.

    `projections` and `excess` are padded. The projections are cleared for the next round; their rim is never read.
    """
    count, height, width = views.shape
    for v in range(count):
        gain, share = np.float32(gains[v]), np.float32(1 / count)
        for y in range(height):
            seen, projected, out = views[v, y], projections[v, y + rim, rim:], excess[v, y + rim, rim:]
            for x in range(width):
                expected = projected[x] * gain
                out[x] = min((seen[x] - expected) / (expected + pedestal), np.float32(4)) * share
                projected[x] = 0


@vectorised
def _improve(
    estimate: np.ndarray,
    ahead: np.ndarray,
    excess: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    top: int,
    stop: int,
    momentum: np.float32,
) -> np.ndarray:
    """One round for a band of rows. Gives what the band then adds to each padded view, from row `top` on.

    Each plane is updated and projected while it is in the cache, so a round passes over the volume only once.
    """
    planes, (_, height, width) = len(starts), estimate.shape
    rows, views, stride = stop - top, len(excess), excess.shape[2]
    canvas = np.zeros((views, rows + excess.shape[1] - height, stride), np.float32)
    change, bordered = np.empty((rows - 1) * stride + width, np.float32), np.zeros((rows + 2) * stride, np.float32)
    for z in range(planes):
        change[:] = 1
        for v in range(views):
            add_view(change, excess[v], starts[z, v], weights[z, v], top)
        for y in range(rows):
            old, leading = estimate[z, top + y], ahead[z, top + y]
            factor, copy = change[y * stride :], bordered[(y + 1) * stride + 1 :]
            for x in range(width):
                # The floor keeps clear of denormal numbers, which are a hundred times slower.
                new = max(leading[x] * factor[x], np.float32(1e-9))
                leading[x] = copy[x] = max(new + momentum * (new - old[x]), np.float32(0.3) * new)
                old[x] = new
        for v in range(views):
            first, own = np.int64(starts[z, v, 0]) * stride + np.int64(starts[z, v, 1]), weights[z, v]
            target = canvas[v].reshape(-1)[first : first + rows * stride + width + 1]
            add_run(target, bordered, stride, (own[3], own[2], own[1], own[0]))
    return canvas
