"""Images with known fibers, for training and evaluation: from a folder, from the simulator or from a project."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import WHOLE, Box, Shape, box_shape, clip_box
from fiberstudio.core.volume import Volume
from fiberstudio.io import open_input, open_volume
from fiberstudio.io.identity import identify
from fiberstudio.io.masks import as_analysed
from fiberstudio.io.pairing import pair_files
from fiberstudio.project.annotations import Annotations, Stroke, annotation_key, load_annotations, marked_channels
from fiberstudio.project.document import SUFFIX
from fiberstudio.project.relink import locate
from fiberstudio.project.store import Project
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.prepare import choose_channel, frame_of
from fiberstudio.workflows.training.corrected import correction_strokes
from fiberstudio.workflows.training.masks import mask_centerlines, read_mask
from fiberstudio.workflows.training.strokes import stroke_centerlines

SIMULATED = "simulated"
LEARNED = "learned_images"
"""In a card's `training`: the digests of the images that the model, or its parents, learned from."""
MOST_VOXELS = 2**27
"""Of one mask or one complete region, which are held in memory."""

_DIGEST = 16
_SIMULATED_TISSUES = {
    "smooth": Tissue(shape=(1, 384, 384), seed=101, spread=60),
    "dense": Tissue(shape=(1, 384, 384), seed=102, density=0.3, fiber_width=2.5, clearance=1.4, haze=0.6),
    "dim": Tissue(shape=(1, 384, 384), seed=103, mean_angle=100, photons=12, gaps=0.4),
    "striated": Tissue(shape=(1, 384, 384), seed=104, density=0.3, fiber_width=5, striation_period=7.5),
    "stack": Tissue(shape=(8, 192, 192), seed=105),
}


@dataclass(frozen=True)
class Labels:
    volume: Volume
    recipe: Recipe
    """With the settings that belong to this image."""
    truth: FiberNetwork
    """Annotations are what shows in a slice, so their frame is planar even in a stack."""
    areas: tuple[Box, ...]
    """Where every fiber is in `truth`. They do not overlap."""
    mask: np.ndarray | None = None
    """As it was given, if it was."""
    strokes: tuple[Stroke, ...] = ()
    """What they cover is known too, even outside the areas."""


@dataclass(frozen=True)
class LabelledImage:
    name: str
    digest: str
    """Of the image alone: tells whether a model has seen it."""
    labels_digest: str
    open: Callable[[Recipe], AbstractContextManager[Labels]]


@dataclass(frozen=True)
class Dataset:
    description: str
    images: tuple[LabelledImage, ...]
    notes: tuple[str, ...] = ()
    is_simulated: bool = False
    """Training then draws fresh examples without end, and `images` are only for scoring."""
    has_lone_strokes: bool = False
    has_own_regions: bool = False
    """Some were filled in the window without a model's help."""
    is_corrections: bool = False
    """No region was marked without a model's help, so there is nothing that would be fair to hold out."""


def was_learned(card: ModelCard, digest: str) -> bool:
    return digest in card.training.get(LEARNED, ())


def open_dataset(source: str | Path) -> Dataset:
    """Find the labelled images to train on. They are read only when they are used.

    Parameters
    ----------
    source : str or path
        A folder of images and masks, a project with annotations, or the word `simulated`.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> fiberstudio.open_dataset("labelled").description
    '1 image with masks in labelled'
    """
    path = Path(source)
    if str(source).lower() == SIMULATED and not path.is_dir():
        return simulated_dataset()
    if path.suffix.lower() == SUFFIX:
        with Project.open(path) as project:
            return project_dataset(project)
    return folder_dataset(path)


def folder_dataset(folder: Path) -> Dataset:
    pairing = pair_files(folder)
    images = tuple(
        LabelledImage(image.stem, _digest(image), _digest(mask), partial(_open_pair, image, mask))
        for image, mask in pairing.pairs
    )
    unpaired = [path.name for path in pairing.unpaired]
    listed = ", ".join(unpaired[:8]) + (f" and {len(unpaired) - 8} more" if len(unpaired) > 8 else "")
    notes = (f"Left out, for want of an image or mask of the same name: {listed}.",) if unpaired else ()
    return Dataset(f"{_counted(images)} with masks in {folder.resolve().name}", images, notes)


def simulated_dataset() -> Dataset:
    images = tuple(
        LabelledImage(name, name, "", partial(_open_simulated, tissue)) for name, tissue in _SIMULATED_TISSUES.items()
    )
    return Dataset("simulated tissue", images, is_simulated=True)


def project_dataset(project: Project, *, corrections_only: bool = False) -> Dataset:
    """Its marks, each on the channel that it was drawn on, and the corrections made to its results.

    `corrections_only` keeps the regions that started from a model's fibers. In others a fiber may have been overlooked,
    which only held-out labels would show.
    """
    images, marks = [], []
    for entry in project.volumes:
        for channel, annotations in marks_by_channel(project, entry.id, corrections_only).items():
            if annotations.regions or annotations.strokes:
                digest = hashlib.sha256(f"{channel}{annotations.model_dump_json()}".encode()).hexdigest()
                settings = entry.settings | ({"channel": channel} if channel else {})
                opener = partial(_open_annotated, locate(project, entry.id), settings, annotations)
                images.append(LabelledImage(entry.name, entry.identity.digest[:_DIGEST], digest, opener))
                marks.append(annotations)
    if not images:
        raise InputError(
            f"{project.path.name} has no marks or corrections to learn from. Delete a false fiber from a result, "
            "or use Trace or No Fiber in the Annotate tab."
        )
    has_help = any(stroke.from_model for each in marks for stroke in each.strokes)
    return Dataset(
        f"annotations on {_counted(images)} in {project.path.name}",
        tuple(images),
        has_lone_strokes=any(each.has_lone_strokes for each in marks),
        has_own_regions=any(each.without_own_regions().regions != each.regions for each in marks),
        is_corrections=has_help or not any(each.regions for each in marks),
    )


def marks_by_channel(project: Project, entry_id: str, corrections_only: bool = False) -> dict[int | None, Annotations]:
    """A volume's marks, with the corrections of its result as further strokes."""
    channels, result = marked_channels(project, entry_id), project.entry(entry_id).result
    marks = {channel: load_annotations(project, annotation_key(project, entry_id, channel)) for channel in channels}
    if corrections_only:
        marks = {channel: each.without_own_regions() for channel, each in marks.items()}
    if result and (result.edits or result.lapsed):
        tracing, recipe = project.load_result(result), project.recipe_for(entry_id)
        made = tracing.run.recipe
        if (made.series, made.time, made.axes, made.from_mask) == (recipe.series, recipe.time, recipe.axes, False):
            channel = tracing.run.estimates.channel
            # Marks without a channel are on this one. Learned apart, they and the corrections would undo each other.
            own = marks.get(channel) or marks.pop(None, Annotations())
            marks[channel] = own.with_corrections(correction_strokes(tracing, result.edits, result.lapsed))
    return marks


def _digest(path: Path) -> str:
    return identify(path).digest[:_DIGEST]


def _counted(images: tuple | list) -> str:
    return "1 image" if len(images) == 1 else f"{len(images)} images"


def _size(shape: Shape) -> str:
    return f"{shape[2]} x {shape[1]} pixels" + (f" x {shape[0]} slices" if shape[0] > 1 else "")


def check_size(name: object, shape: Shape) -> None:
    if math.prod(shape) > MOST_VOXELS:
        raise InputError(
            f"{name}: {_size(shape)} is more than the 2^27 voxels that can be labelled at once. Use a smaller part."
        )


def feed_of(volume: Volume, recipe: Recipe, progress: Progress) -> Feed:
    """The work on it can be cancelled, but reports nothing: there may be a thousand images."""
    method = method_of(recipe)
    if not method.works_in_blocks:
        check_size(volume.name, volume.shape)
    return method.feed(as_analysed(volume, recipe), recipe, Progress(stop=progress.stop))


@contextmanager
def _open_pair(image: Path, mask_path: Path, recipe: Recipe) -> Iterator[Labels]:
    with open_input(image, recipe) as volume:
        with open_volume(mask_path, expects_slices=True) as stored:
            if stored.shape != volume.shape:
                raise InputError(
                    f"{image} is {_size(volume.shape)}, but its mask {mask_path} is {_size(stored.shape)}. "
                    "Save the mask at the size of its image."
                )
            check_size(mask_path, stored.shape)
            time = min(recipe.time, stored.timepoints) - 1
            mask = read_mask(stored, lambda: volume.read(WHOLE, choose_channel(volume, recipe), recipe.time - 1), time)
        truth = mask_centerlines(mask, frame_of(volume, recipe))
        yield Labels(volume, recipe, truth, (clip_box(WHOLE, volume.shape),), mask)


@contextmanager
def _open_simulated(tissue: Tissue, recipe: Recipe) -> Iterator[Labels]:
    volume = SimulatedVolume(tissue)
    recipe = recipe.changed(channel=None, pixel_size=None, z_step=None, time=1, series=1, axes=None)
    yield Labels(volume, recipe, volume.truth, (clip_box(WHOLE, volume.shape),))


@contextmanager
def _open_annotated(path: Path, settings: dict, annotations: Annotations, recipe: Recipe) -> Iterator[Labels]:
    recipe = recipe.changed(**settings)
    with open_input(path, recipe) as volume:
        areas = [clip_box(region.box, volume.shape) for region in annotations.separate_regions()]
        for area in areas:
            check_size(path, box_shape(area))
        truth = stroke_centerlines(annotations.strokes, frame_of(volume, recipe.changed(mode="2d")))
        inside = tuple(area for area in areas if all(box_shape(area)))
        yield Labels(volume, recipe, truth, inside, strokes=annotations.strokes)
