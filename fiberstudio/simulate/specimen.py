"""Specimens drawn at random for training: fibers, layers of muscle, or neither."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fiberstudio.core.field import MODEL_PERIOD
from fiberstudio.core.network import offsets_from_counts
from fiberstudio.core.tiles import Shape
from fiberstudio.simulate.cytoskeleton import combed, edge_bundles, lamella
from fiberstudio.simulate.geometry import BRIGHTNESS, PHASE, Strands, X, Y, grow
from fiberstudio.simulate.irregular import beaded, frayed, hollowed, kinked, projected, tapered
from fiberstudio.simulate.muscle import Layer, Muscle, Stain, draw_layer
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.simulate.variety import Dice, random_tissue, ruled

_SHARES = {
    "layers": (0.24, 0.38),
    "myofibrils": (0.08, 0.15),
    "neurites": (0.09, 0.15),
    "matrix": (0.11, 0.05),
    "filaments": (0.11, 0.17),
    "vessels": (0.1, 0.02),
    "cell": (0.14, 0.03),
    "nothing": (0.13, 0.05),
}
"""Of each kind, among single images and among stacks."""
_IN_REGISTER: dict[str, Any] = {"layout": "sheet", "lane": 40, "filled": 1, "striated": 1}
_IN_REGISTER |= dict.fromkeys(("gap", "register", "wave", "skew"), 0.0)
_NO_STRANDS = Strands(np.empty((0, 6), np.float32), np.zeros(1, np.int64))


class Theme(NamedTuple):
    """A narrower range of specimens: one kind, with some of its settings drawn anew."""

    kind: str
    tissue: Callable[[Dice, Tissue], dict[str, float]] = lambda *_: {}
    muscles: Callable[[Dice, list[Muscle]], list[Muscle]] = lambda _, muscles: muscles


@dataclass(frozen=True)
class Specimen:
    tissue: Tissue
    """The frame, the Gaussian lens and the fibers' settings."""
    strands: Strands
    """The fibers to label."""
    shining: Strands
    layers: list[Layer]
    zoom: float
    doubts_stripes: bool
    """What the model is told: see `core.field.input_planes`."""

    @property
    def is_plain(self) -> bool:
        """As clean as a test pattern."""
        return not self.tissue.flicker

    @property
    def is_empty(self) -> bool:
        return not (self.tissue.density or self.layers)

    @property
    def is_crowded(self) -> bool:
        """Whether its myofibrils touch, and so make sheets."""
        tissue = self.tissue
        return tissue.density > 0.5 or (tissue.density > 0.33 and tissue.clearance < 1.35)


def random_specimen(
    dice: Dice, shape: Shape, z_step: float, theme: Theme | None = None, *, sparse: bool = False
) -> Specimen:
    """A `sparse` one has a few well-lit fibers."""
    stack = shape[0] > 1
    kind = str(dice.random.choice(list(_SHARES), p=[shares[stack] for shares in _SHARES.values()]))
    if sparse:
        kind = "filaments" if dice.chance(0.6) else "neurites"
    theme = theme or Theme(kind)
    kind = theme.kind
    # An analysis brings most fibers to the model's scale, but thick ones may lie among thin ones.
    zoom = dice.scale(1.2, 2 if stack else 3.2) if dice.chance(0.1 if stack else 0.17) else 1.0
    tissue = random_tissue(dice, kind, shape, zoom, z_step)
    tissue = tissue.model_copy(update=theme.tissue(dice, tissue))
    if sparse:
        few = {"density": dice.scale(0.006, 0.05), "debris": dice.maybe(0.2, 0.05, 0.5)}
        tissue = tissue.model_copy(update={**few, "photons": dice.scale(40, 4000)})
    # Only a plain sheet could be mistaken for a grating, so a ragged one stays muscle whatever the model is told.
    doubts_stripes = dice.chance(
        {"filaments": 0.06 if stack else 0.4, "layers": 0.08 * bool(tissue.flicker)}.get(kind, 0.04)
    )
    if kind == "nothing" or dice.chance({"layers": 0.8, "cell": 0.2}.get(kind, 0)):
        tissue = tissue.model_copy(update={"density": 0.0, "debris": tissue.debris * dice.chance(0.4)})
        strands = shining = _NO_STRANDS
    else:
        tissue = tissue.model_copy(update={"density": tissue.density * (0.4 if kind == "layers" else 1)})
        strands, shining = _fibers(dice, tissue, kind, zoom, doubts_stripes, sparse=sparse)
    layers: list[Layer] = []
    if kind == "cell":
        cortex = _cortex(dice, tissue, zoom)
        bundles, room = _NO_STRANDS, np.ones(shape[1:], np.float32)
        if len(strands.rows) and dice.chance(0.55):
            cortex[0] = replace(cortex[0], cover=1.0 if dice.chance(0.7) else cortex[0].cover)
            bundles, room = edge_bundles(dice, tissue, cortex[0].depth, cortex[0].brightness, zoom)
        rim: np.ndarray | float = 0.0
        if dice.chance(0.5):
            inside, rim = lamella(dice, shape[1], zoom)
            cortex[0], bundles, room = replace(cortex[0], cover=1.0), _within(bundles, inside), room * inside
        layers = [draw_layer(each, shape[1], dice, flat=not stack, room=room) for each in cortex]
        layers[0] = replace(layers[0], plain=layers[0].plain * (1 + rim))
        if len(bundles.rows) or dice.chance(0.8):
            strands, shining = _within(strands, layers[0].domain), _within(shining, layers[0].domain)
        if len(bundles.rows):
            is_frayed = not stack and dice.chance(0.5)
            strands = _together(strands, bundles)
            shining = _together(shining, frayed(bundles, dice, zoom) if is_frayed else bundles)
    if kind == "layers" or (kind == "myofibrils" and tissue.flicker and dice.chance(0.3)):
        # A plain sheet with coarse stripes could not be told from ruled lines, and an analysis would shrink it first.
        period = tissue.striation_period or (zoom if tissue.flicker else 1) * (
            dice.scale(6.6, 12.5) if dice.chance(0.82) else dice.scale(4.3, 6.6)
        )
        muscles = theme.muscles(dice, _muscles(dice, period, (shape[0] - 1) * z_step, plain=not tissue.flicker))
        if kind == "myofibrils":
            muscles = [replace(muscles[0], angle=tissue.mean_angle, brightness=dice.scale(0.15, 0.6))]
        elif len(strands.rows):
            muscles = [replace(muscles[0], cover=dice.between(0.2, 0.7))]
        room, side_by_side = np.ones(shape[1:], np.float32), dice.chance(0.3 if stack else 0.6)
        if len(muscles) > 1 and not stack and dice.chance(0.22):
            muscles, side_by_side = _abutting(dice, muscles), True
        for muscle in reversed(muscles):
            layers.insert(0, draw_layer(muscle, shape[1], dice, flat=not stack, room=room))
            room = room - layers[0].domain * side_by_side
        blur = max(0.45, period * dice.scale(0.045, 0.16))
        tissue = tissue.model_copy(update={"psf_sigma": tissue.psf_sigma if kind == "myofibrils" else blur})
    return Specimen(tissue, strands, shining, layers, zoom, doubts_stripes)


def _fibers(
    dice: Dice, tissue: Tissue, kind: str, zoom: float, doubts_stripes: bool, *, sparse: bool
) -> tuple[Strands, Strands]:
    """The fibers to label, and what shines."""
    is_plain, is_stack = not tissue.flicker, tissue.shape[0] > 1
    if kind == "filaments" and dice.chance(0.75 if doubts_stripes else 0.25 if is_plain and not is_stack else 0.04):
        strands = ruled(dice, tissue, even=doubts_stripes)
    elif not (is_plain or sparse) and dice.chance({"cell": 0.4, "filaments": 0.06 if is_stack else 0.2}.get(kind, 0)):
        strands = combed(dice, tissue)
    elif not is_stack and dice.chance({"vessels": 0.7, "matrix": 0.3, "neurites": 0.2}.get(kind, 0)):
        strands = projected(tissue, dice)
    else:
        strands = grow(tissue)
    if (
        kind not in ("myofibrils", "cell")
        and zoom == 1
        and dice.chance(0.1 if is_stack else 0.4 if kind == "vessels" else 0.2)
    ):
        thick = dice.scale(7, 16 if is_stack else 24)
        settings = {"fiber_width": thick, "fiber_length": 20 * thick, "bend_length": 30 * thick, "branching": 0.0}
        settings["density"] = min(3 * tissue.density, 0.14)
        others = grow(tissue.model_copy(update={**settings, "seed": tissue.seed + 2}))
        others.rows[:, BRIGHTNESS] *= dice.scale(0.3, 1.5)
        strands = _together(strands, others)
    if kind == "neurites" and is_stack and dice.chance(0.4):
        trunk = {"fiber_width": dice.scale(5, 12), "fiber_length": 300.0, "bend_length": 200.0, "branching": 0.0}
        trunks = grow(tissue.model_copy(update={**trunk, "seed": tissue.seed + 3, "density": 0.02, "tilt": 15.0}))
        trunks.rows[:, BRIGHTNESS] *= dice.scale(1, 4)
        strands = _together(strands, trunks)
    if is_plain or not len(strands.rows):
        return strands, strands
    if zoom < 1.5 and dice.chance({"neurites": 0.1, "matrix": 0.75, "cell": 0.8}.get(kind, 0.3)):
        strands = tapered(strands, dice)
    if kind == "myofibrils":
        return strands, strands
    if dice.chance({"matrix": 0.6, "neurites": 0.3}.get(kind, 0.1)):
        strands = kinked(strands, dice, zoom)
    if dice.chance({"neurites": 0.6, "vessels": 0.3}.get(kind, 0.08)):
        strands = beaded(strands, dice)
    if kind == "vessels" and dice.chance(0.5):
        return strands, hollowed(strands, dice)
    if kind in ("filaments", "cell") and dice.chance(0.12):
        return strands, _with_z_bodies(strands, tissue, dice)
    is_bundle = dice.chance({"neurites": 0, "matrix": 0.4}.get(kind, 0.15)) and not is_stack
    return strands, frayed(strands, dice, zoom) if is_bundle else strands


def _cortex(dice: Dice, tissue: Tissue, zoom: float) -> list[Muscle]:
    """A cell full of actin: as streaky and grainy as muscle, but with no stripes."""
    streaks = Muscle(
        period=MODEL_PERIOD * zoom,
        angle=tissue.mean_angle + dice.random.normal(0, 10),
        layout="sheet" if dice.chance(0.7) else "ring" if dice.chance(0.5) else "fan",
        wave=dice.scale(0.02, 0.17),
        depth=dice.between(0.2, 0.8) * (tissue.shape[0] - 1) * tissue.z_step,
        thickness=dice.scale(0.7, 5),
        cover=dice.between(0.15, 1.2),
        patch=dice.scale(5, 20),
        edge=dice.scale(0.1, 1.2),
        lane=dice.scale(0.2, 1.3),
        gap=dice.maybe(0.3, 0.02, 0.08),
        striated=0.0,
        beading=dice.between(0.1, 0.8),
        bead=dice.scale(0.12, 0.5),
        brightness=dice.scale(0.5, 4),
        # Stronger streaks would be fibers without a label, and teach the model to leave out close stress fibers.
        brightness_spread=dice.between(0.02, 0.14),
    )
    other = {"angle": dice.between(0, 180), "cover": dice.between(0.1, 0.5), "brightness": streaks.brightness / 2}
    return [streaks, replace(streaks, **other)][: 1 + dice.chance(0.25)]  # type: ignore[arg-type]


def _within(strands: Strands, domain: np.ndarray) -> Strands:
    rows = strands.rows.copy()
    rows[:, BRIGHTNESS] *= domain[tuple(rows[:, [Y, X]].astype(int).clip(0, len(domain) - 1).T)]
    return Strands(rows, strands.offsets)


def _together(first: Strands, second: Strands) -> Strands:
    return Strands(
        np.concatenate([first.rows, second.rows]), offsets_from_counts(np.append(first.counts, second.counts))
    )


def _with_z_bodies(strands: Strands, tissue: Tissue, dice: Dice) -> Strands:
    """Half-formed myofibrils: dots at uneven distances, which are no sarcomeres yet."""
    rows = strands.rows.copy()
    steps = dice.random.gamma(0.6, 1 / 0.6, len(rows)) * max(2.0, tissue.fiber_width / 2) / dice.scale(3.5, 7)
    rows[:, PHASE] = np.cumsum(steps)
    return Strands(rows, strands.offsets)


def _abutting(dice: Dice, muscles: list[Muscle]) -> list[Muscle]:
    """The cells of a monolayer, which fill the frame. The direction changes abruptly at their borders."""
    shared, spread = replace(muscles[0], layout="sheet", edge=dice.scale(0.05, 0.4)), dice.between(15, 55)
    return [
        replace(
            shared,
            angle=dice.random.normal(shared.angle, spread),
            brightness=dice.scale(0.6, 1.4),
            cover=dice.between(0.25, 0.5) if index else 1.0,
            patch=dice.scale(6, 16),
        )
        for index in range(len(muscles) + 1)
    ]


def _muscles(dice: Dice, period: float, extent: float, *, plain: bool) -> list[Muscle]:
    """The layers of one specimen, which share their stain."""
    stains: tuple[Stain, ...] = ("z-lines", "doublets", "bands", "sine")
    stain = stains[dice.random.choice(4, p=(0.54, 0.08, 0.26, 0.12))]
    is_lines = stain in ("z-lines", "doublets")
    disorder = 0.0 if plain else dice.between(0.05, 1.0) if is_lines else dice.between(0.03, 0.6)
    shared = Muscle(
        stain=stain,
        line=dice.scale(0.04, 0.14) if stain == "z-lines" else dice.scale(0.04, 0.07 if is_lines else 0.2),
        floor=dice.between(0, 0.15) if dice.chance(0.7 if is_lines else 0.2) else dice.between(0.15, 0.8),
        second=dice.between(0, 1) if stain == "doublets" else dice.maybe(0.15 if is_lines else 0.4, 0.1, 0.55),
        struts=0.0 if plain else dice.maybe(0.25 if is_lines else 0.1, 0.05, 0.5),
        disorder=disorder,
        beading=disorder * dice.between(0.1, 0.9 if is_lines else 0.4),
        bead=dice.scale(0.1, 0.45),
        brightness_spread=0.0 if plain else dice.between(0.05, 0.5),
    )
    angle, spread, tilt = dice.between(0, 180), dice.scale(5, 90), dice.between(0, 42) * dice.chance(0.65)
    # Test patterns are drawn square, whether of sheets or of ruled lines.
    is_block = plain and dice.chance(0.5)
    angle, spread = (angle * dice.chance(0.6), 0.0) if is_block else (angle, spread)
    count = dice.random.choice([1, 2, 3, 4], p=(0.6, 0.3, 0.1, 0) if plain else (0.3, 0.32, 0.23, 0.15))
    muscles = []
    for index in range(count):
        is_wide = dice.chance(0.5 if plain else 0.35 if extent else 0.2)
        lane = dice.scale(2.2, 12) if is_wide else dice.scale(0.35, 2.2)
        register = 0.0 if plain and dice.chance(0.6) else dice.scale(0.015, 0.5)
        thickness = dice.scale(0.4, 1.3) if dice.chance(0.55) else dice.scale(1.3, 7)
        muscles.append(
            replace(
                shared,
                period=period * dice.scale(0.93, 1.07),
                angle=angle + spread * dice.random.standard_normal(),
                tilt=(tilt + dice.between(-4, 4)) * (extent > 0),
                layout="sheet" if dice.chance(0.65) else "ring" if dice.chance(0.55) else "fan",
                radius=dice.scale(12, 50) * MODEL_PERIOD / period,
                wave=dice.maybe(0.4 if plain else 0.95, 0.02, 0.17),
                wavelength=dice.scale(4.5, 16),
                skew=dice.random.normal(0, 9) * (register > 0.04 and not is_wide),
                depth=dice.between(0.1, 0.9) * extent,
                thickness=thickness,
                cover=1.0 if dice.chance(0.12 if index else 0.35) else dice.between(0.15, 0.85),
                patch=dice.scale(4, 18),
                edge=dice.scale(0.15, 4),
                lane=lane,
                gap=dice.maybe(0.7, 0.04, 0.5) * min(lane, 1.5),
                filled=1.0 if dice.chance(0.55) else dice.between(0.2, 0.9),
                striated=1.0 if dice.chance(0.88) else dice.between(0.55, 0.9),
                register=register,
                brightness=dice.scale(0.17 if extent else 0.45, 1.4) if index else 1.0,
            )
        )
    if is_block:
        return [replace(muscles[0], is_block=True, cover=0.5, **(_IN_REGISTER if dice.chance(0.7) else {}))]
    return muscles
