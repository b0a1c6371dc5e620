"""Every setting of a light-field segmentation. The command's options and the window's form follow from it."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, ValidationInfo, field_validator

from fiberstudio.core.errors import SettingError, describe
from fiberstudio.core.recipe import Device, Length, Position, setting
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


class LightFieldSettings(Optics):
    """`None` means: from the calibration, or estimated from the capture."""

    grid: str | None = setting(
        None,
        "Capture",
        "Grid",
        "The input is a stack or folder of views in row order: 5x5, hex7 and so on. Default: from their number.",
    )
    focal_stack: bool = setting(False, "Capture", "Already a focal stack", "The input is a focal stack, not views.")
    dark_objects: bool = setting(False, "Capture", "Dark objects", "The objects are darker than their background.")
    channel: Position | None = setting(
        None, "Capture", "Channel", "The channel to use, counted from 1. Default: the one with the most contrast."
    )
    time: Position = setting(1, "Capture", "Time point", "The time point to use, counted from 1.")

    disparity: str | None = setting(
        None,
        "Depth",
        "Disparity",
        "The planes as MIN:MAX:STEP, in pixels of shift between neighbouring views. Default: proposed from the views.",
    )
    pixel_size: Length | None = setting(
        None, "Depth", "Pixel size (µm)", "Width of a pixel in the sample, in micrometres. Default: from the optics."
    )
    z_step: Length | None = setting(
        None, "Depth", "Plane step (µm)", "Distance between planes in micrometres. Default: from the optics."
    )

    route: Literal["volume", "planes", "paper"] = setting(
        "volume",
        "Segmentation",
        "Route",
        "volume is the most accurate; planes runs the U-Nets F, H and V on the focal stack; paper adds dense views.",
    )
    merge: Merge | None = setting(None, "Segmentation", "Merge", "How F, H and V are merged. Default: vote.")
    threshold: float = setting(
        0.35, "Segmentation", "Threshold", "How sure the model must be. Higher gives smaller objects.", ge=0.05, le=0.95
    )
    min_voxels: Position = setting(4, "Segmentation", "Smallest object", "Objects of fewer voxels are left out.")
    binning: Annotated[int, Field(ge=1, le=16)] | None = setting(
        None, "Segmentation", "Binning", "Pixels averaged for the networks. Default: more than 1 for very wide objects."
    )
    model: str = setting("lightfield", "Segmentation", "Model", "The light-field model, by name or as a file.")
    device: Device = setting("auto", "Segmentation", "Device", "Where the model runs.")

    @field_validator("route", "merge", "device", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("grid", "disparity")
    @classmethod
    def _readable(cls, value: str | None, info: ValidationInfo) -> str | None:
        try:
            if value is not None:
                (grid_positions if info.field_name == "grid" else parse_disparities)(value)
        except SettingError as error:
            raise ValueError(str(error)) from None
        return value

    def changed(self, **settings: object) -> Self:
        """A validated copy with these settings."""
        try:
            return self.model_validate({**self.model_dump(), **settings})
        except ValidationError as error:
            raise SettingError(describe(error)) from None
