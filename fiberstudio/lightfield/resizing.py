"""Giving round objects the size that the views show.

The network takes blur for width, and draws a flat object as deep as it is wide. So each round object is stretched until
it has the axes and the volume of the ellipsoid that best explains its views. It keeps its own outline.
"""

import numpy as np
from scipy import ndimage

from fiberstudio.core import separable
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.bodies import Bodies, Box
from fiberstudio.lightfield.ellipsoid_fit import Ellipsoids, Sight, fit_ellipsoids
from fiberstudio.lightfield.views import LightField

_FEWEST_VOXELS = 8
_LEAST_FILL = 0.9
"""Of the ellipsoid with the same moments."""
_LONGEST = 2.5
"""Length over width, seen from above."""
_MOST_VIEWS = 25
_SPILL = 2
"""Pixels by which an object's light reaches beyond its outline."""
_FRINGE = 2
"""Voxels around an object in which its probability fades."""
_SUREST_EDGE = 0.98
_UNIT_BALL = 4 / 3 * np.pi


def resize_round_objects(
    probability: np.ndarray, field: LightField, disparities: np.ndarray, level: int, *, progress: Progress = SILENT
) -> None:
    """Changes the bytes (plane, y, x) in place, so that round objects have their fitted size above `level`.

    `field` holds bright objects, and the `disparities` of the planes are evenly spaced.
    """
    bodies = Bodies.of(probability > level)
    chosen, drawn = _round_ones(bodies)
    ends = [(along == 0) | (along == side - 1) for along, side in zip(bodies.places, probability.shape, strict=True)]
    is_whole = bodies.mean(np.any(ends, axis=0))[chosen] == 0
    if not is_whole.any():
        return
    some = np.sort(np.random.default_rng(0).permutation(len(field.views))[:_MOST_VIEWS])
    field = LightField(field.views[some], field.positions[some], field.seen[some])
    sight = Sight(field, disparities, _owners(bodies, field, disparities))
    fitted = fit_ellipsoids(sight, drawn, chosen + 1, is_whole, progress)
    boxes, order, stops = bodies.boxes(), bodies.owners.argsort(kind="stable"), np.cumsum(bodies.counts)
    places = np.column_stack(bodies.places)[order]
    for row, body in enumerate(chosen):
        progress.check()
        voxels = places[stops[body] - bodies.counts[body] : stops[body]]
        _warp(probability, level, voxels, boxes[body], drawn[row], fitted[row])


def _round_ones(bodies: Bodies) -> tuple[np.ndarray, Ellipsoids]:
    """Their indices, and the ellipsoids that have their volume and the proportions of their moments."""
    centres = np.column_stack([bodies.mean(along) for along in bodies.places])
    offsets = [along - centres[bodies.owners, axis] for axis, along in enumerate(bodies.places)]
    moments = np.array([[bodies.mean(one * other) for one in offsets] for other in offsets]).T
    narrow, wide = np.sqrt(5 * (np.linalg.eigvalsh(moments[:, 1:, 1:]) + 1 / 12)).T
    is_filled = bodies.counts**2 > (_LEAST_FILL * _UNIT_BALL) ** 2 * np.linalg.det(5 * moments)
    chosen = np.flatnonzero(is_filled & (wide < _LONGEST * narrow) & (bodies.counts >= _FEWEST_VOXELS))
    axes = np.linalg.cholesky(moments[chosen] + np.eye(3) / 12)
    axes *= np.cbrt(bodies.counts[chosen] / (_UNIT_BALL * np.linalg.det(axes)))[:, None, None]
    return chosen, Ellipsoids(centres[chosen], axes)


def _owners(bodies: Bodies, field: LightField, disparities: np.ndarray) -> np.ndarray:
    """As `Sight` wants them."""
    (z, y, x), numbers = bodies.places, (bodies.owners + 1).astype(np.float32)
    highest, lowest = (np.full(field.views.shape, start, np.float32) for start in (0, len(bodies.counts)))
    for view, position in enumerate(field.positions):
        down, right = np.rint(disparities * position[:, None]).astype(int)
        rows, columns = y + down[z], x + right[z]
        shown = (rows >= 0) & (rows < field.shape[0]) & (columns >= 0) & (columns < field.shape[1])
        pixels = (rows * field.shape[1] + columns)[shown]
        np.maximum.at(highest[view].ravel(), pixels, numbers[shown])
        np.minimum.at(lowest[view].ravel(), pixels, numbers[shown])
    window = (1, 2 * _SPILL + 1, 2 * _SPILL + 1)
    highest, lowest = separable.maximum(highest, window), separable.minimum(lowest, window)
    return np.where((lowest >= highest) & field.seen, highest, -1).astype(np.int32)


def _warp(
    probability: np.ndarray, level: int, voxels: np.ndarray, around: Box, drawn: Ellipsoids, fitted: Ellipsoids
) -> None:
    """Moves one object's probability, in place, as the drawn ellipsoid moves to the fitted one."""
    sides = np.array([(side.start, side.stop) for side in around]).T
    warp = fitted.axes @ np.linalg.inv(drawn.axes)
    reach = np.abs(warp) @ np.abs(sides - drawn.centres).max(axis=0)
    first = np.maximum(np.minimum(sides[0], fitted.centres - reach) - _FRINGE, 0).astype(int)
    box = tuple(map(slice, first, (np.maximum(sides[1], fitted.centres + reach) + _FRINGE).astype(int)))
    others = probability[box] > level
    body = np.zeros_like(others)
    body[tuple((voxels - first).T)] = True
    others &= ~body
    lifted = (separable.maximum(body, (2 * _FRINGE + 1,) * 3) > 0) & ~others
    back = np.linalg.inv(warp)
    offset = drawn.centres - first - back @ (fitted.centres - first)
    warped = ndimage.affine_transform(probability[box] * lifted / 255, back, offset, order=1, mode="nearest")
    if others.any():
        warped *= separable.maximum(others, (3, 3, 3)) == 0  # What the network kept apart stays apart.
    # A small object's voxels are too few to follow a stretch, so its odds are scaled until their number is right.
    count = int(np.clip(round(_UNIT_BALL * np.linalg.det(fitted.axes)), 1, warped.size - 1))
    edge = np.clip(np.sort(warped, axis=None)[[-count - 1, -count]].mean(), 1 - _SUREST_EDGE, _SUREST_EDGE)
    odds = warped * (level + 0.5) / (254.5 - level) * (1 - edge) / edge
    probability[box] = np.maximum(probability[box] * ~lifted, np.rint(255 * odds / (odds + 1 - warped)))
