"""The experiments of the light-field paper (Moreschini, Bregovic and Gotchev), on simulated scenes.

Its networks learn from the focal stack of ideal dense views, which are rendered, and are tested on a scene that was
left out: once with ideal dense views, and once with those reconstructed from 5 x 5.
"""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Shape
from fiberstudio.export.lightfield_figures import draw_curves, draw_overlays, draw_scores
from fiberstudio.export.tables import write_csv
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
_POSITIONS, _STEP = grid_positions("5x5"), 0.25
_FIRST_SEED = 2_000_000
"""Beyond those that the shipped networks learned from."""
_LEVEL = 255 * usual_threshold("paper", len(_POSITIONS))
_TRIED = "h"
"""The network whose batch size and learning rate are varied."""


@dataclass(frozen=True)
class _Subject:
    name: str
    kind: Kind
    examples: dict[str, np.ndarray]
    """By the kind of dense views: (plane, focal stack and truth, y, x)."""

    @property
    def truth(self) -> np.ndarray:
        return np.asarray(self.examples["ideal"][:, -1] > 0)


def run_experiments(
    scenes: tuple[int, Shape], course: Course, out: Path, *, progress: Progress = SILENT
) -> pl.DataFrame:
    """For a number of scenes of one shape. Every network gets the same share of `course.minutes`.

    Writes the tables and figures, and returns the means by kind of scene beside the paper's figures.
    """
    (count, shape), trials = scenes, _trials(course)
    each, plan = course.minutes / (len(PLANE_AXIS) * count + len(trials)), repr((scenes, course))
    with training_folder(out / "experiments", plan, replace=True) as held:
        work = held / hashlib.sha256(plan.encode()).hexdigest()[:16]
        (work / "figures").mkdir(parents=True, exist_ok=True)
        subjects = [_subject(n, shape, work, part) for n, part in enumerate(progress.part(0, 0.1).parts(count))]
        three = replace(course, minutes=len(PLANE_AXIS) * each, networks=tuple(PLANE_AXIS))
        scores = pl.concat(
            _once(work / f"without-{subject.name}", partial(_left_out, subject, subjects, three, part))
            for subject, part in zip(subjects, progress.part(0.1, 0.8).parts(count), strict=True)
        )
        curves = pl.concat(
            _once(work / f"trial-{number}", partial(_tried, subjects, replace(trials[number], minutes=each), part))
            for number, part in enumerate(progress.part(0.8, 1).parts(len(trials)))
        )
        summary = _summary(scores)
        with report_folder(out, "experiments") as new:
            shutil.copytree(work / "figures", new, dirs_exist_ok=True)
            _write(scores, summary, curves, new)
        del subjects  # Windows keeps mapped files.
    shutil.rmtree(held, ignore_errors=True)
    return summary


def _trials(course: Course) -> list[Course]:
    """The preset's batch size and learning rate, and each changed both ways."""
    size, rate = PRESETS[course.preset].planes_a_batch, PRESETS[course.preset].settings.learning_rate
    pairs = (size, rate), (1, rate), (4 * size, rate), (size, rate / 10), (size, rate * 10)
    return [replace(course, networks=(_TRIED,), batch_size=own, learning_rate=its) for own, its in pairs]


def _subject(number: int, shape: Shape, work: Path, progress: Progress) -> _Subject:
    scene = Scene(_KINDS[number % len(_KINDS)], shape, _FIRST_SEED + number)
    name, disparities = f"{scene.kind}-{number + 1}", (np.arange(shape[0]) - shape[0] // 2) * _STEP

    def example(views: str) -> np.ndarray:
        progress.update(0, f"Simulating {name}")
        positions = dense_positions(_POSITIONS, -disparities[0]) if views == "ideal" else _POSITIONS
        taken = photograph(build_specimen(scene), positions, disparities, Camera(), scene.seed)
        field = LightField.of(taken.views, positions)
        stack = refocused(field, disparities, dense=views != "ideal", progress=progress)
        return plane_example_of(focal_bytes(stack, field), field, taken.truth)

    examples = {views: stored(work / f"{name}-{views}.npy", partial(example, views)) for views in _VIEWS}
    return _Subject(name, scene.kind, examples)


def _once(folder: Path, make: Callable[[Path], pl.DataFrame]) -> pl.DataFrame:
    """A finished step keeps its table and drops its networks, which take gigabytes."""
    path = folder.with_suffix(".arrow")
    if not path.exists():
        table = make(folder)
        with atomic_path(path) as draft:
            table.write_ipc(draft)
        shutil.rmtree(folder, ignore_errors=True)
    return pl.read_ipc(path.read_bytes())


def _others(subject: _Subject, subjects: Sequence[_Subject]) -> Examples:
    return Examples([], [other.examples["ideal"] for other in subjects if other is not subject])


def _left_out(
    subject: _Subject, subjects: Sequence[_Subject], course: Course, progress: Progress, folder: Path
) -> pl.DataFrame:
    """Scores of networks that learned from the other scenes, and of the shipped ones."""
    progress.update(0, f"Without {subject.name}")
    train_networks(_others(subject, subjects), folder / "model", course, folder, progress=progress)
    rows, pictured = [], {}
    for networks, model in {"left-out": str(folder / "model"), "shipped": LightFieldSettings().model}.items():
        for views, example in subject.examples.items():
            three = predict_three(model, np.array(example[:, 0]), course.device, progress=progress.part(1, 1))
            answers = {name.upper(): answer for name, answer in three.items()} | {"vote": merged_by_vote(three)}
            masks = pictured[f"{networks} networks,\n{views} views"] = {
                method: answer > _LEVEL for method, answer in answers.items()
            }
            labels = {"name": subject.name, "kind": subject.kind, "networks": networks, "views": views}
            rows += [{**labels, "method": method, **mask_scores(mask, subject.truth)} for method, mask in masks.items()]
    draw_overlays(pictured, subject.truth, subject.name, folder.parent / "figures" / f"overlay_{subject.name}.png")
    return pl.DataFrame(rows).cast({pl.Null: pl.Float64})


def _tried(subjects: Sequence[_Subject], course: Course, progress: Progress, folder: Path) -> pl.DataFrame:
    """A row for each point of the loss curves, with the final Dice on the first scene, which is left out."""
    progress.update(0, f"Batch size {course.batch_size}, learning rate {course.learning_rate:g}")
    first = subjects[0]
    ((path, history),) = train_networks(
        _others(first, subjects), folder / "model", course, folder, progress=progress
    ).items()
    answer = predict_planes(path, np.array(first.examples["ideal"][:, 0]), _TRIED, course.device, progress=SILENT)
    trial = {"batch_size": course.batch_size, "learning_rate": course.learning_rate}
    dice = mask_scores(answer > _LEVEL, first.truth)["dice"]
    rows = [{**trial, **check.model_dump(), "dice": dice} for check in history.checks]
    return pl.DataFrame(rows).cast({pl.Null: pl.Float64})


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
