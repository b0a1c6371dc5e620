"""Fitting ellipsoids to the views by Gauss-Newton, together with the blur and the opacity that they share.

One small object cannot tell blur from size, but all objects of a capture together can. The network's answer is the
prior, so it stands wherever the views are too noisy or crowded, or show something that is no uniform ellipsoid.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import parallel_map
from fiberstudio.lightfield.ellipse_image import compare, ellipses
from fiberstudio.lightfield.views import LightField

# An object's unknowns. The first nine move and warp the ellipsoid that the network drew; stretches are logarithms.
_SHIFT, _STRETCH, _SHEAR = slice(0, 3), slice(3, 6), slice(6, 9)
_DEPTH, _WIDTH = 3, slice(4, 6)
_BLUR, _OUTER_BLUR, _AXIS_BLUR = 9, 10, 11
"""Variances in square pixels: in all views, added in the outermost, and added along rows or columns only, as resampling
does. The last two would otherwise pass for depth."""
_OPTICAL_DEPTH = 12
_SPREADS, _SIZE_POWERS, _LONGEST_STEPS = np.array(
    [
        (0.3, 0, 1),
        *[(0.1, 0, 0.5)] * 2,
        (0.12, -0.5, 0.4),
        *[(0.06, -1, 0.2)] * 2,
        *[(0.15, -1, 0.3)] * 2,
        (0.06, -1, 0.2),
        (0.05, 0, 1),
        *[(0.02, 0, 1)] * 2,
        (0.1, 1, 2),
    ]
).T
"""For each unknown: its standard deviation about what the objects share, the power of an object's size that scales it,
and its largest change in a round."""
_UNIT_RADIUS = 3.0
_SHARED_USUAL, _SHARED_SPREADS = np.array(
    [(0.8, 1), (0, 0.2), (0, 0.5), (0, 0.1), (0, 0.1), (0.12, 0.6), (0, 0.3), (0, 0.1)]
).T
"""Mean and standard deviation of the shared unknowns, in the order of `_shared_terms`."""
_DEFOCUS_UNIT = 12.0
"""Pixels of shift in a typical view."""
_LEAST_BLUR = 0.04
_LEAST_OPTICAL_DEPTH = 0.45
"""So little cannot be told from size. Like every flaw of the optics, it makes an object look larger, never smaller."""
_PEAKED = -1.0
"""What asks for less is brighter in its middle than a uniform object can be. The fit would keep only its core."""
_HELD = 1e4
"""The weight that holds an unknown at its bound."""
_LEAST_DEPTH = 0.75
"""Half of it, in planes: such an ellipsoid has the volume of its outline in one plane."""
_ERROR_A_MISFIT = 0.7
"""The share by which fitted axes err, over the share of the light that the fit leaves unexplained."""
_MARGIN = 4
"""Pixels of background around an object."""
_ROUNDS, _AT_ONCE, _NUDGE = 4, 128, 1e-4


@dataclass(frozen=True)
class Ellipsoids:
    """Each holds the voxels (plane, y, x) `centre + axes @ u`, for u in the unit ball."""

    centres: np.ndarray
    axes: np.ndarray

    def __getitem__(self, rows: int | np.ndarray) -> "Ellipsoids":
        return Ellipsoids(self.centres[rows], self.axes[rows])

    @property
    def radii(self) -> np.ndarray:
        """Half the extent in planes, rows and columns."""
        return np.linalg.norm(self.axes, axis=-1)

    def changed(self, unknowns: np.ndarray) -> "Ellipsoids":
        warps = np.exp(unknowns[..., _STRETCH, None]) * np.eye(3)
        warps[..., [0, 0, 1], [1, 2, 2]] = unknowns[..., _SHEAR] * warps[..., [0, 0, 1], [0, 0, 1]]
        return Ellipsoids(self.centres + unknowns[..., _SHIFT], warps @ self.axes)


@dataclass(frozen=True)
class Sight:
    """The views, and where they show which object."""

    field: LightField
    disparities: np.ndarray
    """Of the planes, evenly spaced."""
    owners: np.ndarray
    """int32 (view, y, x): the number of the one object that a pixel shows; 0 for none, -1 for several or no light."""

    def outlines(self, solids: Ellipsoids) -> tuple[np.ndarray, np.ndarray]:
        """For each (object, view), the centre (y, x) and the squared radii as a matrix."""
        first, step, positions = self.disparities[0], self.disparities[1] - self.disparities[0], self.field.positions
        centres, axes = solids.centres[..., None, :], solids.axes[..., None, :, :]
        flat = axes[..., 1:, :] + step * positions[:, :, None] * axes[..., :1, :]
        return centres[..., 1:] + (first + step * centres[..., :1]) * positions, flat @ flat.mT

    def windows(self, solids: Ellipsoids) -> np.ndarray:
        """For each (object, view): top, bottom, left and right."""
        centres, shapes = self.outlines(solids)
        reach = np.sqrt(np.diagonal(shapes, axis1=-2, axis2=-1)) + _MARGIN
        ends = [np.clip(end, 0, self.field.shape) for end in (centres - reach + 0.5, centres + reach + 1)]
        return np.stack(ends, axis=-1).astype(np.int64).reshape(*centres.shape[:2], 4)

    def ellipses(self, drawn: Ellipsoids, unknowns: np.ndarray) -> np.ndarray:
        squares = np.square(self.field.positions)
        distances = squares.sum(axis=1, keepdims=True)
        everywhere, outer, along = (unknowns[..., each, None, None] for each in (_BLUR, _OUTER_BLUR, _AXIS_BLUR))
        blurs = np.maximum(everywhere + outer * distances / distances.max() + along * squares / squares.max(), 0.01)
        return ellipses(*self.outlines(drawn.changed(unknowns)), blurs, unknowns[..., _OPTICAL_DEPTH, None])


def fit_ellipsoids(
    sight: Sight, drawn: Ellipsoids, numbers: np.ndarray, is_whole: np.ndarray, progress: Progress
) -> Ellipsoids:
    """The ellipsoids that best explain the views, starting from those that were `drawn`.

    `numbers` are those of the sight's owners. An object that the volume's border cuts changes as the whole ones do.
    """
    size = drawn.radii[:, 1:].mean(axis=1) / _UNIT_RADIUS
    terms, count = _shared_terms(sight, drawn, size), len(_SPREADS)
    priors = np.eye(count) / np.square(_SPREADS * size[:, None] ** _SIZE_POWERS)[:, None]
    unknowns, misfit = terms @ _SHARED_USUAL, np.zeros(len(numbers))
    parts = np.array_split(np.flatnonzero(is_whole), -(-np.count_nonzero(is_whole) // _AT_ONCE))
    for done in range(_ROUNDS):
        progress.update(done / _ROUNDS, "Sizing round objects")
        curvature, slope = np.zeros_like(priors), np.zeros_like(unknowns)
        answers = parallel_map(partial(_normal_equations, sight, drawn, numbers, unknowns), parts)
        for rows, answer in zip(parts, answers, strict=True):
            curvature[rows], slope[rows], misfit[rows] = answer
        pull = slope + np.matvec(curvature, unknowns)
        best = _most_likely(curvature, pull, priors, terms)
        is_held = best[:, _OPTICAL_DEPTH] < _LEAST_OPTICAL_DEPTH
        curvature[is_held, _OPTICAL_DEPTH, _OPTICAL_DEPTH] += _HELD
        pull[is_held, _OPTICAL_DEPTH] += _HELD * _LEAST_OPTICAL_DEPTH
        unknowns += np.clip(_most_likely(curvature, pull, priors, terms) - unknowns, -_LONGEST_STEPS, _LONGEST_STEPS)
        unknowns[:, _BLUR] = np.maximum(unknowns[:, _BLUR], _LEAST_BLUR)
    misfit[best[:, _OPTICAL_DEPTH] < _PEAKED] = np.inf
    misfit[~is_whole] = np.median(misfit[is_whole])
    # Texture misleads all fits alike, so a change counts only as far as it stands out of that (Wiener's weight).
    change = np.square(unknowns[:, _STRETCH]).sum(axis=1)
    unknowns *= (change / (change + (_ERROR_A_MISFIT * misfit) ** 2 + 1e-12))[:, None]
    unknowns[:, _DEPTH] = np.maximum(unknowns[:, _DEPTH], np.minimum(np.log(_LEAST_DEPTH / drawn.radii[:, 0]), 0))
    return drawn.changed(unknowns)


def _shared_terms(sight: Sight, drawn: Ellipsoids, size: np.ndarray) -> np.ndarray:
    """(object, unknown, shared unknown): what is expected of each object's own, given the shared ones."""
    disparities = np.interp(drawn.centres[:, 0], np.arange(len(sight.disparities)), sight.disparities)
    terms = np.zeros((len(size), len(_SPREADS), len(_SHARED_USUAL)))
    terms[:, _BLUR, :3] = (disparities * sight.field.baseline / _DEFOCUS_UNIT)[:, None] ** np.arange(3)
    terms[:, _OUTER_BLUR, 3] = terms[:, _AXIS_BLUR, 4] = 1
    terms[:, _OPTICAL_DEPTH, 5] = size
    # The network errs alike in all objects of a capture: in depth by their flatness, and in width by the blur.
    terms[:, _DEPTH, 6] = 1
    terms[:, _WIDTH, 7] = size[:, None] ** -2
    return terms


def _normal_equations(
    sight: Sight, drawn: Ellipsoids, numbers: np.ndarray, unknowns: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For these objects: the curvature and slope of the log likelihood, and the misfit."""
    drawn, unknowns = drawn[rows], unknowns[rows]
    shown = sight.ellipses(drawn, unknowns)
    nudged = sight.ellipses(drawn, unknowns + _NUDGE * np.eye(len(_SPREADS))[:, None])
    derivatives = np.moveaxis(nudged - shown, 0, -1) / _NUDGE
    curvature, slope, misfit = compare(sight.field.views, sight.owners, numbers[rows], sight.windows(drawn), shown)
    curvature, slope = (derivatives.mT @ curvature @ derivatives).sum(axis=1), np.vecmat(slope, derivatives).sum(axis=1)
    return curvature, slope, misfit


def _most_likely(curvature: np.ndarray, pull: np.ndarray, priors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Every object's unknowns. The shared ones are solved first, with the others eliminated (the Schur complement)."""
    inverse, shared_prior = np.linalg.inv(curvature + priors), np.diag(_SHARED_SPREADS**-2)
    carried = terms.mT @ priors @ inverse
    shared = np.linalg.solve(
        (carried @ curvature @ terms).sum(axis=0) + shared_prior,
        np.matvec(carried, pull).sum(axis=0) + shared_prior @ _SHARED_USUAL,
    )
    return np.matvec(inverse, pull + np.matvec(priors, terms @ shared))
