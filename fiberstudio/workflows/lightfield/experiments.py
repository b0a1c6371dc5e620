"""The experiments of the light-field paper (Moreschini, Bregovic and Gotchev), on simulated scenes.

Its networks learn from the focal stack of ideal dense views, which are rendered, and are tested on a scene that was
left out: once with ideal dense views, and once with those reconstructed from 5 x 5.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Shape
from fiberstudio.export.lightfield_figures import draw_curves, draw_overlays, draw_scores
from fiberstudio.export.tables import table_of, write_csv
from fiberstudio.lightfield.densify import dense_positions
from fiberstudio.lightfield.examples import PLANE_AXIS, plane_example_of
from fiberstudio.lightfield.planes import focal_bytes, merged_by_vote
from fiberstudio.lightfield.refocus import refocused
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.survey import usual_threshold
from fiberstudio.lightfield.views import LightField, grid_positions
from fiberstudio.metrics.mask_scores import mask_scores
from fiberstudio.project.training_folder import training_folder
from fiberstudio.results.ownership import report_folder
from fiberstudio.simulate.lightfield import Camera
from fiberstudio.simulate.lightfield_scenes import Kind, Scene, build_specimen
from fiberstudio.simulate.lightfield_variety import photograph
from fiberstudio.workflows.lightfield.examples import stored
from fiberstudio.workflows.lightfield.networks import predict_planes, predict_three
from fiberstudio.workflows.lightfield.training import PRESETS, Course, Examples, train_networks
from fiberstudio.workflows.lightfield.workers import Workers

PUBLISHED = pl.DataFrame(
    [
        ("cells", "ideal", "F", 0.97, 0.47),
        ("cells", "ideal", "H", 0.89, 0.70),
        ("cells", "ideal", "V", 0.90, 0.63),
        ("cells", "ideal", "vote", 0.96, 0.63),
        ("particles", "ideal", "vote", 0.90, 0.61),
        ("bacteria", "ideal", "vote", 0.81, 0.25),
        ("cells", "reconstructed", "vote", 0.96, 0.48),
    ],
    ["kind", "views", "method", "paper_precision", "paper_recall"],
    orient="row",
)
"""Of the paper's own scenes, which are not public."""

_KINDS: tuple[Kind, ...] = "cells", "particles", "bacteria"
_VIEWS = "ideal", "reconstructed"
_METHODS = *map(str.upper, PLANE_AXIS), "vote"
_POSITIONS, _STEP = grid_positions("5x5"), 0.25
_FIRST_SEED = 2_000_000
"""Beyond those that the shipped networks learned from."""
_PAPER_LEVEL, _SHIPPED_LEVEL = 255 * 0.5, 255 * usual_threshold("paper", len(_POSITIONS))
_LEAST_FOR_CHECKPOINTS = 2.0
"""Minutes. A full U-Net's checkpoints take longer to write than a shorter training takes to repeat."""
_TRIED = "h"
"""The network whose batch size and learning rate are varied."""


@dataclass(frozen=True)
class _Subject:
    name: str
    kind: Kind
    examples: dict[str, Path]
    """By the kind of dense views: files of (plane, focal stack and truth, y, x)."""

    def focal(self, views: str) -> np.ndarray:
        return np.array(np.load(self.examples[views])[:, 0])

    @property
    def truth(self) -> np.ndarray:
        return np.load(self.examples["ideal"])[:, -1] > 0


def run_experiments(
    scenes: tuple[int, Shape], course: Course, out: Path, *, workers: int = 1, progress: Progress = SILENT
) -> pl.DataFrame:
    """For a number of scenes of one shape. Every network gets the same share of `course.minutes`.

    Writes the tables and figures, and returns the means by kind of scene beside the paper's figures.
    """
    (count, shape), trials = scenes, _trials(course)
    each, plan = course.minutes / (len(PLANE_AXIS) * count + len(trials)), repr((scenes, course))
    keeping = each >= _LEAST_FOR_CHECKPOINTS
    three = replace(course, minutes=len(PLANE_AXIS) * each, networks=tuple(PLANE_AXIS), has_checkpoints=keeping)
    trials = [replace(trial, minutes=each, has_checkpoints=keeping) for trial in trials]
    with training_folder(out / "experiments", plan, replace=True) as held, Workers(workers) as pool:
        work, made = held / hashlib.sha256(plan.encode()).hexdigest()[:16], held / "x".join(map(str, shape))
        for folder in work, made:
            folder.mkdir(exist_ok=True)
        subjects = pool.run([partial(_subject, n, shape, made) for n in range(count)], progress.part(0, 0.1))
        jobs = [partial(_left_out, subject, subjects, three, work / f"without-{subject.name}") for subject in subjects]
        jobs += [partial(_tried, subjects, trial, work / f"trial-{number}") for number, trial in enumerate(trials)]
        kept = pool.run(jobs, progress.part(0.1, 0.97))
        summary = _report(
            dict(zip(kept[:count], subjects, strict=True)), kept[count:], course, out, progress.part(0.97, 1)
        )
    shutil.rmtree(held, ignore_errors=True)
    return summary


def _trials(course: Course) -> list[Course]:
    """The preset's batch size and learning rate, and each changed both ways."""
    size, rate = PRESETS[course.preset].planes_a_batch, PRESETS[course.preset].settings.learning_rate
    pairs = (size, rate), (1, rate), (4 * size, rate), (size, rate / 10), (size, rate * 10)
    return [replace(course, networks=(_TRIED,), batch_size=own, learning_rate=its) for own, its in pairs]


def _subject(number: int, shape: Shape, folder: Path, progress: Progress = SILENT) -> _Subject:
    scene = Scene(_KINDS[number % len(_KINDS)], shape, _FIRST_SEED + number)
    name, disparities = f"{scene.kind}-{number + 1}", (np.arange(shape[0]) - shape[0] // 2) * _STEP

    def example(views: str) -> np.ndarray:
        progress.update(0, f"Simulating {name}")
        positions = dense_positions(_POSITIONS, -disparities[0]) if views == "ideal" else _POSITIONS
        taken = photograph(build_specimen(scene), positions, disparities, Camera(), scene.seed)
        field = LightField.of(taken.views, positions)
        stack = refocused(field, disparities, dense=views != "ideal", progress=progress)
        return plane_example_of(focal_bytes(stack, field), field, taken.truth)

    examples = {views: stored(folder / f"{name}-{views}.npy", partial(example, views)) for views in _VIEWS}
    return _Subject(name, scene.kind, examples)


def _once(folder: Path, make: Callable[[], dict[str, Any]]) -> Path:
    """A finished step keeps its arrays and drops its networks, which take gigabytes."""
    path = folder.with_suffix(".npz")
    if not path.exists():
        arrays = make()
        with atomic_path(path) as draft:
            np.savez_compressed(draft, **arrays)
        shutil.rmtree(folder, ignore_errors=True)
    return path


def _others(subject: _Subject, subjects: Sequence[_Subject]) -> Examples:
    return Examples(planes=[other.examples["ideal"] for other in subjects if other != subject])


def _masks(model: str, level: float, subject: _Subject, device: str, progress: Progress) -> dict[str, np.ndarray]:
    """By the kind of views: those of `_METHODS`, stacked."""
    threes = {views: predict_three(model, subject.focal(views), device, progress=progress) for views in _VIEWS}
    return {views: np.stack([*three.values(), merged_by_vote(three)]) > level for views, three in threes.items()}


def _left_out(
    subject: _Subject, subjects: Sequence[_Subject], course: Course, folder: Path, progress: Progress = SILENT
) -> Path:
    """The masks of networks that learned from the other scenes."""

    def masks() -> dict[str, np.ndarray]:
        progress.update(0, f"Without {subject.name}")
        train_networks(_others(subject, subjects), folder / "model", course, folder, progress=progress)
        return _masks(str(folder / "model"), _PAPER_LEVEL, subject, course.device, progress.part(1, 1))

    return _once(folder, masks)


def _tried(subjects: Sequence[_Subject], course: Course, folder: Path, progress: Progress = SILENT) -> Path:
    """A row for each point of the loss curves, with the final Dice on the first scene, which is left out."""

    def rows() -> dict[str, str]:
        progress.update(0, f"Batch size {course.batch_size}, learning rate {course.learning_rate:g}")
        first = subjects[0]
        trained = train_networks(_others(first, subjects), folder / "model", course, folder, progress=progress)
        ((path, history),) = trained.items()
        answer = predict_planes(path, first.focal("ideal"), _TRIED, course.device, progress=SILENT)
        trial = {"batch_size": course.batch_size, "learning_rate": course.learning_rate}
        dice = mask_scores(answer > _PAPER_LEVEL, first.truth)["dice"]
        return {"rows": json.dumps([{**trial, **check.model_dump(), "dice": dice} for check in history.checks])}

    return _once(folder, rows)


def _read(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def _scored(subject: _Subject, left_out: Path, device: str, folder: Path, progress: Progress) -> list[dict[str, Any]]:
    """Rows of scores for the networks that left the scene out and the shipped ones. Draws their overlays."""
    shipped = _masks(LightFieldSettings().model, _SHIPPED_LEVEL, subject, device, progress)
    rows, pictured, truth = [], {}, subject.truth
    for networks, by_views in {"left-out": _read(left_out), "shipped": shipped}.items():
        for views, stacked in by_views.items():
            masks = pictured[f"{networks} networks,\n{views} views"] = dict(zip(_METHODS, stacked, strict=True))
            labels = {"name": subject.name, "kind": subject.kind, "networks": networks, "views": views}
            rows += [{**labels, "method": method, **mask_scores(mask, truth)} for method, mask in masks.items()]
    draw_overlays(pictured, truth, subject.name, folder / f"overlay_{subject.name}.png")
    return rows


def _report(
    left_out: dict[Path, _Subject], trials: list[Path], course: Course, out: Path, progress: Progress
) -> pl.DataFrame:
    curves = table_of([row for path in trials for row in json.loads(str(_read(path)["rows"]))])
    with report_folder(out, "experiments") as new:
        parts = zip(left_out.items(), progress.parts(len(left_out)), strict=True)
        scores = table_of([row for (path, own), part in parts for row in _scored(own, path, course.device, new, part)])
        summary = _summary(scores)
        _write(scores, summary, curves, new)
    return summary


def _summary(scores: pl.DataFrame) -> pl.DataFrame:
    means = scores.drop("name").group_by("kind", "networks", "views", "method", maintain_order=True).mean()
    precision, recall = pl.col("paper_precision"), pl.col("paper_recall")
    published = PUBLISHED.with_columns(paper_dice=2 * precision * recall / (precision + recall))
    return means.join(published, ["kind", "views", "method"], "left", maintain_order="left")


def _write(scores: pl.DataFrame, summary: pl.DataFrame, curves: pl.DataFrame, folder: Path) -> None:
    trials = curves.group_by("batch_size", "learning_rate", maintain_order=True).last()
    for name, table in {"scores": scores, "means": summary, "trials": trials, "curves": curves.drop("dice")}.items():
        write_csv(table, folder / f"{name}.csv")
    draw_scores(summary, folder / "scores.png")
    draw_curves(curves, folder / "curves.png")
