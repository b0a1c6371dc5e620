"""Tissues and microscopes drawn at random from wide ranges."""

import math

import numpy as np

from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import Spacing
from fiberstudio.simulate.geometry import Strands
from fiberstudio.simulate.tissue import Tissue


class Dice:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng([seed, 3])

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def maybe(self, probability: float, low: float, high: float) -> float:
        return self.scale(low, high) if self.chance(probability) else 0.0

    def clouds(self, side: int, size: float) -> np.ndarray:
        """A smooth random field of about unit sigma."""
        cells = int(side / size) + 3
        places = (np.arange(side) / size + 1 + self.between(0, 1))[:, None] - np.arange(cells)
        spread = np.exp(-(places**2)).astype(np.float32) / 1.12
        return spread @ self.random.standard_normal((cells, cells), np.float32) @ spread.T


def random_tissue(dice: Dice, kind: str, shape: Shape, zoom: float, z_step: float) -> Tissue:
    """`zoom` enlarges all but the noise and `z_step`, which is in pixels."""
    stack = shape[0] > 1
    looks = {
        "myofibrils": _myofibrils,
        "neurites": _neurites,
        "matrix": _matrix,
        "vessels": _vessels,
        "cell": _stress_fibers,
    }
    settings = {
        "density": dice.scale(0.04, 0.4),
        "mean_angle": dice.between(0, 180),
        "spread": dice.scale(5, 120),
        "tilt": dice.scale(15, 60) if dice.chance(0.15) else dice.scale(1, 12),
        "width_spread": dice.between(0.05, 0.45),
        "swelling": dice.between(0, 0.2),
        "branching": dice.between(0, 0.2),
        "bundling": dice.maybe(0.6, 0.1, 0.4),
        "clearance": dice.between(1.0, 1.9),
        "flatness": dice.scale(1.7, 5),
        "brightness_spread": dice.between(0.1, 0.7),
        "flicker": dice.between(0.03, 0.5),
        "gaps": dice.maybe(0.2, 0.1, 0.6) / zoom,
        "psf_sigma": dice.scale(0.45, 1.3),
        "psf_sigma_z": max(dice.scale(1.0, 5.5), 0.33 * z_step),
        "defocus": dice.between(0, 0.7),
        "haze": dice.maybe(0.8, 0.05, 1.0),
        "debris": dice.maybe(0.65, 0.2, 6),
        "photons": dice.scale(6, 120) if dice.chance(0.75) else dice.scale(100, 5000),
        **looks.get(kind, _filaments)(dice),
    }
    if dice.chance({"filaments": 0.3, "myofibrils": 0.2, "layers": 0.24}.get(kind, 0)):
        # As clean as a test pattern.
        settings |= dict.fromkeys(("swelling", "flicker", "gaps", "haze", "debris", "stripe_disorder"), 0.0)
        settings |= {"width_spread": 0.03, "flatness": dice.scale(2, 12), "psf_sigma": dice.scale(0.3, 0.8)}
        settings |= {"photons": dice.scale(20, 1e4), "brightness_spread": dice.between(0, 0.3)}
        settings["mean_angle"] *= dice.chance(0.7)
    for length in settings.keys() & {"fiber_length", "fiber_width", "bend_length", "striation_period", "psf_sigma_z"}:
        settings[length] *= zoom
    settings["psf_sigma"] *= zoom ** dice.between(0.4, 1)
    settings["debris"] /= zoom**2
    settings["density"] *= 0.15 if dice.chance(0.2 if stack else 0.12) else 1
    if stack and kind not in ("myofibrils", "cell") and dice.chance(0.35 if kind == "filaments" else 0.2):
        settings |= {"mean_elevation": dice.between(40, 100), "tilt": dice.scale(1, 30)}
        settings["density"] *= dice.scale(0.5, 1.5)
        settings["fiber_length"] = max(settings["fiber_length"], 10 * z_step)
    elif stack and kind in ("filaments", "myofibrils") and dice.chance(0.3):
        # Packed, so that fibers often run a slice or two above one another.
        settings |= {"density": dice.between(0.22, 0.42), "tilt": dice.scale(2, 12), "mean_elevation": 0}
    if not stack:
        settings |= {"tilt": 0, "mean_elevation": 0}
    if not stack and kind == "neurites" and dice.chance(0.5):
        # In a dish they are long and taut.
        settings |= {"fiber_length": zoom * dice.scale(120, 500), "bend": dice.scale(3, 25)}
    seed = int(dice.random.integers(10**6, 2**31))
    margin = dice.between(0, 0.35 * shape[0]) if dice.chance(0.4) else -max(1.5, 6 / z_step)
    stack_of = {"shape": shape, "spacing": Spacing(z_step, 1, 1), "depth_margin": margin}
    return Tissue.model_validate({"seed": seed, **stack_of, **settings})


def ruled(dice: Dice, tissue: Tissue, *, even: bool) -> Strands:
    """Long straight fibers side by side, one set or a grid. Close and `even` ones look like a sheet's stripes."""
    depth, side, _ = tissue.shape
    arcs = np.arange(-0.75 * side, 0.75 * side, 2.0)
    pitch = max(tissue.apparent_width * dice.scale(1.7, 3 if even else 10), even * dice.scale(5, 30))
    may_be_even = even or pitch > max(15, 3.5 * tissue.apparent_width)
    unevenness = dice.maybe(0.3, 0.02, 0.2) if may_be_even else dice.between(0.12, 0.25)
    z = dice.between(0, depth - 1) * tissue.z_step
    spread, lines = dice.maybe(0.5, 0.03, 0.3), []
    for turn in (0, dice.between(50, 90))[: 1 + dice.chance(0.25)]:
        angle = math.radians(tissue.mean_angle + turn)
        along = arcs[(arcs > dice.between(-1.2, -0.15) * side) & (arcs < dice.between(0.1, 1.2) * side)]
        for offset in np.arange(dice.between(-1.0, -0.2) * side, 0.75 * side, pitch):
            offset += unevenness * pitch * dice.between(-1.5, 1.5)
            y = side / 2 - along * math.sin(angle) + offset * math.cos(angle)
            x = side / 2 + along * math.cos(angle) + offset * math.sin(angle)
            brightness = dice.random.lognormal(0, spread)
            lines.append(np.column_stack(np.broadcast_arrays(z, y, x, brightness, tissue.fiber_width, math.nan)))
    return Strands.of_lines(lines)


def _myofibrils(dice: Dice) -> dict[str, float]:
    period = dice.scale(6.5, 11) if dice.chance(0.85) else dice.scale(4.6, 6.5)
    return {
        "density": dice.scale(0.08, 0.9),
        "spread": dice.scale(4, 40) if dice.chance(0.8) else 90,
        "fiber_length": dice.scale(70, 400),
        "fiber_width": period * dice.scale(0.3, 1.5),
        "bend": dice.scale(2, 16),
        "bend_length": dice.scale(80, 300),
        "clearance": dice.between(0.85, 1.7),
        "striation_period": period,
        "striated_share": 1 if dice.chance(0.85) else dice.between(0.5, 1),
        "stripe_duty": dice.between(0.12, 0.35) if dice.chance(0.72) else dice.between(0.35, 0.75),
        "stripe_floor": dice.between(0, 0.2) if dice.chance(0.72) else dice.between(0.2, 0.9),
        "stripe_disorder": dice.between(0, 0.6),
        "flatness": dice.between(2.5, 8),
        "psf_sigma": dice.scale(0.45, 1.0),
        "mean_elevation": dice.maybe(0.3, 8, 35),
    }


def _neurites(dice: Dice) -> dict[str, float]:
    width = dice.scale(1.5, 7)
    return {
        "density": dice.scale(0.03, 0.3),
        "spread": 90,
        "tilt": dice.between(20, 75),
        "fiber_length": dice.scale(14, 110) if dice.chance(0.7) else dice.scale(110, 300),
        "fiber_width": width,
        "width_spread": dice.between(0.25, 0.55),
        "swelling": dice.between(0.1, 0.5),
        "bend": dice.scale(12, 45),
        "bend_length": max(dice.scale(25, 90), 9 * width),
        "branching": dice.between(0.3, 0.7),
        "bundling": 0,
        "debris": dice.maybe(0.2, 0.2, 1),
        "haze": dice.maybe(0.5, 0.02, 0.3),
        "psf_sigma_z": dice.between(2, 7),
        "mean_elevation": dice.between(0, 65),
    }


def _vessels(dice: Dice) -> dict[str, float]:
    width = dice.scale(2.2, 8)
    return {
        "density": dice.scale(0.06, 0.5),
        "spread": 90,
        "fiber_length": dice.scale(45, 400),
        "fiber_width": width,
        "width_spread": dice.between(0.15, 0.6),
        "bend": dice.scale(15, 60),
        "bend_length": max(dice.scale(25, 120), 9 * width),
        "branching": dice.between(0.3, 0.75),
        "bundling": 0,
        "clearance": dice.between(1.6, 2.5),
        "flatness": dice.between(2.5, 8),
        "flicker": dice.between(0.2, 0.6),
        "brightness_spread": dice.between(0.3, 0.9),
        "photons": dice.scale(4, 80),
        "debris": dice.maybe(0.5, 0.5, 20),
    }


def _stress_fibers(dice: Dice) -> dict[str, float]:
    return {
        "density": dice.scale(0.05, 0.7),
        "spread": dice.scale(2, 45),
        "bundling": dice.between(0.1, 0.7),
        "fiber_length": dice.scale(45, 300),
        "fiber_width": dice.scale(1.2, 6),
        "bend": dice.scale(1, 8),
        "bend_length": dice.scale(100, 300),
        "clearance": dice.between(1.0, 1.6),
        "brightness_spread": dice.between(0.3, 0.8),
    }


def _matrix(dice: Dice) -> dict[str, float]:
    width = dice.scale(1.4, 4.8)
    return {
        "density": dice.scale(0.1, 0.55),
        "fiber_length": dice.scale(20, 130),
        "bundling": dice.between(0.1, 0.6),
        "fiber_width": width,
        "bend": dice.scale(9, 40),
        "bend_length": max(dice.scale(18, 80), 8 * width),
        "brightness_spread": dice.between(0.4, 0.95),
        "flicker": dice.between(0.2, 0.65),
        "gaps": 0,
        "branching": dice.between(0.05, 0.29),
    }


def _filaments(dice: Dice) -> dict[str, float]:
    width = dice.scale(1.0, 8)
    return {
        "fiber_length": dice.scale(60, 500),
        "fiber_width": width,
        "bend": dice.scale(1, 25),
        "bend_length": max(dice.scale(50, 300), 12 * width),
        "clearance": dice.between(1.0, 1.9) if dice.chance(0.8) else 0,
    }
