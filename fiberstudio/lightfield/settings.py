"""Every setting of a light-field segmentation. The command's options and the window's form follow from it."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Device, Length, Position
from fiberstudio.core.settings import Stage, in_any_case, setting
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.views import grid_positions

Merge = Literal["learned", "vote", "mean"]

MAX_PLANES = 2001
MAX_VOXELS = 500_000_000


def parse_disparities(text: str) -> np.ndarray:
    """`MIN:MAX:STEP` as the disparity of each plane, MAX included."""
    try:
        low, high, step = (float(part) for part in text.replace("\N{MINUS SIGN}", "-").split(":"))
    except ValueError:
        raise SettingError(f"'{text}' is not a range of disparities. Write MIN:MAX:STEP, such as -8:8:0.25.") from None
    if not (-1e4 <= low <= high <= 1e4 and 1e-4 <= step <= 1e4):
        raise SettingError(f"Disparity {text}: MIN must not exceed MAX, STEP must be positive, and all within 10,000.")
    count = math.floor((high - low) / step + 1e-3) + 1
    if count > MAX_PLANES:
        raise SettingError(f"Disparity {text} gives {count:,} planes; the limit is {MAX_PLANES}. Choose a larger step.")
    return low + step * np.arange(count)


def disparity_step(text: str) -> float:
    return float(text.rpartition(":")[2])


def _own(default: object, group: str, title: str, description: str, affects: Stage = "tracing") -> Any:
    """A setting that describes one capture."""
    return setting(default, group, title, description, affects=affects, scope="volume")


def _shared(default: object, title: str, description: str, affects: Stage = "tracing", **limits: Any) -> Any:
    return setting(default, "Segmentation", title, description, affects=affects, **limits)


class LightFieldSettings(Optics):
    """`None` means: from the calibration, or estimated from the capture.

    As in a `Recipe`, each names the first stage that it affects. "tracing" is the networks' work.
    """

    grid: str | None = _own(
        None,
        "Capture",
        "Grid",
        "The input is a stack or folder of views in row order: 5x5, hex7 and so on. Default: from their number.",
    )
    focal_stack: bool = _own(False, "Capture", "Already a focal stack", "The input is a focal stack, not views.")
    shade: Literal["auto", "bright", "dark"] = _own(
        "auto", "Capture", "Objects", "Whether the objects are brighter or darker than their background."
    )
    channel: Position | None = _own(
        None, "Capture", "Channel", "The channel to use, counted from 1. Default: the one with the most contrast."
    )
    time: Position = _own(1, "Capture", "Time point", "The time point to use, counted from 1.")

    disparity: str | None = _own(
        None,
        "Depth",
        "Disparity",
        "The planes as MIN:MAX:STEP, in pixels of shift between neighbouring views. Default: proposed from the views.",
    )
    z_step: Length | None = _own(
        None,
        "Depth",
        "Plane step (µm)",
        "Distance in micrometres between the planes of a given disparity or a ready focal stack.",
        "measures",
    )

    route: Literal["volume", "planes", "paper"] = _shared(
        "volume",
        "Route",
        "volume is the most accurate; planes runs the U-Nets F, H and V on the focal stack; paper adds dense views.",
    )
    merge: Merge | None = _shared(None, "Merge", "How F, H and V are merged. Default: vote.")
    threshold: Annotated[float, Field(ge=0.05, le=0.95)] | None = _shared(
        None,
        "Threshold",
        "How sure the model must be. Higher gives smaller objects. Default: 0.35 to 0.45, by route and views.",
        "measures",
    )
    min_voxels: Position = _shared(4, "Smallest object", "Objects of fewer voxels are left out.", "measures")
    split: bool = _shared(True, "Split touching cells", "Round objects that touch are counted apart.", "measures")
    binning: Annotated[int, Field(ge=1, le=16)] | None = _shared(
        None, "Binning", "Pixels averaged for the networks. Default: more than 1 for very wide objects."
    )
    model: str = _shared("lightfield", "Model", "The light-field model, by name or as a file.")
    device: Device = _shared("auto", "Device", "Where the model runs.", "nothing")

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, given: Any) -> Any:
        """0.1.0 stored `dark_objects`, and never split an object."""
        if isinstance(given, dict) and "dark_objects" in given:
            given = {"split": False, **given, "shade": "dark" if given["dark_objects"] else "bright"}
            del given["dark_objects"]
        return given

    @model_validator(mode="after")
    def _planes_are_known(self) -> Self:
        if self.z_step and not (self.disparity or self.focal_stack):
            raise ValueError(
                "a z step needs an explicit disparity, since the proposed step differs from capture to capture. "
                "Give the depth scale instead: micrometres for one pixel of disparity"
            )
        return self

    _any_case = in_any_case("route", "merge", "shade", "device")

    @field_validator("grid", "disparity")
    @classmethod
    def _readable(cls, value: str | None, info: ValidationInfo) -> str | None:
        try:
            if value is not None:
                (grid_positions if info.field_name == "grid" else parse_disparities)(value)
        except SettingError as error:
            raise ValueError(str(error)) from None
        return value

    @property
    def step(self) -> float:
        """From plane to plane. A ready focal stack without disparities counts in planes."""
        return disparity_step(self.disparity) if self.disparity else 1.0

    def planes(self, count: int) -> np.ndarray:
        """The disparities of a focal stack of `count` planes, or their numbers where those are unknown."""
        return parse_disparities(self.disparity) if self.disparity else np.arange(count, dtype=float)

    def with_route(self) -> Self:
        """A ready focal stack has no views, and naming a merge asks for the three networks."""
        route = "planes" if self.route == "volume" and (self.focal_stack or self.merge) else self.route
        return self.model_copy(update={"route": route, "merge": self.merge or (None if route == "volume" else "vote")})


SEGMENTING = LightFieldSettings.names_with(affects="tracing")
MEASURING = LightFieldSettings.names_with(affects="measures")
OF_ONE_CAPTURE = LightFieldSettings.names_with(scope="volume")
