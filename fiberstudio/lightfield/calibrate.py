"""Finding the views in a white frame, or in a capture itself."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from fiberstudio.core.errors import InputError
from fiberstudio.lightfield.apertures import Apertures, fit_apertures
from fiberstudio.lightfield.calibration import Calibration, extract_views
from fiberstudio.lightfield.lattice import Lattice, centred_on_light, find_lattice, sample
from fiberstudio.lightfield.shade import darkness

_SEARCH_SIDE = 700
_NO_GRID = "no grid of views was found. Give a white frame, or a frame in which the specimen shows in several views."
_GUESS = "The grid is a guess."
_DUST = 0.15
"""A white frame's specks take less than this share of the light in most views; a bright-field specimen takes more."""


@dataclass(frozen=True)
class Finding:
    calibration: Calibration
    is_white: bool
    """The views are evenly lit, so the frame can serve for flat-field correction."""
    doubt: str
    """What the user should know, if the views' edges were not plain to see."""


def _normalised(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The frame from 0 to 1, a small copy, and the pixels to one of that copy."""
    frame = np.nan_to_num(frame.astype(np.float32), nan=0, posinf=0, neginf=0)
    dark, bright = np.percentile(ndimage.uniform_filter(frame, 3)[::2, ::2], [1, 99.9])
    light = np.clip((frame - dark) / max(bright - dark, 1e-30), -1, 1).astype(np.float32)
    scale = -(-max(frame.shape) // _SEARCH_SIDE)
    return light, ndimage.uniform_filter(light, scale)[::scale, ::scale], scale


def shows_views(image: np.ndarray) -> bool:
    """A quick and strict test of whether an image is a light-field frame."""
    lattice = find_lattice(_normalised(image)[1], weakest=0.25) if min(image.shape) >= 32 else None
    return lattice is not None and lattice.pitch > min(*image.shape, _SEARCH_SIDE) / 16


def calibrate(frame: np.ndarray, name: str = "frame") -> Finding:
    light, small, scale = _normalised(frame)
    rough = find_lattice(small) if min(small.shape) >= 32 else None
    if rough is None:
        raise InputError(f"{name}: {_NO_GRID}")
    rough = Lattice(complex(frame.shape[1] - 1, frame.shape[0] - 1) / 2, rough.step * scale, rough.hexagonal)
    apertures, uncertainty = fit_apertures(light, rough)
    guess = "" if apertures else _GUESS
    if apertures is None:
        apertures = Apertures(_guessed(small, rough, scale, frame.shape), 0.5, rough.hexagonal)
    centers, is_white = _whole_views(ndimage.uniform_filter(light, 3), apertures)
    if len(centers) < 2:
        raise InputError(f"{name}: fewer than two whole views lie in the frame. Give the uncropped frame.")
    lattice = apertures.lattice
    calibration = Calibration(
        pitch_px=round(lattice.pitch, 3),
        centers_px=tuple((round(center.imag, 3), round(center.real, 3)) for center in centers),
        lattice="hexagonal" if lattice.hexagonal else "square",
        rotation_deg=round(-float(np.angle(lattice.step, deg=True)), 4),
        radius_px=round(apertures.size * lattice.pitch, 2) if apertures.is_round else None,
        frame_shape=frame.shape,
        uncertainty_px=uncertainty or None,
    )
    is_white = is_white and darkness(extract_views(light, calibration)) < _DUST
    return Finding(calibration, is_white, f"{guess} {calibration.doubt}".strip())


def _guessed(small: np.ndarray, rough: Lattice, scale: int, shape: tuple[int, ...]) -> Lattice:
    """Without edges: views that tile the frame if they nearly do, or else a grid centred on the frame or the light."""
    counts = np.array(shape) / rough.pitch
    rows, columns = counts.round()
    if (
        not rough.hexagonal
        and shape[0] * columns == shape[1] * rows
        and np.abs(counts / counts.round() - 1).max() < 0.08
    ):
        pitch = shape[0] / rows
        return Lattice((pitch - 1) / 2 * (1 + 1j), complex(pitch), hexagonal=False)
    central = replace(rough, origin=rough.origin / scale, step=rough.step / scale)
    moved = centred_on_light(small, central)

    def enclosed(lattice: Lattice) -> float:
        discs = Apertures(lattice, 0.5).area()
        return sample(small - np.median(small), discs + lattice.nodes(small.shape, 0)[:, None] * lattice.step).sum()

    return rough if enclosed(central) > 0.85 * enclosed(moved) else replace(rough, origin=moved.origin * scale)


def _whole_views(light: np.ndarray, apertures: Apertures) -> tuple[np.ndarray, bool]:
    """The centres of the views that neither the frame's border nor the pupil cuts, and whether they are white."""
    lattice = apertures.lattice
    centers = lattice.origin + lattice.nodes(light.shape, 0.96 * apertures.size) * lattice.step
    if len(centers) < 2:
        return centers, False
    offsets = apertures.area() - lattice.origin
    values = sample(light, centers[:, None] + offsets)
    level = np.percentile(values, 99, axis=1, keepdims=True)
    shown = values > 0.25 * np.maximum(level, 0.3 * level.max())
    lit = shown.mean(axis=1)
    central = np.argsort(np.abs(centers - centers @ lit / max(lit.sum(), 1e-9)))[:3]
    brightest = values[central[0]]
    is_white = lit[central].mean() > 0.9 and np.median(brightest) > 0.5 * np.percentile(brightest, 99)
    share = lit / max(np.median(lit[central]), 1e-9)
    if is_white:
        return centers[share >= 0.96], True
    outward = centers - centers[central[0]]
    return centers[_within_pupil(outward / lattice.pitch, offsets / lattice.pitch, shown, share)], False


def _within_pupil(centers: np.ndarray, points: np.ndarray, shown: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Which views of a capture are whole. `shown` is (view, point): where light falls. Places are in pitches.

    A specimen fills its views unequally, so views that lie equally far from the middle are judged together. The pupil
    cuts them from outside, so their outer parts lack the light that the same parts of the middle view have.
    """
    distances = np.abs(centers)
    middle, whole = shown[distances.argmin()], np.zeros(len(centers), bool)
    for distance in np.unique(distances.round(2)):
        ring = np.abs(distances - distance) < 0.05
        outer = np.abs(centers[ring, None] + points) > distance + 0.2
        found, expected = ([np.sum(light & part) for part in (outer, ~outer)] for light in (shown[ring], middle[None]))
        is_cut = expected[0] > 0.05 * expected[1] and found[0] * expected[1] < 0.5 * found[1] * expected[0]
        if share[ring].mean() < 0.55 or (distance > 1.05 and is_cut):
            break
        whole |= ring & (share >= 0.4)
    return whole
