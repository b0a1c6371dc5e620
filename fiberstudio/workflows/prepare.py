"""Everything that is settled for a whole volume before any of it is traced."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fiberstudio.core.contrast import compress
from fiberstudio.core.errors import InputError
from fiberstudio.core.frame import ASSUMED_Z_STEP, Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Estimates
from fiberstudio.core.tiles import Box, box_between, box_within, clip_box, grow_box
from fiberstudio.core.volume import Spacing, Volume
from fiberstudio.filters.chain import apply_filters, filter_margin
from fiberstudio.filters.levels import TILE, Levels, Sample, estimate_levels, mask_levels, take_sample
from fiberstudio.filters.resample import read_resampled
from fiberstudio.filters.scale import Sizes, axial_sigma, decode_sizes, mask_width, slices_to_merge
from fiberstudio.project.default_model import model_for

SCALE_TILES = 24
LARGEST_SHRINK = 32.0
SQUARE_WITHIN = 0.02
CLEARLY_DARK = 1.5


@dataclass(frozen=True)
class Prepared:
    """One channel and time point, readable as a model wants it."""

    volume: Volume
    recipe: Recipe
    channel: int
    frame: Frame
    levels: Levels
    grid: Grid
    sizes: Sizes = Sizes()  # noqa: RUF009
    notes: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def model_name(self) -> str:
        return model_for(self.recipe.model, is_striated=bool(self.sizes.period))

    @property
    def is_filtered(self) -> bool:
        return any(filter_margin(self.recipe, self.voxel, self.frame.voxel[2]))

    @property
    def voxel(self) -> tuple[float, float, float]:
        """The size of a working voxel, in the frame's unit."""
        z, y, x = (size * step for size, step in zip(self.frame.voxel, self.grid.step, strict=True))
        return z, y, x

    @property
    def gains(self) -> np.ndarray:
        """For each working slice, the factor from values above the background to a bright level of 1."""
        centres = (np.arange(self.grid.shape[0]) + 0.5) * self.grid.step[0] - 0.5
        return np.interp(centres, np.arange(self.frame.shape[0]), self.levels.gains) / self.levels.span

    @property
    def estimates(self) -> Estimates:
        levels, pixel = self.levels, self.frame.voxel[2]
        return Estimates(
            channel=self.channel + 1,
            channel_name=self.volume.channels[self.channel],
            fiber_width=self.sizes.width and self.sizes.width * pixel,
            striation_period=self.sizes.period and self.sizes.period * pixel,
            shrink=self.grid.step[2],
            merge_slices=self.grid.step[0],
            background=levels.background,
            bright_level=levels.bright,
            noise=levels.noise,
            depth_gains=tuple(levels.gains.round(4).tolist()),
            saturated_share=levels.saturated_share,
            usable_slices=levels.usable,
        )

    def scaled(self, box: Box) -> np.ndarray:
        """Working voxels with the background at 0 and the bright level at 1; for a mask, the share that is fiber."""
        box = clip_box(box, self.grid.shape)
        block = read_resampled(self._raw, self.grid, box)
        if not self.recipe.from_mask:
            for plane, gain in zip(block, self.gains[box[0]], strict=True):
                plane *= np.float32(gain)
        return block

    def filtered(self, box: Box) -> np.ndarray:
        box, pixel = clip_box(box, self.grid.shape), self.frame.voxel[2]
        padded = grow_box(box, filter_margin(self.recipe, self.voxel, pixel), self.grid.shape)
        return apply_filters(self.scaled(padded), self.recipe, self.voxel, pixel)[box_within(box, padded)]

    def read(self, box: Box) -> np.ndarray:
        """What a model is fed."""
        return compress(self.filtered(box))

    def _raw(self, box: Box) -> np.ndarray:
        voxels, levels = self.volume.read(box, self.channel, self.recipe.time - 1), self.levels
        if self.recipe.from_mask:
            return voxels >= levels.bright if levels.span > 0 else voxels <= levels.bright
        above = np.subtract(voxels, levels.background, dtype=np.result_type(voxels, np.float32))
        return np.nan_to_num(above, copy=False, posinf=0, neginf=0) if voxels.dtype.kind == "f" else above


def frame_of(volume: Volume, recipe: Recipe) -> Frame:
    z, y, x = volume.spacing
    if recipe.pixel_size:
        y = x = recipe.pixel_size
    frame = Frame.of(volume.shape, Spacing(recipe.z_step or z, y, x), planar=recipe.mode == "2d")
    if x is None and recipe.z_step:
        return replace(frame, voxel=(recipe.z_step, 1.0, 1.0), z_step_assumed=False)
    return frame


def choose_channel(volume: Volume, recipe: Recipe) -> int:
    """Counted from 0. Also checks that the recipe's time point exists."""
    names, wanted = volume.channels, recipe.channel
    if recipe.time > volume.timepoints:
        raise InputError(f"{volume.name}: there is no time point {recipe.time}. Choose 1 to {volume.timepoints}.")
    if wanted is None:
        return 0 if len(names) == 1 else int(np.argmax([_fibrousness(volume, recipe, c) for c in range(len(names))]))
    if isinstance(wanted, int):
        matches = [wanted - 1] if wanted <= len(names) else []
    else:
        matches = [index for index, name in enumerate(names) if name.strip().casefold() == wanted.strip().casefold()]
    if len(matches) != 1:
        listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
        fault = "several channels are named" if matches else "there is no channel"
        raise InputError(f"{volume.name}: {fault} {wanted}. Choose one of {listed}.")
    return matches[0]


def prepare(volume: Volume, recipe: Recipe, *, progress: Progress = SILENT) -> Prepared:
    started = time.perf_counter()
    progress.update(0, "Looking at the volume")
    channel, frame = choose_channel(volume, recipe), frame_of(volume, recipe)

    def read(box: Box) -> np.ndarray:
        progress.check()
        return volume.read(box, channel, recipe.time - 1)

    sample = take_sample(read, volume.shape)
    progress.update(0.4, "Looking at the volume")
    depth = volume.shape[0]
    levels = mask_levels(sample, volume) if recipe.from_mask else _image_levels(sample, depth, recipe)
    native = Prepared(volume, recipe, channel, frame, levels, Grid(volume.shape, volume.shape))
    progress.update(0.6, "Estimating the fiber width")
    sizes = _sizes(native, sample)
    merge = 1.0 if frame.planar else recipe.merge_slices or _slices_to_merge(native, sample, sizes.shrink)
    if round(depth / merge) == 2 and not (frame.planar or recipe.from_mask):
        # Between two slices no crest can be placed in depth, and most fibers would be lost.
        merge = depth
    prepared = replace(native, sizes=sizes, grid=_grid(frame, sizes.shrink, merge))
    prepared = replace(prepared, notes=tuple(notes_of(prepared)), seconds=time.perf_counter() - started)
    for note in prepared.notes:
        progress.note(f"{volume.name}: {note}")
    return prepared


def _image_levels(sample: Sample, depth: int, recipe: Recipe) -> Levels:
    """A mostly bright image may only be hazy, so it is inverted only if its dark lines are clearly the fibers."""
    levels = estimate_levels(sample, depth, correct_depth=recipe.correct_depth)
    if not levels.looks_inverted:
        return levels
    from fiberstudio.filters.fibrous import fibrousness

    planes = [sample.columns[column][index].astype(np.float32) for column, index in _busiest(sample, 6)]
    if fibrousness([-plane for plane in planes]) <= CLEARLY_DARK * fibrousness(planes):
        return levels
    negative = [np.negative(column, dtype=np.result_type(column, np.float32)) for column in sample.columns]
    levels = estimate_levels(replace(sample, columns=negative), depth, correct_depth=recipe.correct_depth)
    return replace(levels, background=-levels.background, bright=-levels.bright)


def _grid(frame: Frame, shrink: float, merge: float = 1.0) -> Grid:
    """Working pixels are square."""
    _, y, x = frame.voxel
    shrink = min(shrink, LARGEST_SHRINK)
    squeeze = x / y if abs(x / y - 1) > SQUARE_WITHIN else 1.0
    return Grid.shrunk(frame.shape, (merge, shrink * max(squeeze, 0.25), shrink))


def _slices_to_merge(native: Prepared, sample: Sample, shrink: float) -> float:
    busiest = dict.fromkeys(column for column, _ in _busiest(sample, 4 * SCALE_TILES))
    columns = [sample.columns[column] for column in busiest][:4]
    sigma = 0.0 if native.recipe.from_mask else axial_sigma(columns, sample.slices, round(4 * shrink))
    return slices_to_merge(native.frame.voxel[0] / (native.frame.voxel[2] * shrink), sigma, native.frame.shape[0])


def _busiest(sample: Sample, count: int) -> list[tuple[int, int]]:
    """The sampled (column, slice) pairs with the most contrast."""
    spreads = np.array(
        [
            np.nan_to_num(column[:, ::4, ::4].astype(np.float64), posinf=0, neginf=0).std(axis=(1, 2))
            for column in sample.columns
        ]
    )
    spreads *= np.sqrt([[column[0].size] for column in sample.columns])
    best = np.argsort(-spreads, axis=None, kind="stable")[:count]
    return [divmod(int(place), spreads.shape[1]) for place in best if spreads.flat[place] >= 0.2 * spreads.max()]


def _fibrousness(volume: Volume, recipe: Recipe, channel: int) -> float:
    from fiberstudio.filters.fibrous import fibrousness

    sample = take_sample(partial(volume.read, channel=channel, time=recipe.time - 1), volume.shape, most_tiles=9)
    return fibrousness([sample.columns[column][index] for column, index in _busiest(sample, 6)])


def _sizes(native: Prepared, sample: Sample) -> Sizes:
    recipe, pixel = native.recipe, native.frame.voxel[2]
    given = Sizes(
        recipe.fiber_width and recipe.fiber_width / pixel, recipe.striation_period and recipe.striation_period / pixel
    )
    if given.width is not None and given.period is not None:
        return Sizes(given.width, given.period or None)
    places = [(sample.boxes[column], int(sample.slices[index])) for column, index in _busiest(sample, SCALE_TILES)]
    if recipe.from_mask:
        masks = [native.scaled((slice(z, z + 1), *box[1:])) > 0 for box, z in places]
        return Sizes(given.width or mask_width(masks))
    is_blank = min(native.frame.shape[1:]) < 16 or (not native.levels.noise and native.levels.usable is None)
    sizes = Sizes() if is_blank else _look(native, places, 1.0)
    # The estimate is best near the model's own scale, so it is made again there.
    for _ in range(2):
        if sizes.shrink == 1:
            break
        closer = _look(native, places, sizes.shrink)
        sizes = closer if closer.width else sizes
    return Sizes(given.width or sizes.width, sizes.period if given.period is None else given.period or None)


def _look(native: Prepared, places: list[tuple[Box, int]], shrink: float) -> Sizes:
    from fiberstudio.nn.predict import load_predictor
    from fiberstudio.project.models import find_model

    view = replace(native, grid=_grid(native.frame, shrink))
    extent = np.array(view.grid.shape[1:])
    size = np.minimum(extent, TILE)
    corners: dict[tuple[int, ...], None] = {}
    for box, z in places:
        centre = np.array([(part.start + part.stop) / 2 for part in box[1:]]) / view.grid.step[1:]
        corners[z, *(centre - size / 2).clip(0, extent - size).astype(int)] = None
    tiles = [compress(view.scaled(box_between(corner, np.add(corner, (1, *size))))) for corner in corners]
    predictor = load_predictor(find_model("scale"), native.recipe.device)
    return decode_sizes(predictor(np.stack(tiles))[:, :, 0, 0], view.grid.step[2])


def notes_of(prepared: Prepared) -> list[str]:
    volume, recipe, frame, estimates = prepared.volume, prepared.recipe, prepared.frame, prepared.estimates
    notes = []
    if recipe.channel is None and len(volume.channels) > 1:
        label = f"Channel {estimates.channel}"
        label += f" ({estimates.channel_name})" * (estimates.channel_name != label)
        notes.append(f"{label} looks most fibrous and was chosen.")
    if volume.timepoints > 1:
        notes.append(f"Time point {recipe.time} of {volume.timepoints} was analysed.")
    if len(volume.series_names) > 1:
        notes.append(f"Series {recipe.series} of {len(volume.series_names)} was analysed.")
    if frame.unit == "px":
        notes.append("The pixel size is unknown, so lengths are in pixels.")
    if frame.z_step_assumed:
        notes.append(f"The z step is unknown and was assumed to be {ASSUMED_Z_STEP:g} times the pixel size.")
    if frame.unit == "px" and recipe.z_step and not frame.planar:
        notes.append(f"The z step was taken as {recipe.z_step:g} pixels. If it is in um, give the pixel size too.")
    _, height, width = volume.spacing
    if recipe.pixel_size and height and width and abs(width / height - 1) > SQUARE_WITHIN:
        notes.append(
            f"The file's pixels are {width:.3g} um wide and {height:.3g} um high, but the given pixel size makes "
            "them square, which changes angles. Leave it out if the file is right."
        )
    if not frame.planar and prepared.grid.shape[0] == 1:
        notes.append(f"The stack is too thin to trace in depth, so its {frame.shape[0]} slices were averaged.")
    if prepared.levels.span < 0:
        notes.append(f"The {'mask' if recipe.from_mask else 'image'} was read as dark fibers on white, and inverted.")
    if prepared.levels.looks_inverted:
        notes.append("The image is mostly bright. Its bright fibers were traced: if they are dark, invert the image.")
    if recipe.fiber_width is None and estimates.fiber_width:
        stripes = f", striation period {period:.3g} {frame.unit}" if (period := estimates.striation_period) else ""
        notes.append(f"Estimated fiber width {estimates.fiber_width:.3g} {frame.unit}{stripes}.")
    if prepared.model_name != model_for(recipe.model, is_striated=False) and not recipe.from_mask:
        notes.append("The fibers are striated, so the model for myofibrils was used.")
    return notes
