"""One scale for a whole study. A scale estimated for each volume could differ by group, and so fake an effect."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median, median_low

from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.io import open_volume
from fiberstudio.io.identity import identify
from fiberstudio.workflows.prepare import prepare
from fiberstudio.workflows.study.batch import Failure, Runner
from fiberstudio.workflows.study.batch_plan import Task, effective
from fiberstudio.workflows.study.folder import Scale, Sighting, StudyFolder

KEPT_WITHIN = 0.1
"""An earlier scale this close to the new one stays, so that adding a volume does not redo all the others."""
UNUSUAL_RATIO = 1.6


def automatic(recipe: Recipe) -> list[str]:
    """The parts of the scale that the recipe leaves to be estimated."""
    return [name for name in Scale.model_fields if getattr(recipe, name) is None]


def needs_scale(recipe: Recipe) -> bool:
    return bool(automatic(recipe)) and recipe.method == "fiberstudio" and not recipe.from_mask


def sight(task: Task, progress: Progress) -> Sighting:
    with open_volume(task.path, task.recipe.series) as volume:
        prepared = prepare(volume, task.recipe, progress=replace(progress, on_note=lambda _: None))
    found = prepared.estimates
    scale = Scale(**found.model_dump(include=set(Scale.model_fields)))
    frame = prepared.frame
    return Sighting(scale=scale, unit=frame.unit, z_step=None if frame.planar else frame.voxel[0])


def settle_scale(
    tasks: Sequence[Task],
    folder: StudyFolder,
    runner: Runner,
    fail: Callable[[Task, str], None],
    caution: Callable[[str], None],
    progress: Progress,
) -> list[Task]:
    """The tasks that could be looked at, with the study's scale in their recipes. Pixels and µm each have their own."""
    record, keys = folder.record, {}
    for task in tasks:
        progress.update(0.0, f"Checking {task.name}")
        keys[task.name] = _key(task)
    unseen = [task for task in tasks if keys[task.name] not in record.sightings]
    for task, answer in runner(sight, unseen, progress):
        if isinstance(answer, Failure):
            fail(task, answer.message)
        else:
            record.sightings[keys[task.name]] = answer
            folder.save_record()

    seen = {name: record.sightings[key] for name, key in keys.items() if key in record.sightings}
    for unit in sorted({sighting.unit for sighting in seen.values()}):
        scales = {name: sighting.scale for name, sighting in seen.items() if sighting.unit == unit}
        record.scales[unit] = common_scale([seen[name] for name in scales], record.scales.get(unit))
        _tell(record.scales[unit], scales, unit.replace("um", "µm"), caution, progress)
    if seen:
        record.sightings = {keys[name]: sighting for name, sighting in seen.items()}
        folder.save_record()
    return [_at_scale(task, record.scales[seen[task.name].unit]) for task in tasks if task.name in seen]


def _at_scale(task: Task, scale: Scale) -> Task:
    """What the user gave stays."""
    return replace(task, recipe=task.recipe.changed(**{name: getattr(scale, name) for name in automatic(task.recipe)}))


def common_scale(sightings: Sequence[Sighting], earlier: Scale | None = None) -> Scale:
    """The medians. The study is striated if half its volumes are, as when a treatment dissolves the stripes.

    Slices are merged alike only if they are equally thick.
    """
    widths = [one.scale.fiber_width for one in sightings if one.scale.fiber_width]
    periods = [one.scale.striation_period for one in sightings if one.scale.striation_period]
    merges = [one.scale.merge_slices or 1.0 for one in sightings if one.z_step] or [1.0]
    z_steps = [one.z_step for one in sightings if one.z_step] or [1.0]
    scale = Scale(
        fiber_width=_rounded(median(widths)) if widths else None,
        striation_period=_rounded(median(periods)) if periods and 2 * len(periods) >= len(widths) else 0.0,
        merge_slices=_rounded(median_low(merges)) if _close(max(z_steps), min(z_steps)) else None,
    )
    return earlier if earlier and all(_close(getattr(earlier, name), value) for name, value in scale) else scale


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _close(earlier: float | None, now: float | None) -> bool:
    return abs(earlier / now - 1) <= KEPT_WITHIN if earlier and now else earlier == now


def _key(task: Task) -> str:
    """A file that cannot be read gets a key that matches nothing, and its message from `sight`."""
    try:
        return hashlib.sha256(f"{identify(task.path).digest}{effective(task.recipe)}".encode()).hexdigest()
    except OSError:
        return ""


def _tell(
    common: Scale, scales: dict[str, Scale], unit: str, caution: Callable[[str], None], progress: Progress
) -> None:
    if not (width := common.fiber_width):
        return
    period = f" and a striation period of {common.striation_period:g} {unit}" if common.striation_period else ""
    progress.note(f"One scale for the study: a fiber width of {width:g} {unit}{period}.")
    for name, scale in scales.items():
        if scale.fiber_width and not 1 / UNUSUAL_RATIO < scale.fiber_width / width < UNUSUAL_RATIO:
            caution(
                f"{name}: its fibers look {scale.fiber_width:.2g} {unit} wide, unlike the study's {width:g}. "
                "Check its channel and pixel size."
            )
