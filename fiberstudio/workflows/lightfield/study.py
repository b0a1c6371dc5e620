"""Training light-field models on scenes, and scoring every route on them."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from fiberstudio.core.errors import InputError
from fiberstudio.core.model_file import MODEL_SUFFIX
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.io.identity import identify
from fiberstudio.lightfield.capture import light_field
from fiberstudio.lightfield.examples import example_of, plane_example_of
from fiberstudio.lightfield.planes import focal_bytes, merged_by_mean
from fiberstudio.lightfield.refocus import refocused
from fiberstudio.lightfield.settings import LightFieldSettings, parse_disparities
from fiberstudio.metrics.mask_scores import best_threshold_mask, mask_scores
from fiberstudio.project.captures import find_network, network_name
from fiberstudio.project.models import new_model_path
from fiberstudio.project.training_folder import training_folder
from fiberstudio.workflows.lightfield.examples import simulated_examples, stored
from fiberstudio.workflows.lightfield.reconstruct import reconstruct
from fiberstudio.workflows.lightfield.scenes import KnownScene, load_scene, scene_folders
from fiberstudio.workflows.lightfield.training import Course, Examples, train_networks


def _has(model: str, network: str) -> bool:
    try:
        find_network(model, network)
    except InputError:
        return False
    return True


def _masks(scene: KnownScene, base: LightFieldSettings, progress: Progress) -> Iterator[tuple[str, np.ndarray]]:
    """F, H, V and their merges see the focal stack of dense views on the paper's route, and else the plain one."""
    settings = scene.settings(base)
    planes = settings.changed(route="paper" if settings.route == "paper" else "planes", merge="vote")
    result = reconstruct(scene.capture, planes, progress=progress.part(0, 0.3))
    level = (result.run.settings.threshold or 0) * 255
    yield "thresholded focal stack", best_threshold_mask(result.focal_stack, scene.truth)
    yield "thresholded deconvolution", best_threshold_mask(result.deconvolved(), scene.truth)
    yield from ((name.upper(), volume > level) for name, volume in result.networks.items())
    yield "vote", result.mask
    yield "mean", merged_by_mean(result.networks) > level
    if _has(settings.model, "merge"):
        learned = planes.changed(merge="learned")
        yield "learned", reconstruct(scene.capture, learned, progress=progress.part(0.3, 0.6)).mask
    if _has(settings.model, "volume"):
        volume = settings.changed(route="volume", merge=None)
        yield "volume", reconstruct(scene.capture, volume, progress=progress.part(0.6, 1)).mask


def score_scene(scene: KnownScene, settings: LightFieldSettings, *, progress: Progress = SILENT) -> pl.DataFrame:
    """A row for each way to a mask that the model has networks for."""
    return pl.DataFrame(
        [
            {"name": scene.capture.name, "method": method, **mask_scores(mask, scene.truth)}
            for method, mask in _masks(scene, settings, progress)
        ]
    ).cast({pl.Null: pl.Float64})


def evaluate_scenes(data: Path, settings: LightFieldSettings, *, progress: Progress = SILENT) -> pl.DataFrame:
    folders = scene_folders(data)
    parts = zip(folders, progress.parts(len(folders)), strict=True)
    return pl.concat([score_scene(load_scene(folder), settings, progress=part) for folder, part in parts])


def _scene_example(folder: Path, *, for_planes: bool, dense: bool) -> np.ndarray:
    scene = load_scene(folder)
    field = light_field(scene.capture, scene.settings(LightFieldSettings()), None)
    disparities = parse_disparities(scene.description.disparity)
    if not for_planes:
        return example_of(field, disparities, scene.truth)
    return plane_example_of(focal_bytes(refocused(field, disparities, dense=dense), field), field, scene.truth)


def _examples(data: Sequence[Path] | int, course: Course, work: Path, progress: Progress) -> Examples:
    """From folders of scenes, or a number of simulated ones. Only those that the course's networks need."""

    def made(for_planes: bool, progress: Progress) -> list[np.ndarray]:
        if not any((network != "volume") == for_planes for network in course.shares):
            return []
        if isinstance(data, int):
            return simulated_examples(data, work, for_planes=for_planes, progress=progress)
        examples = []
        for index, folder in enumerate(data):
            progress.update(index / len(data), f"Reading {folder.name}")
            make = partial(_scene_example, folder, for_planes=for_planes, dense=course.dense)
            examples.append(stored(work / f"scene-{'planes' if for_planes else 'volume'}-{index}.npy", make))
        return examples

    return Examples(made(False, progress.part(0, 0.5)), made(True, progress.part(0.5, 1)))


def train_model(
    data: Path | int, name: str, course: Course, *, replacing: bool = False, progress: Progress = SILENT
) -> list[Path]:
    """`data` is a folder of scenes, or a number of scenes to simulate. After a stop, the same call goes on."""
    folders = [] if isinstance(data, int) else scene_folders(data)
    course = replace(course, data=f"{len(folders)} scenes" if folders else f"{data} simulated scenes")
    paths = [new_model_path(network_name(name, each), replace=replacing) for each in course.shares]
    path = paths[0].with_name(Path(name).name.removesuffix(MODEL_SUFFIX) + MODEL_SUFFIX)
    files = [identify(folder / file).digest for folder in folders for file in ("views.tif", "truth.tif", "scene.json")]
    plan = hashlib.sha256(repr((course, files)).encode()).hexdigest()[:16]
    with training_folder(path, plan, replace=True) as held:
        work = held / plan
        work.mkdir(exist_ok=True)
        examples = _examples(data if isinstance(data, int) else folders, course, work, progress.part(0, 0.2))
        drafts = train_networks(examples, work / path.stem, course, work, progress=progress.part(0.2, 1))
        for draft, target in zip(drafts, paths, strict=True):
            draft.replace(target)
        del examples  # Windows keeps mapped files.
    shutil.rmtree(held, ignore_errors=True)
    return paths


def leave_one_out(
    data: Path, course: Course, settings: LightFieldSettings, *, progress: Progress = SILENT
) -> pl.DataFrame:
    """Each scene is scored by networks trained anew, for `course.minutes`, on all the others."""
    folders = scene_folders(data)
    if len(folders) < 2:
        raise InputError(f"{data}: leaving one scene out needs at least two. Add more.")
    tables, course = [], replace(course, dense=settings.route == "paper")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        examples = _examples(folders, course, Path(scratch), progress.part(0, 0.05))
        for index, part in enumerate(progress.part(0.05, 1).parts(len(folders))):
            work = Path(scratch) / f"without-{index}"
            others = Examples(*([*own[:index], *own[index + 1 :]] for own in examples))
            train_networks(others, work / "model", course, work, progress=part.part(0, 0.9))
            trained = settings.changed(model=str(work / "model"))
            tables.append(score_scene(load_scene(folders[index]), trained, progress=part.part(0.9, 1)))
    return pl.concat(tables)
