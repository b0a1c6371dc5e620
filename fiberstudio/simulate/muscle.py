"""Muscle as a field: a layer of myofibrils side by side, drawn from coordinates along and across them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from fiberstudio.core.compiled import compiled
from fiberstudio.simulate.variety import Dice

Stain = Literal["z-lines", "doublets", "bands", "sine"]

WIDEST_FIBRIL = 1.6
"""In periods. A wider ribbon is a sheet."""
_PHASES = 128
_LANE_STEPS = 4
"""Entries of a table across the layer, for each pixel."""


@dataclass(frozen=True)
class Muscle:
    """`period` and `depth` are in pixels, other lengths in periods, and angles in degrees."""

    period: float = 9.0
    angle: float = 20.0
    tilt: float = 0.0
    layout: Literal["sheet", "fan", "ring"] = "sheet"
    radius: float = 25.0
    """From the frame's centre to that of a fan or ring."""
    wave: float = 0.03
    """How far the myofibrils wander sideways, for each unit of their length."""
    wavelength: float = 10.0
    skew: float = 0.0
    """Of the stripes, from square."""
    depth: float = 0.0
    thickness: float = 0.7
    cover: float = 1.0
    """About the share of the frame that the layer covers."""
    patch: float = 12.0
    is_block: bool = False
    """Whether it is a rectangle along the myofibrils, and no patch."""
    edge: float = 0.3
    """Over which it fades out."""

    lane: float = 1.0
    """From one myofibril to the next."""
    gap: float = 0.1
    filled: float = 1.0
    """The share of lanes that hold a myofibril."""
    striated: float = 1.0
    register: float = 0.1
    """Sigma of the step in phase from lane to lane."""
    disorder: float = 0.2
    beading: float = 0.1
    bead: float = 0.25
    brightness: float = 1.0
    brightness_spread: float = 0.2

    stain: Stain = "z-lines"
    line: float = 0.08
    """Sigma of a bright line, or of the dark gap between bands."""
    floor: float = 0.1
    """Brightness where the stripes are darkest."""
    second: float = 0.0
    """Strength of a line or gap half way between the others, as the M-line makes."""
    struts: float = 0.0
    """Brightness of thin lines along the lanes' borders."""


@dataclass(frozen=True)
class Layer:
    """(y, x) maps of a drawn `Muscle`, in pixels."""

    muscle: Muscle
    phase: np.ndarray
    stripes: np.ndarray
    """The brightness that `profile` is scaled by."""
    plain: np.ndarray
    profile: np.ndarray
    depth: np.ndarray
    direction: np.ndarray
    """Radians, from +x towards +y."""
    elevation: np.ndarray
    period: np.ndarray
    domain: np.ndarray
    strength: np.ndarray
    """The brightness of the myofibrils around."""
    territory: np.ndarray
    striated: np.ndarray
    off_centre: np.ndarray
    """From the centerline of the nearest myofibril that stands apart."""

    @property
    def thickness(self) -> float:
        return self.muscle.thickness * self.muscle.period

    def shine(self, sections: np.ndarray, depths: np.ndarray, blur: float) -> None:
        """Add the layer to the sections at these depths, each of which gathers light from `blur` around."""
        climb = (np.sin(self.elevation) / self.period).astype(np.float32)
        maps = self.phase, climb, self.stripes, self.plain, self.depth
        _shine(sections, depths.astype(np.float32), *maps, self.profile, self.thickness, blur)


def draw_layer(muscle: Muscle, side: int, dice: Dice, *, flat: bool, room: np.ndarray | float = 1.0) -> Layer:
    """`room` is from 0 to 1 for each pixel: what other cells leave to this layer."""
    period, random = muscle.period, dice.random
    along, across, ring_radius = _coordinates(muscle, side, dice)
    down, right = np.gradient(across)
    squeeze = np.maximum(np.hypot(down, right), 0.2)
    direction = np.arctan2(-right, down)
    lanes = _Lanes(muscle, float(across.min()), float(across.max()), dice, flat=flat)
    row = ((across - lanes.start) * _LANE_STEPS).astype(np.intp)
    lane = lanes.index[row]
    count = len(lanes.centres)

    if ring_radius:
        # Each lane of a ring has the same period, so they slip out of register.
        along = along * np.maximum(1 - lanes.centres / ring_radius, 0.05).astype(np.float32)[lane]
    depth = muscle.depth + math.tan(math.radians(muscle.tilt)) * along
    if not flat:
        depth += dice.between(0, 0.5) * muscle.disorder * period * dice.clouds(side, 8 * period)
    elevation = np.arctan(_slope(depth, direction)).clip(-1.1, 1.1)
    rate = np.exp(0.05 * muscle.disorder * random.standard_normal(count, np.float32))[lane] / period
    phase = along * rate / math.cos(math.radians(muscle.tilt))
    true_period = 1 / (np.abs(_slope(along, direction)).clip(0.6, 1.6) * rate)
    if ring_radius:
        true_period = ((ring_radius - across) / (ring_radius - lanes.centres[lane])).clip(0.6, 1.6) / rate

    aside = (across - lanes.centres[lane]) / period
    slant = (0.3 * muscle.register * random.standard_normal(count, np.float32))[lane] / max(muscle.lane, 1)
    phase += np.cumsum(random.normal(0, muscle.register, count)).astype(np.float32)[lane] + slant * aside
    phase += math.tan(math.radians(muscle.skew)) * across / period + dice.between(0, 1)
    phase += 0.14 * muscle.disorder * dice.clouds(side, max(dice.scale(0.5, 1.4) * period, 3))
    # Each stripe has a place, a slant, a brightness and a length of its own.
    own = np.take(
        random.standard_normal((4, count * 32), np.float32), lane * 32 + (np.floor(phase).astype(int) & 31), 1
    )
    ragged = muscle.disorder * min(1.0, 0.3 + 3 * muscle.register)
    phase += ragged * (0.07 * own[0] + 0.18 * own[1] * aside.clip(-1, 1))
    shifted = (row + own[2] * (0.15 * ragged * period * _LANE_STEPS)).astype(np.intp).clip(0, len(lanes.index) - 1)

    domain = _domain(muscle, side, dice) * np.float32(room)
    strength = muscle.brightness * np.exp(muscle.brightness_spread * random.standard_normal(count, np.float32))[lane]
    strength *= domain * np.exp(0.6 * muscle.brightness_spread * dice.clouds(side, 4 * period))
    beads = np.exp(muscle.beading * (dice.clouds(side, max(muscle.bead * period, 1.3)) - muscle.beading / 2))
    is_striated = lanes.striated[lane]
    stripes = strength * beads * is_striated * lanes.profile[shifted] * np.exp(0.5 * ragged * own[3])
    plain = lanes.profile[row] * np.where(is_striated, muscle.floor, np.float32(0.5)) * np.sqrt(beads)
    plain = strength * (plain + muscle.struts * lanes.borders[row])
    inside = np.clip(2 * domain - 0.3, 0, 1)
    return Layer(
        muscle,
        phase=phase.astype(np.float32),
        stripes=(stripes * (1 - muscle.floor)).astype(np.float32),
        plain=plain.astype(np.float32),
        profile=_profile(muscle).astype(np.float32),
        depth=depth.astype(np.float32),
        direction=direction,
        elevation=elevation,
        period=true_period,
        domain=domain,
        strength=strength * lanes.territory[row],
        territory=inside * lanes.territory[row],
        striated=inside * lanes.body[row] * is_striated,
        off_centre=np.where(domain > 0.4, np.abs(across - lanes.nearest_apart[row]) / squeeze, np.inf),
    )


class _Lanes:
    """Tables across the layer."""

    def __init__(self, muscle: Muscle, low: float, high: float, dice: Dice, *, flat: bool) -> None:
        period, random = muscle.period, dice.random
        pitch = muscle.lane * period
        widths = pitch * np.exp(random.normal(0, dice.between(0.05, 0.4), int(3 * (high - low) / pitch) + 12))
        edges = np.append(0, np.cumsum(widths)) + low - dice.between(2, 3) * widths[0] - 1
        self.start, self.centres = low - 1, ((edges[1:] + edges[:-1]) / 2).astype(np.float32)
        places = self.start + (np.arange(int((high - low + 2) * _LANE_STEPS)) + 0.5) / _LANE_STEPS
        self.index = index = (np.searchsorted(edges, places) - 1).clip(0, len(widths) - 1)
        filled = random.random(len(widths)) < muscle.filled
        self.striated = random.random(len(widths)) < muscle.striated
        gaps = np.minimum(muscle.gap * period * random.uniform(0.5, 1.5, len(widths)), 0.8 * widths)
        aside = np.abs(places - self.centres[index])
        soft = max(dice.between(0.02, 0.1) * period, 0.3) * _LANE_STEPS

        def blurred(table: np.ndarray, sigma: float = 2.0) -> np.ndarray:
            return ndimage.gaussian_filter1d(table.astype(np.float32), sigma)

        lit = filled[index] & (aside <= (widths - gaps)[index] / 2)
        self.profile = blurred(lit, soft)
        self.borders = blurred(filled[index] & (aside > widths[index] / 2 - 0.6))
        beside = np.pad(filled, 1)
        is_clear = (gaps > 0.3 * period) & (widths > 0.95 * period) | ~(beside[:-2] | beside[2:])
        is_thin = flat or muscle.thickness <= WIDEST_FIBRIL
        apart = filled & is_clear & (widths - gaps <= WIDEST_FIBRIL * period) & is_thin & (muscle.striated > 0)
        centres = np.append(self.centres[apart], np.float32(1e6))
        self.nearest_apart = centres[np.abs(places[:, None] - centres).argmin(1)]
        in_sheet = (filled & ~apart & (self.striated | (muscle.striated > 0.5)))[index]
        in_sheet &= aside <= np.maximum(widths - gaps + 0.3 * period, period)[index] / 2
        own = (np.abs(places - self.nearest_apart) <= period / 2) & self.striated[index]
        self.territory, self.body = blurred(in_sheet | own), blurred(in_sheet | lit)


def _coordinates(muscle: Muscle, side: int, dice: Dice) -> tuple[np.ndarray, np.ndarray, float]:
    """Along and across the myofibrils, in pixels; and the radius of a ring, or 0."""
    y, x = np.ogrid[:side, :side]
    y, x = (y - side / 2).astype(np.float32), (x - side / 2).astype(np.float32)
    angle, radius = math.radians(muscle.angle), muscle.radius * muscle.period
    along, across = x * math.cos(angle) - y * math.sin(angle), x * math.sin(angle) + y * math.cos(angle)
    size = muscle.wavelength * muscle.period
    sway = muscle.wave * size * dice.clouds(side, size)
    # The stripes turn with the myofibrils, as far as their period allows.
    turn = _slope(sway, np.full((), -angle)) * (2 * muscle.period)
    along, across = along - turn * np.sin(across / (2 * muscle.period) + dice.between(0, 6)) * 0.5, across + sway
    along += dice.between(0, 0.06) * muscle.disorder * size * dice.clouds(side, size)
    if muscle.layout == "ring":
        return radius * np.arctan2(along, radius - across), radius - np.hypot(along, radius - across), radius
    if muscle.layout == "fan":
        return np.hypot(along + radius, across) - radius, radius * np.arctan2(across, along + radius), 0.0
    return along, across, 0.0


def _slope(surface: np.ndarray, direction: np.ndarray) -> np.ndarray:
    down, right = np.gradient(surface)
    return (down * np.sin(direction) + right * np.cos(direction)).astype(np.float32)


def _domain(muscle: Muscle, side: int, dice: Dice) -> np.ndarray:
    if muscle.cover >= 1:
        return np.ones((side, side), np.float32)
    if muscle.is_block:
        y, x = np.ogrid[:side, :side]
        place = (x - side / 2 - 1j * (y - side / 2)) * np.exp(-1j * math.radians(muscle.angle))
        insides = [dice.between(0.1, 0.7) * side + way * part for part in (place.real, place.imag) for way in (-1, 1)]
        return np.clip(np.min(insides, axis=0), 0, 1).astype(np.float32)
    size = muscle.patch * muscle.period
    cloud = dice.clouds(side, size)
    if dice.chance(0.6):
        # Cells are longer than wide.
        y, x = np.ogrid[:side, :side]
        angle = math.radians(muscle.angle + dice.between(-20, 20))
        aside = (x * math.sin(angle) + y * math.cos(angle)).astype(np.float32) / size
        cloud = 0.4 * cloud + 1.3 * np.sin(dice.between(2, 5) * aside + dice.between(0, 7))
    level = np.quantile(cloud[::4, ::4], 1 - muscle.cover)
    return np.clip(0.5 + (cloud - level) * (muscle.patch / muscle.edge / 2), 0, 1, dtype=np.float32)


def _profile(muscle: Muscle) -> np.ndarray:
    """One period of brightness, from 0 to 1, with the stripe in the middle."""
    away = np.abs((np.arange(_PHASES) + 0.5) / _PHASES - 0.5)
    sigma = max(muscle.line, 0.4 / muscle.period)

    def line(at: float) -> np.ndarray:
        return np.exp(-0.5 * ((away - at) / sigma) ** 2)

    match muscle.stain:
        case "z-lines":
            profile = line(0) + muscle.second * line(0.5)
        case "doublets":
            profile = line(0.1 + 0.12 * muscle.second) + line(-0.1 - 0.12 * muscle.second)
        case "bands":
            profile = (1 - line(0.5)) * (1 - muscle.second * line(0))
        case "sine":
            profile = 1 + np.cos(2 * math.pi * away)
    return (profile - profile.min()) / np.ptp(profile)


@compiled
def _shine(
    sections: np.ndarray, depths: np.ndarray, phase: np.ndarray, climb: np.ndarray, stripes: np.ndarray,
    plain: np.ndarray, depth: np.ndarray, profile: np.ndarray, thickness: float, blur: float,
) -> None:  # fmt: skip
    for z in range(len(sections)):
        for y in range(phase.shape[0]):
            for x in range(phase.shape[1]):
                below = depths[z] - depth[y, x]
                share = min((thickness / 2 + blur - abs(below)) / (2 * blur), 1.0, thickness / (2 * blur))
                if share > 0:
                    stripe = profile[math.floor((phase[y, x] + climb[y, x] * below) * _PHASES) % _PHASES]
                    sections[z, y, x] += share * (plain[y, x] + stripes[y, x] * stripe)
