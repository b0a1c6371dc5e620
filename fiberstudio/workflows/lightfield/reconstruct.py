"""From a light-field capture to a focal stack, a mask and its objects."""

import time
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from fiberstudio import __version__
from fiberstudio.core.errors import InputError
from fiberstudio.core.model_file import read_card
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import Identity
from fiberstudio.core.volume import Spacing
from fiberstudio.io.identity import identify
from fiberstudio.lightfield.calibration import Calibration
from fiberstudio.lightfield.capture import Capture, Lenslets, light_field
from fiberstudio.lightfield.densify import densify
from fiberstudio.lightfield.evidence import deconvolved, gather_evidence, to_bytes
from fiberstudio.lightfield.examples import PLANE_AXIS
from fiberstudio.lightfield.levels import focal_levels, measure_levels
from fiberstudio.lightfield.objects import Objects, find_objects
from fiberstudio.lightfield.refocus import focal_stack, streamed_focal_stack
from fiberstudio.lightfield.settings import MAX_VOXELS, LightFieldSettings, parse_disparities
from fiberstudio.lightfield.survey import is_blank, propose_binning, propose_disparities
from fiberstudio.lightfield.views import LightField
from fiberstudio.lightfield.working_grid import WorkingGrid
from fiberstudio.workflows.lightfield.captures import find_lenslets
from fiberstudio.workflows.lightfield.networks import find_network, merge_three, predict_three, predict_volume


class LightFieldRun(BaseModel):
    """The content of a light field's run.json."""

    format_version: Literal[1] = 1
    version: str = __version__
    settings: LightFieldSettings
    """With what was proposed or assumed filled in."""
    calibration: Calibration | None = None
    input: Identity | None = None
    model_hashes: dict[str, str] = {}
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reconstruction:
    """Volumes are (plane, y, x), as seen from the middle of the array."""

    name: str
    field: LightField | None
    """None for a ready focal stack, whose `disparities` may be unknown too."""
    disparities: np.ndarray | None
    spacing: Spacing
    focal_stack: np.ndarray
    probability: np.ndarray
    """Bytes, like `networks`: the answers of F, H and V where they ran."""
    networks: dict[str, np.ndarray]
    mask: np.ndarray
    objects: Objects
    run: LightFieldRun

    def focal_bytes(self) -> np.ndarray:
        """The focal stack as F, H and V see it."""
        return _focal_bytes(self.focal_stack, self.field, self.run.settings)

    def deconvolved(self, *, progress: Progress = SILENT) -> np.ndarray:
        """Richardson-Lucy over the views, in the camera's units above the background."""
        if self.field is None or self.disparities is None:
            raise InputError(f"{self.name}: deconvolution needs the views, not a focal stack.")
        field = _bright_objects(self.field, self.run.settings)
        levels = measure_levels(field)
        return deconvolved(field, self.disparities, levels, progress=progress) * np.float32(levels.bright)


def _bright_objects(field: LightField, settings: LightFieldSettings) -> LightField:
    return replace(field, views=-field.views) if settings.dark_objects else field


def proposed_range(field: LightField, settings: LightFieldSettings) -> str:
    return propose_disparities(_bright_objects(field, settings))


def _networks_of(settings: LightFieldSettings) -> list[str]:
    return ["volume"] if settings.route == "volume" else [*PLANE_AXIS, *["merge"] * (settings.merge == "learned")]


def _with_route(settings: LightFieldSettings) -> LightFieldSettings:
    """A ready focal stack has no views, and naming a merge asks for the three networks."""
    route = "planes" if settings.route == "volume" and (settings.focal_stack or settings.merge) else settings.route
    merge = settings.merge or (None if route == "volume" else "vote")
    return settings.model_copy(update={"route": route, "merge": merge})


def _spacing(capture: Capture, settings: LightFieldSettings, lenslets: Lenslets | None) -> Spacing:
    """A frame's own pixel size is most often the camera's, so only a ready focal stack is trusted for it."""
    scales = settings.scales() or (lenslets.calibration.optics.scales() if lenslets else None)
    known = capture.spacing if settings.focal_stack else Spacing()
    if scales:
        step = float(settings.disparity.rpartition(":")[2]) if settings.disparity else 0
        known = Spacing(scales[1] * step or known.z, scales[0], scales[0])
    return Spacing(settings.z_step or known.z, settings.pixel_size or known.y, settings.pixel_size or known.x)


def _by_volume_network(
    field: LightField, disparities: np.ndarray, settings: LightFieldSettings, progress: Progress
) -> np.ndarray:
    grid = WorkingGrid.covering(disparities, field.baseline, settings.binning or 1)
    _check_size(len(grid.disparities) / grid.binning**2, field)
    evidence = gather_evidence(field.binned(grid.binning), grid.disparities, progress=progress.part(0, 0.55))
    path = find_network(settings.model, "volume")
    probability = predict_volume(path, evidence, settings.device, progress=progress.part(0.55, 1))
    return grid.to_planes(probability, disparities, field.shape)


def _focal_bytes(stack: np.ndarray, field: LightField | None, settings: LightFieldSettings) -> np.ndarray:
    stack = -stack if settings.dark_objects else stack
    levels = measure_levels(_bright_objects(field, settings)) if field else focal_levels(stack)
    return np.stack([to_bytes((plane - levels.background) / levels.bright) for plane in stack])


def _by_three_networks(
    stack: np.ndarray, field: LightField | None, settings: LightFieldSettings, progress: Progress
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    focal = _focal_bytes(stack, field, settings)
    three = predict_three(settings.model, focal, settings.device, progress=progress.part(0, 0.6))
    rule = settings.merge or "vote"
    return merge_three(settings.model, focal, three, rule, settings.device, progress=progress.part(0.6, 1)), three


def _check_size(planes: float, field: LightField) -> None:
    if planes * field.shape[0] * field.shape[1] > MAX_VOXELS:
        raise InputError(f"The volume would have over {MAX_VOXELS:,} voxels. Choose a narrower range of disparities.")


def _refocus(field: LightField, disparities: np.ndarray, route: str, progress: Progress) -> np.ndarray:
    _check_size(len(disparities), field)
    progress.update(0, "Refocusing")
    if route != "paper":
        return focal_stack(field, disparities, progress=progress)
    dense = densify(field, disparities[0], disparities[-1], progress=progress.part(0, 0.4))
    return streamed_focal_stack(dense.stream(progress.part(0.4, 1)), field.shape, disparities, progress=progress)


def _with_estimates(field: LightField, settings: LightFieldSettings, progress: Progress) -> LightFieldSettings:
    if settings.disparity is None:
        progress.update(0, "Finding the range of depths")
        settings = settings.model_copy(update={"disparity": proposed_range(field, settings)})
        progress.note(f"Disparity {settings.disparity} was chosen from the views.")
    if settings.binning is None and settings.route == "volume":
        settings = settings.model_copy(update={"binning": propose_binning(_bright_objects(field, settings))})
        if settings.binning != 1:
            progress.note(f"The objects are wide, so the network sees them binned by {settings.binning}.")
    return settings


def _ready_stack(capture: Capture, settings: LightFieldSettings) -> tuple[np.ndarray, np.ndarray | None]:
    count = len(capture.planes)
    disparities = parse_disparities(settings.disparity) if settings.disparity else None
    if count < 2 or (disparities is not None and len(disparities) != count):
        raise InputError(f"{capture.label}: its {count} plane(s) are not a focal stack of that range. Check both.")
    finite = np.isfinite(capture.planes)
    return np.where(finite, capture.planes, capture.planes.min(where=finite, initial=0)), disparities


def reconstruct(
    capture: Capture, settings: LightFieldSettings, lenslets: Lenslets | None = None, *, progress: Progress = SILENT
) -> Reconstruction:
    started, notes, tell = time.monotonic(), [], progress.note

    def note(text: str) -> None:
        notes.append(text)
        tell(text)

    progress = replace(progress, on_note=note)
    settings = _with_route(settings)
    settings.scales()
    hashes = {name: read_card(find_network(settings.model, name)).sha256 for name in _networks_of(settings)}
    identity = identify(capture.path) if capture.path else None
    refocused = 0.85 if settings.route == "paper" else 0.1
    networks: dict[str, np.ndarray] = {}
    if settings.focal_stack:
        field, (stack, disparities) = None, _ready_stack(capture, settings)
    else:
        if len(capture.planes) == 1 and not (lenslets or settings.grid):
            lenslets = replace(find_lenslets(capture.planes[0], capture.label, progress=progress), white=None)
        field = light_field(capture, settings, lenslets, progress=progress.part(0, 0))
        settings = _with_estimates(field, settings, progress)
        disparities = parse_disparities(settings.disparity or "")
        stack = _refocus(field, disparities, settings.route, progress.part(0, refocused))
    if field and disparities is not None and settings.route == "volume":
        probability = _by_volume_network(_bright_objects(field, settings), disparities, settings, progress.part(0.1, 1))
    else:
        probability, networks = _by_three_networks(stack, field, settings, progress.part(refocused, 1))
    progress.update(1, "Measuring objects")
    if field and is_blank(field):
        progress.note(f"{capture.name}: nothing stands out of the noise, so the mask is empty.")
        probability[:] = 0
    inside = field.seen.mean(axis=0) > 0.5 if field else np.ones(stack.shape[1:], bool)
    mask, objects = find_objects((probability > settings.threshold * 255) & inside, settings.min_voxels, inside)
    run = LightFieldRun(
        settings=settings,
        calibration=lenslets.calibration if lenslets else None,
        input=identity,
        model_hashes=hashes,
        seconds=round(time.monotonic() - started, 2),
        notes=tuple(notes),
    )
    spacing = _spacing(capture, settings, lenslets)
    return Reconstruction(capture.name, field, disparities, spacing, stack, probability, networks, mask, objects, run)
