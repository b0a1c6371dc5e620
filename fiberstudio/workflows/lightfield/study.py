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
from fiberstudio.workflows.lightfield.examples import simulated_example, stored
from fiberstudio.workflows.lightfield.reconstruct import reconstruct
from fiberstudio.workflows.lightfield.scenes import KnownScene, load_scene, scene_folders
from fiberstudio.workflows.lightfield.training import Course, Examples, train_networks
from fiberstudio.workflows.lightfield.workers import Workers

_FIRST_SCENES = 100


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


def _kinds_of_example(course: Course) -> list[str]:
    """As `Examples` names them, in the order of training."""
    return list(dict.fromkeys("volume" if network == "volume" else "planes" for network in course.shares))


def _read_examples(folders: Sequence[Path], course: Course, work: Path, progress: Progress) -> Examples:
    def made(kind: str, progress: Progress) -> Iterator[Path]:
        for index, folder in enumerate(folders):
            progress.update(index / len(folders), f"Reading {folder.name}")
            make = partial(_scene_example, folder, for_planes=kind == "planes", dense=course.dense)
            yield stored(work / f"scene-{kind}-{index}.npy", make)

    kinds = _kinds_of_example(course)
    return Examples(
        **{kind: list(made(kind, part)) for kind, part in zip(kinds, progress.parts(len(kinds)), strict=True)}
    )


def _simulated_examples(count: int, course: Course, work: Path, workers: Workers, progress: Progress) -> Examples:
    """A graphics card starts with the first few, while other processes make the rest."""
    kinds = _kinds_of_example(course)
    jobs = [
        partial(simulated_example, work, seed, for_planes=kind == "planes") for seed in range(count) for kind in kinds
    ]
    made = workers.start(jobs)
    needed = min(count, _FIRST_SCENES) if workers.count > 1 and course.is_on_card else count
    made.wait(needed * len(kinds), "Simulating scenes", progress)
    return Examples(**{kind: made.every(len(kinds), first) for first, kind in enumerate(kinds)})


def train_model(
    data: Path | int,
    name: str,
    course: Course,
    *,
    replacing: bool = False,
    workers: int = 1,
    progress: Progress = SILENT,
) -> list[Path]:
    """`data` is a folder of scenes, or a number for `workers` to simulate. After a stop, the same call goes on."""
    folders = [] if isinstance(data, int) else scene_folders(data)
    course = replace(course, data="scenes" if folders else "simulated scenes")
    paths = [new_model_path(network_name(name, each), replace=replacing) for each in course.shares]
    path = paths[0].with_name(Path(name).name.removesuffix(MODEL_SUFFIX) + MODEL_SUFFIX)
    files = [identify(folder / file).digest for folder in folders for file in ("views.tif", "truth.tif", "scene.json")]
    plan = hashlib.sha256(repr((course, files or data)).encode()).hexdigest()[:16]
    with training_folder(path, plan, replace=True) as held, Workers(workers) as pool:
        work = held / plan
        work.mkdir(exist_ok=True)
        if isinstance(data, int):
            examples = _simulated_examples(data, course, work, pool, progress.part(0, 0.2))
        else:
            examples = _read_examples(folders, course, work, progress.part(0, 0.2))
        drafts = train_networks(examples, work / path.stem, course, work, progress=progress.part(0.2, 1))
        for draft, target in zip(drafts, paths, strict=True):
            draft.replace(target)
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
        examples = _read_examples(folders, course, Path(scratch), progress.part(0, 0.05))
        for index, part in enumerate(progress.part(0.05, 1).parts(len(folders))):
            work = Path(scratch) / f"without-{index}"
            others = Examples(*([*own[:index], *own[index + 1 :]] for own in examples))
            train_networks(others, work / "model", course, work, progress=part.part(0, 0.9))
            trained = settings.changed(model=str(work / "model"))
            tables.append(score_scene(load_scene(folders[index]), trained, progress=part.part(0.9, 1)))
    return pl.concat(tables)
