"""From a light-field capture to a focal stack, a mask and its objects."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from fiberstudio.core.memory import keep_freed_memory
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import UNKNOWN_SPACING
from fiberstudio.io.identity import identify
from fiberstudio.lightfield.capture import Capture, Lenslets, light_field, planes_as_field, ready_stack
from fiberstudio.lightfield.evidence import gather_evidence
from fiberstudio.lightfield.planes import focal_bytes
from fiberstudio.lightfield.record import LightFieldRun
from fiberstudio.lightfield.refocus import refocused
from fiberstudio.lightfield.resizing import resize_round_objects
from fiberstudio.lightfield.result import Prediction, Reconstruction, WorkingVolume, find_objects
from fiberstudio.lightfield.settings import LightFieldSettings, parse_disparities
from fiberstudio.lightfield.survey import (
    bright_objects,
    is_blank,
    usual_threshold,
    widest_range,
    with_depths,
    with_shade,
)
from fiberstudio.lightfield.views import LightField
from fiberstudio.lightfield.working_grid import WorkingGrid, check_size, resampled
from fiberstudio.project.captures import find_network, network_hashes
from fiberstudio.workflows.lightfield.captures import lenslets_of
from fiberstudio.workflows.lightfield.networks import merge_three, predict_three, predict_volume, volume_predictor

_SURE = 128
"""A probability of one half, as a byte."""
_Answers = tuple[np.ndarray, WorkingVolume, dict[str, np.ndarray]]
"""The focal stack, the probabilities, and the answers of F, H and V."""


def reconstruct(
    capture: Capture, settings: LightFieldSettings, lenslets: Lenslets | None = None, *, progress: Progress = SILENT
) -> Reconstruction:
    prediction = predict(capture, settings, lenslets, progress=progress)
    progress.update(1, "Measuring objects")
    return find_objects(prediction, settings)


def predict(
    capture: Capture, asked: LightFieldSettings, lenslets: Lenslets | None = None, *, progress: Progress = SILENT
) -> Prediction:
    """Run the networks. A frame without `lenslets` is searched for its own."""
    started, notes, tell = time.monotonic(), [], progress.note

    def note(text: str) -> None:
        notes.append(text)
        tell(text)

    progress = replace(progress, on_note=note)
    keep_freed_memory()
    settings = asked.with_route().model_copy(update={"channel": capture.channel})
    settings.scales()
    hashes, identity = network_hashes(settings), identify(capture.path) if capture.path else None
    field, is_grid_given = None, lenslets is not None
    if settings.focal_stack:
        stack = ready_stack(capture, settings)
        settings = with_shade(planes_as_field(stack), settings, progress)
        stack, working, networks = _of_ready_stack(stack, settings, progress)
    else:
        if lenslets and lenslets.calibration.doubt:
            progress.note(lenslets.calibration.doubt)
        lenslets = lenslets or lenslets_of(capture, settings, progress=progress)
        field = light_field(capture, settings, lenslets, progress=progress.part(0, 0))
        bright, settings = survey(field, settings, progress)
        route = _by_volume_network if settings.route == "volume" else _by_three_networks
        stack, working, networks = route(field, bright, settings, progress)
        if is_blank(bright):
            progress.note(f"{capture.name}: nothing stands out of the noise, so the mask is empty.")
            working.probability[:] = 0
        elif (working.probability[[0, -1]] > _SURE).any():
            progress.note("Objects reach the first or last plane and are cut off there. A wider disparity holds more.")
    run = LightFieldRun(
        settings=settings,
        asked=asked,
        calibration=lenslets.calibration if lenslets else None,
        is_grid_given=is_grid_given,
        white_frame=lenslets.white_source if lenslets else None,
        input=identity,
        file_spacing=capture.spacing if settings.focal_stack else UNKNOWN_SPACING,
        model_hashes=hashes,
        seconds=round(time.monotonic() - started, 2),
        notes=tuple(notes),
    )
    return Prediction(capture.name, field, stack, working, networks, run)


def survey(
    field: LightField, settings: LightFieldSettings, progress: Progress = SILENT
) -> tuple[LightField, LightFieldSettings]:
    """The views with their objects bright, and the settings with all that was left open filled in."""
    settings = with_shade(field, settings, progress)
    bright = bright_objects(field, settings)
    return bright, with_depths(bright, settings, progress)


def survey_series(
    captures: Sequence[Capture], settings: LightFieldSettings, lenslets: Lenslets | None
) -> LightFieldSettings:
    """The settings for every frame of a series, from some of them: the first one's, with a range that holds all."""
    fields = [light_field(capture, settings, lenslets) for capture in captures]
    first = survey(fields[0], settings.with_route())[1]
    others = [survey(field, first.model_copy(update={"disparity": settings.disparity}))[1] for field in fields[1:]]
    disparity = settings.disparity or widest_range([each.disparity or "" for each in (first, *others)])
    return first.model_copy(update={"disparity": disparity, "channel": captures[0].channel})


def _by_volume_network(
    field: LightField, bright: LightField, settings: LightFieldSettings, progress: Progress
) -> _Answers:
    disparities = parse_disparities(settings.disparity or "")
    grid = WorkingGrid.covering(disparities, field, settings.binning or 1)
    check_size(len(disparities), field)
    binned, own = bright.binned(grid.binning), grid.binned_disparities
    path = find_network(settings.model, "volume")
    with ThreadPoolExecutor(1) as pool:
        # Importing torch takes one core for a second, which the evidence leaves partly idle.
        loading = pool.submit(volume_predictor, path, settings.device)
        evidence = gather_evidence(binned, own, progress=progress.part(0, 0.55))
        loading.result()
    probability = predict_volume(path, evidence, settings.device, progress=progress.part(0.55, 0.92))
    del evidence  # The focal stack takes its place in memory.
    level = int(255 * usual_threshold("volume", len(field.views)))
    resize_round_objects(probability, binned, own, level, progress=progress.part(0.92, 0.95))
    stack = _refocus(field, disparities, "volume", progress.part(0.95, 1))
    return stack, WorkingVolume.of(grid.unbinned(probability, field.shape), grid.disparities, grid.step, bright), {}


def _by_three_networks(
    field: LightField, bright: LightField, settings: LightFieldSettings, progress: Progress
) -> _Answers:
    disparities, share = parse_disparities(settings.disparity or ""), 0.85 if settings.route == "paper" else 0.1
    grid = WorkingGrid.covering(disparities, field, settings.binning or 1, for_planes=True)
    binned, own = bright.binned(grid.binning), grid.binned_disparities
    # Where the networks see the views as they are, one pass gives their planes and those that were asked for.
    is_shown = binned is field
    planes, places = np.unique(np.concatenate([own, disparities] if is_shown else [own]).round(9), return_inverse=True)
    stack = _refocus(binned, planes, settings.route, progress.part(0, share))
    probability, three = _merged(focal_bytes(stack[places[: len(own)]], binned), settings, progress.part(share, 1))
    shown = stack[places[len(own) :]] if is_shown else _refocus(field, disparities, "planes", progress.part(1, 1))
    three = {
        name: resampled(grid.unbinned(each, field.shape), grid.disparities, disparities) for name, each in three.items()
    }
    return shown, WorkingVolume.of(grid.unbinned(probability, field.shape), grid.disparities, grid.step, bright), three


def _of_ready_stack(stack: np.ndarray, settings: LightFieldSettings, progress: Progress) -> _Answers:
    probability, three = _merged(focal_bytes(-stack if settings.shade == "dark" else stack, None), settings, progress)
    return stack, WorkingVolume.of(probability, settings.planes(len(stack)), settings.step, None), three


def _merged(
    focal: np.ndarray, settings: LightFieldSettings, progress: Progress
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    three = predict_three(settings.model, focal, settings.device, progress=progress.part(0, 0.6))
    rule = settings.merge or "vote"
    return merge_three(settings.model, focal, three, rule, settings.device, progress=progress.part(0.6, 1)), three


def _refocus(field: LightField, disparities: np.ndarray, route: str, progress: Progress) -> np.ndarray:
    check_size(len(disparities), field)
    progress.update(0, "Refocusing")
    return refocused(field, disparities, dense=route == "paper", progress=progress)
