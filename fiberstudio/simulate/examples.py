"""Training images with their labels."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fiberstudio.core.contrast import CELL, LocalLevels, compress, equalize, local_levels
from fiberstudio.core.field import FAR, NEAR, input_planes
from fiberstudio.simulate.bodies import Bodies, scatter_bodies
from fiberstudio.simulate.camera import Flaw, record
from fiberstudio.simulate.geometry import grow
from fiberstudio.simulate.labels import Labels, label_layer, label_strands
from fiberstudio.simulate.lens import Lens, Microscope, image_through
from fiberstudio.simulate.optics import focal_plane, scatter_debris
from fiberstudio.simulate.specimen import Specimen, Theme, random_specimen
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA
from fiberstudio.simulate.variety import Dice
from fiberstudio.simulate.visibility import Exposure, layer_visibility, visibility

SIDE = 160
SLICES = 2 * NEAR + 1
STACK_SHARE = 0.2
"""Of specimens. A stack gives several examples."""
SLICES_TAKEN = 4
_SPARSE_SHARE = 0.2
"""Of stacks: deep ones with a few bright fibers, whose out-of-focus light nothing else hides."""
_SEEN_ALONE = 0.1
"""The share of a stack's slices that are shown without their neighbours."""
_THICKEST_SECTION = 3.0
_BRIGHT = 1.8
"""The bright level of an image, in typical fibers."""
_RIM = 10
"""Pixels added around the frame, which a lens wraps around."""


class Example(NamedTuple):
    inputs: list[np.ndarray]
    """Bytes, as `input_planes` lists them; or, for a model without a field, SLICES slices through `compress`."""
    centerline: np.ndarray
    field: np.ndarray
    weights: np.ndarray
    """On the field's cells: for the centerline, and then for each channel of the field."""
    worse: list[np.ndarray] | None = None
    """The inputs of the same recording with further flaws."""


def training_examples(
    seed: int, *, stack: bool | None = None, local: bool = True, theme: Theme | None = None, flaw: Flaw | None = None
) -> list[Example]:
    """One image of a random specimen, or some slices of a stack of it.

    `local` levels are those of a field model. With a `flaw`, each example also has its `worse` inputs.
    """
    dice = Dice(seed)
    stack = dice.chance(STACK_SHARE) if stack is None else stack
    depth = 1 if not stack else int(dice.between(2, 7)) if dice.chance(0.12) else int(dice.between(9, 2 * FAR + 3))
    z_step = dice.scale(1.7, 4.5) if dice.chance(0.75) else dice.scale(4.5, 18)
    if is_sparse := stack and not theme and dice.chance(_SPARSE_SHARE):
        depth, z_step = int(dice.between(2 * FAR, 3.5 * FAR)), dice.scale(1.7, 4.5)
    specimen = random_specimen(dice, (depth, SIDE, SIDE), z_step, theme, sparse=is_sparse)
    tissue, zoom = specimen.tissue, specimen.zoom
    structure, bodies, blurs = _structure(specimen, dice, sparse=is_sparse)
    shading = np.exp(dice.maybe(0.6, 0.1, 0.7) * dice.clouds(SIDE, dice.scale(25, 120) * zoom))
    light = np.maximum(structure, 0) * shading
    if not specimen.is_plain and dice.chance(0.5):
        light *= np.exp(dice.between(0.05, 0.3) * dice.clouds(SIDE, dice.scale(1.2, 4) * zoom))
    light += dice.maybe(0.6, 0.01, 0.8)
    fading = dice.between(-0.06, 0.06) * (np.arange(depth) - depth / 2) + dice.random.normal(0, 0.03, depth)
    light *= np.exp(fading, dtype=np.float32)[:, None, None]
    photons = tissue.photons / zoom ** dice.between(0, 1.5) * dice.scale(0.5, 1)
    burnt = tissue.branching > 0.3 and dice.chance(0.5 if stack else 0.12)
    recording = record(light, dice, photons, zoom, burnt=burnt, empty=specimen.is_empty)

    ceiling = dice.scale(1.5, 5) if dice.chance(0.7) else math.inf
    # The floor follows the whole volume's fibers, which may be brighter than those here.
    typical = min(1.0, max(recording.white - max(recording.black, 0), 0.05))
    floor = typical * (dice.maybe(0.9, 0.06, 0.6) if dice.chance(0.85) else dice.scale(0.6, 2)) + 1e-4
    floor *= 0.05 if specimen.is_empty and dice.chance(0.5) else 1

    def levels_of(images: np.ndarray, floor: float = floor) -> LocalLevels:
        return local_levels(np.asarray(images, np.float32), planar=not stack, ceiling=ceiling).floored(floor)

    def equalized(images: np.ndarray, floor: float = floor) -> list[np.ndarray]:
        levels = levels_of(images, floor)
        return [equalize(plane, levels, z) for z, plane in enumerate(images)]

    # What is labelled follows the levels without noise, so that a dim image has the fibers of a bright one.
    true_levels = levels_of(light.clip(recording.black, recording.white))
    exposure = Exposure(
        structure,
        shading,
        light,
        bodies.hidden,
        z_step,
        photons,
        max(recording.black, 0),
        recording.white,
        *_on_pixels(true_levels),
    )
    recorded = [equalized(recording.images) if local else _compressed(recording.images, dice)]
    if flaw:
        other = Dice(seed + 1)
        # Flaws also move the bright level of a volume, and the floor with it.
        recorded.append(equalized(flaw(recording.images, other, _BRIGHT * typical), floor * other.scale(0.85, 1.2)))
    # Files often lack the z step, and then one is assumed.
    told = z_step * (dice.scale(0.6, 1.6) if dice.chance(0.2) else 1) if stack else None
    taken = dice.random.choice(depth, min(depth, SLICES_TAKEN * (1 + is_sparse)), replace=False).tolist()
    # Registration leaves part of a pixel.
    drift = np.outer(np.arange(depth), dice.random.normal(0, 0.3, 2)) + dice.random.normal(0, 0.3, (depth, 2))
    shifts = np.rint(drift * dice.chance(0.15)).astype(int)
    examples = []
    for z, labels in zip(taken, _labels(specimen, exposure, blurs, taken), strict=True):
        labels.hide(np.maximum(bodies.hidden[z], np.isnan(recording.images[z])))
        weights = labels.weights(bodies.compact[z], exposure.noisiness(z), in_stack=stack)
        centerline, field, weights = (each.astype(np.float16) for each in (labels.centerline, labels.field, weights))
        its_step = None if local and dice.chance(_SEEN_ALONE) else told
        inputs, *worse = (
            input_planes(moved.__getitem__, z, depth, its_step, specimen.doubts_stripes)
            if local
            else [moved[min(max(z + offset, 0), depth - 1)] for offset in range(-NEAR, NEAR + 1)]
            for moved in (_moved(planes, shifts - shifts[z]) for planes in recorded)
        )
        examples.append(Example(inputs, centerline, field, weights, *worse))
    return examples


def _moved(planes: list[np.ndarray], shifts: np.ndarray) -> list[np.ndarray]:
    return (
        [np.roll(plane, shift, (0, 1)) for plane, shift in zip(planes, shifts, strict=True)] if shifts.any() else planes
    )


def _compressed(images: np.ndarray, dice: Dice) -> list[np.ndarray]:
    """The levels of a whole volume are set by its brightest and darkest parts, which may lie elsewhere."""
    low, high = np.nanquantile(images[:, ::2, ::2], [0.01, 0.998])
    gain = dice.scale(0.7, 1.5) if dice.chance(0.7) else dice.scale(0.2, 2.5)
    return list(compress((images - low) * (gain / max(high - low, 0.1))).astype(np.float16))


def _on_pixels(levels: LocalLevels) -> list[np.ndarray]:
    return [each.repeat(CELL, 1).repeat(CELL, 2) for each in levels]


def _structure(specimen: Specimen, dice: Dice, *, sparse: bool) -> tuple[np.ndarray, Bodies, list[float]]:
    """The noise-free image, the bodies in each slice, and the sigma that each layer is blurred by."""
    tissue, zoom = specimen.tissue, specimen.zoom
    depth = tissue.shape[0]
    is_real = dice.chance(0.15 if depth == 1 else 0.75 if specimen.layers else 0.55)
    each = min(math.ceil(tissue.z_step / _THICKEST_SECTION), 2) if is_real and depth > 1 else 1
    spacing = tissue.z_step / each
    depths = np.arange((depth - 1) * each + 1) * spacing
    reach = max(spacing / 2, 0.8) if is_real else max(1.6 * tissue.psf_sigma_z, spacing / 2)
    thin = {"psf_sigma": 0.3, "psf_sigma_z": 0.45 * spacing, "defocus": 0.0, "haze": 0.0}
    seen_as = tissue.model_copy(update=thin) if is_real else tissue
    debris = scatter_debris(tissue)
    fibers = np.zeros((len(depths), SIDE, SIDE), np.float32)
    if len(debris) or len(specimen.shining.rows):
        fibers[:] = [focal_plane(specimen.shining, debris, seen_as, z / tissue.z_step) for z in depths]
    if depth == 1 and not specimen.is_plain:
        fibers += _felt(specimen, dice)
    bodies = Bodies(*np.zeros((3, *fibers.shape), np.float32))
    if not specimen.is_plain and dice.chance(
        0.15 if sparse else 0.65 if specimen.is_empty else 0.5 if depth > 1 else 0.9
    ):
        bodies = scatter_bodies(dice, depths, SIDE, zoom, alone=specimen.is_empty)

    rest = np.zeros_like(fibers)
    blurs: list[float] = []
    for layer in specimen.layers:
        # In a single image, some layers lie a little out of focus.
        defocus = dice.maybe(0.3 * (depth == 1 and len(blurs) > 0), 0.08, 0.3) * layer.muscle.period
        own = np.zeros_like(rest) if defocus else rest
        layer.shine(own, depths, reach if depth > 1 else 0.1)
        if defocus:
            rest += ndimage.gaussian_filter(own, defocus, axes=(1, 2))
        blurs.append(math.hypot(defocus, tissue.psf_sigma))
    rest = rest * (1 - bodies.hidden) + bodies.light
    fibers = np.maximum(fibers, 0) * (1 - bodies.hidden)
    bodies = Bodies(*(each_of[::each] for each_of in bodies))
    if is_real:
        padded = np.pad(fibers + rest, ((0, 0), (_RIM, _RIM), (_RIM, _RIM)), "edge")
        lens = _random_lens(dice, tissue.psf_sigma, aberrated=sparse, of_muscle=bool(specimen.layers))
        width = specimen.layers[0].muscle.period if specimen.layers else tissue.fiber_width
        seen = image_through(lens, padded, spacing, np.arange(depth) * each, width)
        return np.ascontiguousarray(seen[:, _RIM:-_RIM, _RIM:-_RIM]), bodies, blurs
    if rest.any():
        rest = ndimage.gaussian_filter(rest, tissue.psf_sigma, truncate=3, axes=(1, 2))
        if specimen.layers and tissue.haze:
            glow = ndimage.uniform_filter(rest, 5 if depth > 1 else 1, axes=(0,))
            for _ in range(2):
                glow = ndimage.uniform_filter(glow, int(14 * zoom), axes=(1, 2))
            rest += 2 * tissue.haze * glow
    return fibers + rest, bodies, blurs


def _random_lens(dice: Dice, sigma: float, *, aberrated: bool, of_muscle: bool) -> Lens:
    """Stripes stay sharp far from a weak widefield lens's focus, so a layer's depth takes many examples to learn."""
    microscopes: tuple[Microscope, ...] = ("confocal", "spinning-disk", "widefield", "two-photon")
    shares = (0.2, 0.1, 0.65, 0.05) if aberrated else (0.4, 0.12, 0.4, 0.08) if of_muscle else (0.42, 0.18, 0.28, 0.12)
    microscope = microscopes[dice.random.choice(4, p=shares)]
    spherical = (dice.between(0.5, 2.2) if aberrated else dice.maybe(0.7, 0.3, 2.2)) * (1 if dice.chance(0.5) else -1)
    resolution = max(FWHM_PER_SIGMA * sigma * dice.between(0.7, 1) / (1 + 0.2 * abs(spherical)), 1.1)
    return Lens(microscope, resolution, dice.between(0.58 if of_muscle else 0.65, 0.93), dice.scale(0.7, 4), spherical)


def _felt(specimen: Specimen, dice: Dice) -> np.ndarray | float:
    """A mat of faint scraps, too fine to count as fibers."""
    tissue = specimen.tissue
    if (
        tissue.striation_period
        or any(layer.muscle.striated for layer in specimen.layers)
        or not dice.chance(0.35 if tissue.density else 0.1)
    ):
        return 0.0
    felt = {
        "seed": tissue.seed + 1,
        "density": dice.between(0.5, 1.3),
        "fiber_length": specimen.zoom * dice.scale(8, 40),
        "fiber_width": min(tissue.fiber_width, 4) * dice.between(0.5, 1),
        "brightness_spread": 0.4,
        **dict.fromkeys(("clearance", "branching", "bundling"), 0.0),
    }
    scraps = tissue.model_copy(update=felt)
    patches = np.exp(0.4 * dice.clouds(SIDE, 12 * specimen.zoom))
    strength = dice.scale(0.015, 0.08) if tissue.density else 0.01
    return strength * patches * focal_plane(grow(scraps), np.empty((0, 8)), scraps, 0)


def _labels(specimen: Specimen, exposure: Exposure, blurs: list[float], slices: list[int]) -> list[Labels]:
    tissue, layers = specimen.tissue, specimen.layers
    z_step = tissue.z_step if tissue.shape[0] > 1 else None
    shown = [layer_visibility(layer, blur, exposure) for layer, blur in zip(layers, blurs, strict=True)]
    clear = []
    for layer in layers:
        others = [
            other.strength * (np.abs(other.depth - layer.depth) < (other.thickness + layer.thickness) / 2 + 3)
            for other in layers
            if other is not layer
        ]
        covered = ndimage.uniform_filter(sum(others), round(1.5 * layer.muscle.period)) if others else 0
        clear.append(np.clip(2 - covered / (0.2 * layer.muscle.brightness), 0, 1) * np.ones_like(layer.phase))
    strands = specimen.strands
    seen = visibility(strands, tissue, exposure, specimen.zoom) if len(strands.rows) else np.empty(0)
    all_labels = [Labels.empty(SIDE) for _ in slices]
    for z, labels in zip(slices, all_labels, strict=True):
        label_strands(labels, strands, tissue, seen, z, crowded=specimen.is_crowded)
        for layer, its_shown, its_clear in zip(layers, shown, clear, strict=True):
            if layer.muscle.striated:
                label_layer(labels, layer, its_shown, its_clear, z * tissue.z_step, z_step)
    return all_labels
