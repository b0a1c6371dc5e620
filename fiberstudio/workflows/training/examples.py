"""What a training run is fed: the batches for a fiber model or for a refiner, from labels or from the simulator."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fiberstudio.core.errors import SettingError
from fiberstudio.core.fitting import Batch
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.nn.breaking import broken
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.losses import bce_brier, bce_dice, continuity
from fiberstudio.nn.patches import Sheet, random_batches, stacked, tiled_batches
from fiberstudio.nn.predict import Predictor
from fiberstudio.simulate.examples import Example
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.thesis import PATCH
from fiberstudio.workflows.training.data import HeldOut, Split, split_dataset
from fiberstudio.workflows.training.driver import Batches
from fiberstudio.workflows.training.labels import Dataset, was_learned
from fiberstudio.workflows.training.rehearsal import FromStep, with_rehearsal
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.simulated_batches import centerline_only
from fiberstudio.workflows.training.supply import Supply

_BROKEN_TRUTH = 0.2
"""The share of a refiner's examples."""
_SIMULATED_EPOCH = 100
_UNSEEN_STREAM = 2
_UNLABELLED = 0.4
"""The share of patches away from single strokes, where the network is only held to its former answers."""


@dataclass(frozen=True)
class Examples:
    batches: Batches
    held_out: list[HeldOut]
    learned: list[str]
    scale: str


def examples_for(
    dataset: Dataset,
    card: ModelCard,
    base: Predictor | None,
    settings: TrainSettings,
    recipe: Recipe,
    progress: Progress,
) -> Examples:
    """`base` is the model that a refiner is to mend."""
    fed = base.card if base else card
    is_slow = card.architecture != "compact" and choose_device(settings.device).name == "cpu"
    size, side, seed = settings.batch_size or (2 if is_slow else 8), settings.patch_size, settings.seed
    # Checks must not eat the budget of a slow network.
    checked = 4 if is_slow else 32
    batches: FromStep
    is_published = not method_of(recipe).works_in_blocks
    supply = _supply(fed, recipe, is_published)
    mends = bool(base) and settings.refiner_rule == "unseen"
    loss = continuity if mends else bce_dice

    def as_batch(examples: list[Example], random: np.random.Generator) -> Batch:
        batch = stacked([_cropped(centerline_only(fed, example, random), side, random) for example in examples])
        return _predicted_batch(batch, base, card.in_channels) if base else batch

    def simulated(first_step: int) -> Iterator[Batch]:
        # With the model's own seed, a refiner would be shown the very images that the model learned.
        random = np.random.default_rng([seed, first_step, _UNSEEN_STREAM] if mends else [seed, first_step])
        return (as_batch(group, random) for group in supply.groups(size, random, settings.workers))

    if dataset.is_simulated:
        if is_published and fed.has_field:
            raise SettingError(
                f"By the {recipe.method} method, {fed.name} cannot learn from the simulator. Choose an architecture."
            )
        unseen, random = supply.validation(checked if settings.validation_share else 0), np.random.default_rng(0)
        validation = [as_batch(unseen[start : start + size], random) for start in range(0, len(unseen), size)]
        held_out = [HeldOut(image) for image in dataset.images] if validation else []
        batches = partial(_for_refiner, simulated, None, seed) if mends else simulated
        return Examples(
            Batches(batches, validation, _SIMULATED_EPOCH, loss=loss), held_out, [], "fibers 1.5 to 10 px wide"
        )

    def adapt(sheet: Sheet) -> Sheet:
        return _predicted_sheet(sheet, base, card.in_channels) if base else sheet

    distort = settings.augment
    is_tuned = card.has_field and not is_published
    share = settings.validation_share
    split = split_dataset(dataset, recipe, fed, share, seed, progress, adapt, from_afar=is_tuned and distort)
    is_sparse = dataset.has_lone_strokes and bool(settings.start) and not base
    # Held to its former answers by Dice, a network would grow bolder everywhere.
    loss = bce_brier if is_sparse else loss
    is_few = is_sparse and dataset.is_corrections
    own = partial(
        partial(random_batches, split.training, side, size, seed),
        distort=distort,
        # Dimmed strokes, with nothing around them to say otherwise, would teach the network to trace anything faint.
        vary_light=distort and not (base or is_sparse),
        unlabelled=_UNLABELLED * is_sparse,
        overlay=is_tuned and distort and not is_sparse,
    )
    batches = own
    if base and mends and any(was_learned(base.card, digest) for digest in split.learned):
        progress.note(
            f"{base.card.name} was trained on these images, so its output on them is too good to learn from. "
            "The refiner learns from their broken labels, and from the model's output on simulated images."
        )
        batches = partial(_for_refiner, simulated, own, seed)
    elif mends:
        batches = partial(_for_refiner, own, None, seed)
    elif is_tuned:
        batches = with_rehearsal(own, side, size, fibers=is_few)
    epoch_steps = math.ceil(sum(sheet.area for sheet in split.training) / side**2 / size)
    most = max(checked, epoch_steps * size // 4) if settings.epochs else checked
    validation = tiled_batches(split.validation, side, size, most) if split.validation else []
    # Otherwise all layers learn, or corrections would neither carry over to other depths nor undo a sheet.
    fed_with = Batches(batches, validation, epoch_steps, is_sparse, loss, is_few and split.is_flat_and_smooth)
    return Examples(fed_with, split.held_out, split.learned, _scale(split))


def _cropped(example: Batch, side: int, random: np.random.Generator) -> Batch:
    top, left = random.integers(max(example[0].shape[-1] - side, 0) + 1, size=2)
    inputs, target, weight = (part[:, top : top + side, left : left + side] for part in example)
    return inputs, target, weight


def _scale(split: Split) -> str:
    if not split.widths:
        return ""
    low, high = f"{min(split.widths):.1f}", f"{max(split.widths):.1f}"
    return f"fibers {low if low == high else f'{low} to {high}'} px wide"


def _supply(card: ModelCard, recipe: Recipe, is_published: bool) -> Supply:
    """The ring has the frequencies that it has in one of the thesis's patches."""
    if is_published and not card.has_field:
        ring = recipe.thesis_low_cut / PATCH, recipe.thesis_high_cut and recipe.thesis_high_cut / PATCH
        return Supply(local=False, stacks=False, ring=ring)
    return Supply(local=card.has_field, stacks=card.in_channels > 1)


def _predicted_batch(batch: Batch, base: Predictor, channels: int) -> Batch:
    inputs, target, weight = batch
    return np.stack([base(inputs)[:, 0], inputs[:, base.card.middle_channel]][:channels], axis=1), target, weight


def _predicted_sheet(sheet: Sheet, base: Predictor, channels: int) -> Sheet:
    found = np.stack([base(sheet.images[slices][None])[0, 0] for slices in sheet.slices])
    middles = len(found) + sheet.slices[:, base.card.middle_channel]
    slices = np.column_stack([np.arange(len(found)), middles])[:, :channels]
    return replace(
        sheet, images=np.concatenate([found, sheet.images], dtype=np.float16), slices=slices, depth_channels=0
    )


def _for_refiner(
    predicted: Callable[[int], Iterator[Batch]],
    seen: Callable[[int], Iterator[Batch]] | None,
    seed: int,
    first_step: int,
) -> Iterator[Batch]:
    """Out-of-sample predictions and broken truth; of images that the model has `seen`, only the latter."""
    random = np.random.default_rng([seed, first_step, 1])
    labelled = seen(first_step) if seen else None
    for batch in predicted(first_step):
        yield broken(batch, random, 0 if labelled else _BROKEN_TRUTH)
        if labelled:
            yield broken(next(labelled), random, 1)
