"""The kinds of example that a trained model is corrected on, and those on which it is held to its former answers."""

from dataclasses import replace
from typing import NamedTuple

from fiberstudio.core.field import COS, FIELD_CHANNELS
from fiberstudio.simulate.camera import Flaw, deconvolved, overlaid, worsened
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.simulate.specimen import Theme
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.simulate.variety import Dice

EVERYTHING, DIRECTION, NOTHING = slice(None), slice(COS - FIELD_CHANNELS, None), slice(0)
"""Channels of a model's answer, which ends with those of the field."""


class Lesson(NamedTuple):
    share: float
    """Of the specimens."""
    stack: bool
    theme: Theme | None = None
    labelled: slice = NOTHING
    """The channels that are learned from the labels. The others are learned from the former model."""
    flaw: Flaw | None = None
    sees_through: bool = False
    """Whether the former model answers for the image without the flaw."""
    loses_nothing: bool = False
    """Whether muscle and fibers count that the former model finds in only one of the two images."""


def _dense(dice: Dice, tissue: Tissue) -> dict[str, float]:
    """Many fibers that still stand apart, and cross."""
    period = tissue.striation_period
    level = {"tilt": dice.scale(1.5, 10), "mean_elevation": 0.0} if tissue.shape[0] > 1 else {}
    return level | {
        "density": dice.between(0.2, 0.48),
        "spread": dice.scale(12, 60),
        "clearance": dice.between(1.4, 2.1),
        "fiber_width": period * dice.between(0.4, 0.85) if period else dice.scale(2.2, 5.5),
        "photons": dice.scale(20, 400),
        "brightness_spread": dice.between(0.1, 0.5),
    }


def _arbor(dice: Dice, _: Tissue) -> dict[str, float]:
    return {"density": dice.scale(0.02, 0.25), "photons": dice.scale(20, 1000), "branching": dice.between(0.35, 0.7)}


def _thin(dice: Dice, muscles: list[Muscle]) -> list[Muscle]:
    tilt = dice.between(15, 38) * dice.chance(0.55)
    return [replace(muscles[0], thickness=dice.scale(0.45, 1.4), tilt=tilt, cover=max(muscles[0].cover, 0.5))]


def _thick(dice: Dice, muscles: list[Muscle]) -> list[Muscle]:
    return [replace(muscle, thickness=dice.scale(1.8, 7)) for muscle in muscles]


def _cut_across(dice: Dice, muscles: list[Muscle]) -> list[Muscle]:
    """Sheets whose rims say nothing of their direction."""
    turning = replace(muscles[0], layout="fan" if dice.chance(0.6) else "sheet", cover=dice.between(0.4, 0.85))
    return [turning, *muscles[1:]]


CORRECTED = (
    Lesson(0.13, False, Theme("myofibrils", tissue=_dense), EVERYTHING),
    Lesson(0.05, True, Theme("myofibrils", tissue=_dense), EVERYTHING),
    Lesson(0.03, True, Theme("filaments", tissue=_dense), EVERYTHING),
    Lesson(0.07, True, Theme("layers", muscles=_thin), EVERYTHING),
    Lesson(0.17, False, Theme("layers", muscles=_cut_across), DIRECTION),
    Lesson(0.05, False, Theme("nothing"), EVERYTHING, deconvolved),
    Lesson(0.22, False, flaw=deconvolved, sees_through=True),
    Lesson(0.12, False, Theme("layers"), flaw=deconvolved, sees_through=True),
    Lesson(0.03, True, flaw=deconvolved, sees_through=True),
    Lesson(0.13, False, Theme("layers"), flaw=worsened, sees_through=True, loses_nothing=True),
)
HELD = (
    Lesson(0.42, False),
    Lesson(0.3, False, flaw=overlaid),
    Lesson(0.1, False, Theme("matrix")),
    Lesson(0.04, True),
    Lesson(0.04, True, Theme("layers", muscles=_thick)),
    Lesson(0.06, True, Theme("neurites", tissue=_arbor)),
    Lesson(0.04, True, Theme("neurites", tissue=_arbor), flaw=overlaid),
)
