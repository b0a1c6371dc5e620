"""The lenslet lattice exactly, from the edges of the views.

The field stop cuts every view along the same outline. Unlike the specimen, that outline has no disparity, so even
the short arcs where a specimen touches it give the true pitch and centres.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, optimize, signal

from fiberstudio.lightfield.lattice import Lattice, sample

_VISIBLE = 6.3
_FAINT = 5.0
_PLAIN = 15.0
"""Each is an outline's contrast, in standard deviations of chance."""
_SEARCH_PITCH = 64
_ENCLOSING = 3.0
_SMALLEST = 0.3
_MOST_DISPARITY = 0.08
"""As a share of the pitch."""


@dataclass(frozen=True)
class Apertures:
    lattice: Lattice
    size: float
    """The radius, or half the side, in pitches."""
    is_round: bool = True

    def outline(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points around a centre, and the outward direction at each."""
        around = np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
        outward = around if self.is_round else 1j ** np.round(np.angle(around) / (np.pi / 2))
        points = around / (around * outward.conj()).real
        return points * self.size * self.lattice.step, outward * self.lattice.step / self.lattice.pitch

    @staticmethod
    def outline_count(nodes: np.ndarray) -> int:
        return max(8000 // len(nodes), 48)

    def area(self) -> np.ndarray:
        """Points spread evenly over the view at the lattice's origin."""
        return self.lattice.origin + np.outer(self.outline(128)[0], np.sqrt(np.linspace(0.01, 0.93, 48))).ravel()

    def contrast(self, image: np.ndarray, gap: float, nodes: np.ndarray) -> np.ndarray:
        """(view, point): how much brighter the image is just inside the outline than just outside."""
        points, outward = self.outline(self.outline_count(nodes))
        points = (self.lattice.origin + nodes * self.lattice.step)[:, None] + points
        return sample(image, points - gap * outward) - sample(image, points + gap * outward)


def _search(image: np.ndarray, start: Apertures, smallest: float) -> Apertures:
    """Try every pitch and origin, and every size down to `smallest`, on a small copy."""
    scale = max(start.lattice.pitch / _SEARCH_PITCH, 1)
    small = ndimage.affine_transform(
        ndimage.gaussian_filter(image, 0.5 * scale), [scale] * 2, 0, tuple(int(s / scale) for s in image.shape), order=1
    )
    lattice = Lattice(start.lattice.origin / scale, start.lattice.step / scale, start.lattice.hexagonal)
    reach, half = int(0.8 * lattice.pitch), int(0.6 * lattice.pitch)
    nodes = lattice.nodes(small.shape, -0.1)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    upright = (x + 1j * y) * lattice.pitch / lattice.step
    distance = np.abs(upright) if start.is_round else np.maximum(np.abs(upright.real), np.abs(upright.imag))
    padded = np.pad(small, 3 * reach)
    best, found = -np.inf, start
    for radius in np.arange(0.54, 0.3, -0.012) * lattice.pitch:
        inner, outer = (np.exp(-2 * (distance - radius - side) ** 2) for side in (-0.7, 0.7))
        # No light passes outside a stop, which tells its edge from the specimen's own.
        enclosed = np.clip(radius + 0.5 - distance, 0, 1) * _ENCLOSING / lattice.pitch**2
        response = signal.fftconvolve(padded, inner / inner.sum() - outer / outer.sum() + enclosed, "same")
        for stretch in 1 + np.arange(-_MOST_DISPARITY, _MOST_DISPARITY, 0.4 / lattice.pitch / np.abs(nodes).max() * 2):
            if not smallest - 0.01 <= radius / lattice.pitch / stretch <= 0.51:
                continue
            corners = np.round(lattice.origin + nodes * lattice.step * stretch + (3 * reach - half) * (1 + 1j))
            tops, lefts = corners.imag.astype(int), corners.real.astype(int)
            total = sum(response[a : a + 2 * half, b : b + 2 * half] for a, b in zip(tops, lefts, strict=True))
            if (score := np.max(total)) > best:
                down, right = np.array(np.unravel_index(np.argmax(total), np.shape(total))) - half
                origin, step = lattice.origin + complex(right, down), lattice.step * stretch
                moved = Lattice(origin * scale, step * scale, lattice.hexagonal)
                best, found = score, Apertures(moved, radius / abs(step), start.is_round)
    return found


def _refine(image: np.ndarray, start: Apertures, blur: float, smallest: float, *, apart: bool = False) -> Apertures:
    """`apart` skips where round views face a neighbour, whose light would push the outlines away from each other."""
    smooth = ndimage.gaussian_filter(image, blur)
    nodes = start.lattice.nodes(image.shape, 0)
    lever = max(np.abs(nodes).max() / 2, 1)

    bearings = start.outline(start.outline_count(nodes))[1] * start.lattice.pitch / start.lattice.step
    used = (bearings ** (6 if start.lattice.hexagonal else 4)).real < (-0.3 if apart else 2)

    def moved(change: np.ndarray) -> Apertures:
        origin, step = complex(*change[:2]), complex(*change[2:4]) / lever
        lattice = Lattice(start.lattice.origin + origin, start.lattice.step + step, start.lattice.hexagonal)
        return replace(
            start, lattice=lattice, size=float(np.clip(start.size + change[4] / lattice.pitch, smallest, 0.5))
        )

    options = {"initial_simplex": np.vstack([np.zeros(5), -blur * np.eye(5)]), "xatol": 0.02, "fatol": np.inf}
    answer = optimize.minimize(
        lambda change: -moved(change).contrast(smooth, blur, nodes)[:, used].mean(),
        np.zeros(5),
        method="Nelder-Mead",
        options=options,
    )
    return moved(answer.x)


def _standing_out(image: np.ndarray, apertures: Apertures) -> float:
    """The outline's contrast, in standard deviations of that of outlines laid down at random."""
    smooth, lattice = ndimage.gaussian_filter(image, 1), apertures.lattice
    nodes = lattice.nodes(image.shape, 0)
    offsets = [0, *np.random.default_rng(0).uniform(-0.5, 0.5, (100, 2)) @ [1, 1j] * lattice.pitch]
    placed = [replace(apertures, lattice=replace(lattice, origin=lattice.origin + offset)) for offset in offsets]
    found, *others = (each.contrast(smooth, 1.5, nodes).mean() for each in placed)
    return found / max(np.std(others), 1e-12)


def _shows_all_round(image: np.ndarray, apertures: Apertures) -> bool:
    contrast = apertures.contrast(image, 1.5, apertures.lattice.nodes(image.shape, 0)).mean(axis=0)
    contrast = ndimage.uniform_filter1d(contrast, len(contrast) // 16, mode="wrap")
    return bool(np.mean(contrast > 0.25 * np.percentile(contrast, 80)) > 0.8)


def fit_apertures(light: np.ndarray, lattice: Lattice) -> tuple[Apertures | None, float]:
    """The outlines, if any stand out, and by how many pixels their pitch may be off. `light` runs from 0 to 1."""
    # In a capture, a logarithmic scale lets dim edges count. The last step is linear: an edge lies at half height.
    image = light if np.mean(light > 0.3) > 0.3 else np.arcsinh(light / 0.02)

    def fit(is_round: bool, smallest: float) -> tuple[Apertures, float]:
        apertures = _search(image, Apertures(lattice, 0.5, is_round), smallest)
        for blur in (max(lattice.pitch / 80, 1.0), max(lattice.pitch / 400, 1.0)):
            apertures = _refine(image, apertures, blur, smallest)
        return _refine(light, apertures, 1.0, smallest), _standing_out(image, apertures)

    shapes = (True,) if lattice.hexagonal else (True, False)
    free = max((fit(is_round, _SMALLEST) for is_round in shapes), key=lambda found: found[1])
    if free[1] > _VISIBLE and _shows_all_round(image, free[0]):
        return _refine(light, free[0], 1.0, _SMALLEST, apart=free[0].is_round), 0.0
    # A short arc fits circles of many sizes. Stops are chosen so that the views just touch, which decides it.
    touching = fit(True, 0.5)
    apertures, clearness = touching if 1.5 * touching[1] > free[1] else free
    apart = abs(free[0].lattice.pitch - touching[0].lattice.pitch)
    is_found = clearness > _VISIBLE or (max(free[1], touching[1]) > _FAINT and apart < 0.005 * lattice.pitch)
    # A faint outline may be the specimen's own, whose pitch is off by its disparity. Nothing in the frame tells that.
    uncertainty = 1 + 2 * apart if clearness > _PLAIN else _MOST_DISPARITY * lattice.pitch
    return apertures if is_found else None, float(np.ceil(uncertainty))
