"""Tracing every time point of a volume with one set of levels, and following its muscle through them."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from fiberstudio.core.movie import Movie, Pieces, Spool, TimePoint
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Tracing
from fiberstudio.core.tiles import core_count, parallel_map
from fiberstudio.core.volume import Volume
from fiberstudio.io.identity import identify
from fiberstudio.io.masks import as_analysed
from fiberstudio.metrics.sarcomeres import is_striated
from fiberstudio.metrics.times import pieces_of
from fiberstudio.project.results import packed, unpacked
from fiberstudio.tracing.following import PERIOD, Follower
from fiberstudio.workflows.centerlines import Finder
from fiberstudio.workflows.channels import OtherChannels
from fiberstudio.workflows.looking import working_grid
from fiberstudio.workflows.measure import measure, rows_key, with_outline
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.prepare import choose_channel, surveyed
from fiberstudio.workflows.prepared import Prepared

_TIMES_COMPARED = 4
_FAINT = 0.4
"""Of the best time point. One that is dark, or has yet to grow, cannot give the levels or the muscle to follow."""
_GLANCE_VOXELS = 2**24
_VOXELS_AT_ONCE = 2**23
"""Small time points are traced side by side; a large one has blocks for all cores."""
_MOST_AT_ONCE = 8


def trace_movie(volume: Volume, recipe: Recipe, progress: Progress) -> Tracing:
    """The tracing of the recipe's time point, with all of them as its `movie`."""
    interval, volume = volume.frame_interval, as_analysed(volume, recipe)
    started, count, single = time.perf_counter(), volume.timepoints, recipe.changed(time=1, all_times=False)
    first, others = progress.part(0, 1 / count * 0.9), progress.part(1 / count * 0.9, 0.9)
    levels_time = _levels_time(volume, recipe, first)
    settled = TimePoint(volume, levels_time)
    channels = OtherChannels(settled, single)
    tracer = method_of(recipe).tracer(settled, single, first.part(0, 0.1))

    def traced(time_point: int, progress: Progress) -> Tracing:
        own = settled if time_point == levels_time else TimePoint(volume, time_point)
        return channels.added_to(tracer.trace(own, progress.part(0, 0.7)), own, progress.part(0.7, 1))

    shown = traced(recipe.time, first.part(0.1, 1))
    plain = single.changed(nucleus_edits=None)

    def stored(time_point: int) -> tuple[bytes, dict[str, Any]]:
        tracing = with_outline(shown if time_point == recipe.time else traced(time_point, Progress(stop=progress.stop)))
        tracing = replace(tracing, run=tracing.run.model_copy(update={"recipe": plain}))
        return packed(tracing), measure(tracing).summary

    frames, rows, model = Spool(), [], Finder.of(tracer.prepared).model
    workers = max(min(core_count(), _MOST_AT_ONCE, _VOXELS_AT_ONCE // math.prod(volume.shape)), 1)
    with model.sharing_cores(workers) if model else nullcontext():
        for content, row in parallel_map(stored, range(1, count + 1), workers):
            frames.append(content)
            rows.append(row)
            others.update(len(rows) / count, f"Time point {len(rows)} of {count}")
    start = _usable({one: row["sarcomere_count"] or 0 for one, row in enumerate(rows, 1)}, recipe.time)
    stripes = (channels.stripes or tracer).prepared
    pieces = _followed(volume, start, unpacked(frames[start - 1]), stripes, progress.part(0.9, 1))
    notes = _notes(volume, recipe, levels_time, interval)
    for note in notes:
        progress.note(f"{volume.name}: {note}")
    facts = {
        "recipe": recipe,
        "input": identify(volume.path) if volume.path else None,
        "estimates": shown.run.estimates.model_copy(update={"levels_time": levels_time}),
        "notes": (*shown.run.notes, *notes),
        "timings": {**shown.run.timings, "all_times": time.perf_counter() - started},
    }
    movie = Movie(frames, interval, pieces, {rows_key(recipe): rows})
    return replace(shown, run=shown.run.model_copy(update=facts), movie=movie)


def _levels_time(volume: Volume, recipe: Recipe, progress: Progress) -> int:
    times = dict.fromkeys(
        [recipe.time, *np.linspace(1, volume.timepoints, _TIMES_COMPARED).round().astype(int).tolist()]
    )
    channel = choose_channel(volume, recipe)
    if recipe.from_mask:
        return recipe.time
    looks = {one: surveyed(volume, recipe.changed(time=one), channel, progress, _GLANCE_VOXELS)[0] for one in times}
    return _usable({one: abs(look.levels.span) * bool(look.levels.usable) for one, look in looks.items()}, recipe.time)


def _usable(amounts: dict[int, float], wanted: int) -> int:
    """The wanted time point, unless another shows far more."""
    return wanted if amounts[wanted] >= _FAINT * max(amounts.values()) else max(amounts, key=amounts.__getitem__)


def _notes(volume: Volume, recipe: Recipe, levels_time: int, interval: float | None) -> list[str]:
    if volume.timepoints == 1:
        return ["There is only one time point. If its slices are a movie's frames, give the axes as tyx."]
    notes = [
        f"All {volume.timepoints} time points were analysed, with the levels of time point {levels_time}. "
        f"The fibers and their summary are those of time point {recipe.time}."
    ]
    if not (recipe.frame_interval or interval):
        notes.append("The frame interval is unknown, so times are in frames.")
    return notes


def _followed(volume: Volume, first: int, tracing: Tracing, prepared: Prepared, progress: Progress) -> Pieces:
    """The muscle of the time point `first`, from there to either end of the movie. `prepared` shows its stripes."""
    if not (tracing.sarcomeres and is_striated(tracing.sarcomeres)):
        return Pieces()
    frame, merge = tracing.network.frame, prepared.grid.step[0]
    pieces = pieces_of(tracing.sarcomeres, frame, merge)
    grid = working_grid(frame, float(np.median(pieces.lengths)) / prepared.pixel / PERIOD, merge)
    centers = grid.to_working(pieces.centers)
    z = min(max(round(float(np.median(centers[:, 0]))), 0), grid.shape[0] - 1)
    steps = np.column_stack([-np.sin(np.radians(pieces.angles)), np.cos(np.radians(pieces.angles))])

    def plane(time_point: int) -> np.ndarray:
        own = replace(prepared, volume=TimePoint(volume, time_point), frame=replace(frame, shifts=()), grid=grid)
        return np.asarray(own.scaled((slice(z, z + 1), slice(None), slice(None)))[0])

    strains, done = np.zeros((volume.timepoints, len(pieces)), np.float16), 0
    for times in range(first + 1, volume.timepoints + 1), range(first - 1, 0, -1):
        follower = Follower(plane(first), centers[:, 1:].astype(np.float64))
        for time_point, picture in zip(times, parallel_map(plane, times, 1), strict=True):
            moved = np.einsum("nij,nj->ni", follower.deformations(picture), steps)
            strains[time_point - 1], done = np.linalg.norm(moved, axis=1) - 1, done + 1
            progress.update(done / volume.timepoints, "Following the muscle")
    return replace(pieces, strains=strains)
