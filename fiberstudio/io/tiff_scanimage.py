"""ScanImage's TIFFs, versions 3 to 2023. Their pages run over volumes, slices, frames and, fastest, channels."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile, matlabstr2py

from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, TIME, Axes, Z
from fiberstudio.io.limits import MAX_PAGES, check_count
from fiberstudio.io.tiff_pages import Page, alike_pages, page_of
from fiberstudio.io.tiff_stack import Description, Stack
from fiberstudio.io.units import micrometres, seconds

_SETTING = re.compile(r"^(?:state|(?:scanimage\.)?SI\d?)\.([\w.]+) ?= ?(.*)$", re.MULTILINE)


class _Settings:
    """Each version has its own names. The first of several that the file holds is used."""

    def __init__(self, text: str) -> None:
        self._texts = dict(_SETTING.findall(text.replace("\r", "\n")))

    def value(self, *names: str) -> Any:
        values = (matlabstr2py(self._texts[name]) for name in names if self._texts.get(name, "").strip())
        return next((value for value in values if value != []), None)

    def count(self, *names: str) -> int:
        """0 if it is missing, or endless."""
        value = self.value(*names)
        return int(value) if isinstance(value, int | float) and np.isfinite(value) else 0


def _channels(settings: _Settings) -> list[str | None]:
    saved = settings.value("hChannels.channelSave", "channelsSave")
    if saved is None:
        return [None] * max(settings.count("acq.numberOfChannelsSave"), 1)
    names = dict(enumerate(np.ravel(settings.value("hChannels.channelName") or []).tolist(), 1))
    return [names.get(number, f"Channel {number}") for number in np.ravel(saved).tolist()]


def _spacing(settings: _Settings, height: int, width: int, slices: int) -> Spacing:
    steps = "hStackManager.actualStackZStepSize", "hStackManager.stackZStepSize", "stackZStepSize", "acq.zStepSize"
    step = settings.value(*steps) if slices > 1 else None
    z = micrometres(step, "um") if isinstance(step, int | float) else None
    corners = np.array(settings.value("hRoiManager.imagingFovUm") or 0, float)
    if corners.shape != (4, 2) or settings.value("hRoiManager.mroiEnable"):
        return Spacing(z)
    across, down = np.linalg.norm(np.diff(corners[:3], axis=0), axis=1)
    return Spacing(z, micrometres(down / height, "um"), micrometres(across / width, "um"))


def scanimage_stack(tiff: TiffFile, path: Path) -> Stack:
    first = tiff.pages.first
    settings = _Settings(f"{first.software}\n{first.description}")
    channels = _channels(settings)
    recorded = len(tiff.pages) // len(channels)

    slices = settings.count(
        "hStackManager.actualNumSlices", "hStackManager.numSlices", "stackNumSlices", "acq.numberOfZSlices"
    )
    slices = 1 if settings.value("hStackManager.enable") is False else max(slices, 1)
    frames = settings.count("hStackManager.framesPerSlice", "acqNumFrames", "acq.numberOfFrames")
    averaged = settings.count(
        "hScan2D.logAverageFactor", "logAverageFactor", "acqNumAveragedFrames", "acq.numAvgFramesSave"
    )
    averaged = max(averaged or (frames if settings.count("acq.averaging") else 1), 1)
    is_fast = slices > 1 and bool(settings.value("hFastZ.enable", "fastZEnable"))
    is_fast &= settings.value("hStackManager.stackMode") != "slow"
    if is_fast and settings.value("hStackManager.stackMode") is None:
        frames = 1  # Before 2019, a fast stack ignores this setting.
    frames = max(frames // averaged, 1) if slices > 1 else 1
    note = ""
    if recorded < slices * frames:
        note = f"The acquisition stopped early: it holds {recorded} of its {slices * frames} frames."
        slices, frames = max(recorded // frames, 1), max(min(frames, recorded), 1)

    # While a fast stack's focus flies back, frames are saved that belong to no slice.
    period = slices * frames
    if is_fast:
        discarded = settings.value("hFastZ.discardFlybackFrames", "fastZDiscardFlybackFrames")
        period += settings.count("hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames") if discarded else 0
        period = max(period, settings.count("hStackManager.numFramesPerVolumeWithFlyback") // averaged)
    volumes = 1 if note else -(-recorded // period)

    def pages() -> list[list[Page | None]]:
        stored = list(map(page_of, alike_pages(tiff, range(len(tiff.pages)))))
        numbers = np.arange(volumes * period * len(channels)).reshape(volumes, period, -1)[:, : slices * frames]
        return [[stored[number] if number < len(stored) else None for number in numbers.flat]]

    rate = settings.value("hRoiManager.scanFrameRate", "scanFrameRate", "acq.frameRate")
    frames_apart = averaged * (period if frames == 1 else 1)
    is_timed = isinstance(rate, int | float) and rate > 0 and (slices == 1 or (is_fast and frames == 1))
    description = Description(
        _spacing(settings, first.imagelength, first.imagewidth, slices),
        channels,
        frame_interval=seconds(frames_apart / rate, "s") if is_timed else None,
    )
    check_count(path, volumes * period * len(channels), MAX_PAGES, "planes")
    axes = Axes(path, [TIME, Z, TIME, CHANNEL], [volumes, slices, frames, len(channels)])
    return Stack(axes, pages, description, note=note)
