"""What a volume's other channels add to its traced fibers: intensities, sarcomeres and nuclei."""

import time
from dataclasses import replace

import numpy as np
from scipy import ndimage

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.profiles import Profiles
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import NO_NUCLEI, Recipe
from fiberstudio.core.result import Thumbnail, Tracing, Unmeasurable
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.core.tiles import box_between, parallel_map
from fiberstudio.core.volume import Volume
from fiberstudio.filters.channels import names_nuclei
from fiberstudio.metrics.channels import sarcomeres_along
from fiberstudio.workflows.method import Tracer
from fiberstudio.workflows.nuclei import NucleusFinder, nucleus_finder
from fiberstudio.workflows.prepare import choose_channel

_BLOCK = 32, 1024, 1024


def nuclei_channel(volume: Volume, recipe: Recipe) -> int | None:
    """Counted from 0; None if nuclei are not to be found."""
    if recipe.nuclei is None:
        named = (index for index, name in enumerate(volume.channels) if names_nuclei(name))
        return None if recipe.from_mask else next(named, None)
    return None if recipe.nuclei == NO_NUCLEI else choose_channel(volume, recipe.changed(channel=recipe.nuclei))


class OtherChannels:
    """Checks the recipe's channels at once. Their levels are settled once, on `volume`, for all its time points."""

    def __init__(self, volume: Volume, recipe: Recipe) -> None:
        self._volume, self._recipe, self._nuclei = volume, recipe, nuclei_channel(volume, recipe)
        wanted = recipe.sarcomere_channel
        self._striped = None if wanted is None else choose_channel(volume, recipe.changed(channel=wanted))
        self._finder: NucleusFinder | None = None
        self.stripes: Tracer | None = None
        """Of the sarcomeres' channel, if that is not the traced one."""

    @property
    def fiber_share(self) -> float:
        """Roughly, of the time that all channels take."""
        others = 0.1 * (len(self._volume.channels) - 1) + (self._striped is not None) + 0.7 * (self._nuclei is not None)
        return 1 / (1 + others)

    def added_to(self, tracing: Tracing, volume: Volume, progress: Progress) -> Tracing:
        """`volume` is what the tracing is of."""
        if len(self._volume.channels) == 1 and self._nuclei is None:
            return tracing
        started, run, steps = time.perf_counter(), tracing.run, [self._with_profiles]
        steps += [self._with_sarcomeres] * (self._striped not in (None, run.estimates.channel - 1))
        steps += [self._with_nuclei] * (self._nuclei is not None)
        for step, part in zip(steps, progress.parts(len(steps)), strict=True):
            tracing = step(tracing, volume, part)
        for note in tracing.run.notes:
            if note not in run.notes:
                progress.note(f"{tracing.name}: {note}")
        return _recorded(tracing, timings={**run.timings, "channels": time.perf_counter() - started})

    def _label(self, channel: int) -> str:
        name = self._volume.channels[channel]
        return f"channel {channel + 1}" + f" ({name})" * (name != f"Channel {channel + 1}")

    def _with_profiles(self, tracing: Tracing, volume: Volume, progress: Progress) -> Tracing:
        names = dict(enumerate(self._volume.channels, 1))
        del names[tracing.run.estimates.channel]
        if not names:
            return tracing
        values = values_along(volume, tracing.network, list(names), tracing.run.recipe.time, progress)
        return replace(tracing, profiles=Profiles(tracing.network, names, values))

    def _with_sarcomeres(self, tracing: Tracing, volume: Volume, progress: Progress) -> Tracing:
        """That channel is traced at its own scale, and the fibers take the sarcomeres that run along them."""
        assert self._striped is not None
        run, quiet = tracing.run, replace(progress, on_note=lambda _: None)
        if not self.stripes:
            kept = "series", "pixel_size", "z_step", "mode", "correct_depth", "device", "block_size"
            own = Recipe(
                **run.recipe.model_dump(include={*kept, "time", "striation_period"}), channel=self._striped + 1
            )
            self.stripes = Tracer(self._volume, own, quiet.part(0, 0.05))
        striped = self.stripes.trace(volume, quiet.part(0.05, 1))
        doubts: dict[Unmeasurable, str] = {kind: why for kind, why in run.unmeasurable.items() if kind != "sarcomeres"}
        doubts |= {kind: why for kind, why in striped.run.unmeasurable.items() if kind == "sarcomeres"}
        notes = [note for note in run.notes if note != run.unmeasurable.get("sarcomeres")]
        notes.append(doubts.get("sarcomeres", f"Sarcomeres were measured in {self._label(self._striped)}."))
        found = {"sarcomere_channel": self._striped + 1, "sarcomere_channel_name": striped.run.estimates.channel_name}
        tracing = replace(
            tracing,
            sarcomeres=sarcomeres_along(striped.sarcomeres or Sarcomeres(), tracing.network),
            thumbnail=replace(tracing.thumbnail, muscle=_muscle_on(tracing.thumbnail, striped.thumbnail)),
        )
        estimates = run.estimates.model_copy(update=found)
        return _recorded(tracing, estimates=estimates, unmeasurable=doubts, notes=tuple(notes))

    def _with_nuclei(self, tracing: Tracing, volume: Volume, progress: Progress) -> Tracing:
        assert self._nuclei is not None
        run, frame = tracing.run, tracing.network.frame
        if not self._finder:
            self._finder = nucleus_finder(self._volume, run.recipe, self._nuclei, frame, progress.part(0, 0.2))
        nuclei = self._finder.on(volume, frame).find(progress.part(0.2, 1))
        found = {"nuclei_channel": self._nuclei + 1, "nuclei_channel_name": self._volume.channels[self._nuclei]}
        notes = [f"Nuclei were looked for in {self._label(self._nuclei)}."] * (self._recipe.nuclei is None)
        estimates = run.estimates.model_copy(update=found)
        return _recorded(replace(tracing, nuclei=nuclei), estimates=estimates, notes=(*run.notes, *notes))


def _recorded(tracing: Tracing, **facts: object) -> Tracing:
    return replace(tracing, run=tracing.run.model_copy(update=facts))


def _muscle_on(cells: Thumbnail, source: Thumbnail) -> np.ndarray | None:
    """The map of the muscle in `source`, on the cells of another thumbnail of the same volume."""
    if source.muscle is None:
        return None
    axes = zip(cells.voxels.shape, cells.step, source.step, source.muscle.shape, strict=True)
    nearest = [
        ((np.arange(size) + 0.5) * step / theirs).astype(int).clip(max=last - 1) for size, step, theirs, last in axes
    ]
    return np.asarray(source.muscle[np.ix_(*nearest)])


def values_along(
    volume: Volume, network: FiberNetwork, channels: list[int], time_point: int, progress: Progress
) -> np.ndarray:
    """float32 (points, channels): the raw values, interpolated. Channels and the time point count from 1."""
    points, counts = network.points, -(-np.array(volume.shape) // _BLOCK)
    keys = np.zeros(len(points), np.int32)
    for axis, (side, count) in enumerate(zip(_BLOCK, counts.tolist(), strict=True)):
        keys = keys * count + (points[:, axis] // side).astype(np.int32).clip(0, count - 1)
    groups = [rows for rows in np.split(np.argsort(keys), np.cumsum(np.bincount(keys))) if len(rows)]
    values = np.empty((len(points), len(channels)), np.float32)

    def sample(rows: np.ndarray) -> None:
        own = points[rows].clip(0, np.array(volume.shape) - 1)
        low = np.floor(own.min(axis=0))
        box = box_between(low, np.ceil(own.max(axis=0)) + 1)
        for column, channel in enumerate(channels):
            voxels = volume.read(box, channel - 1, time_point - 1)
            voxels = voxels.astype(np.float32) if voxels.dtype == np.float16 else voxels
            values[rows, column] = ndimage.map_coordinates(voxels, (own - low).T, np.float32, order=1, mode="nearest")

    for done, _ in enumerate(parallel_map(sample, groups, 2), 1):
        progress.update(done / len(groups), "Reading the other channels")
    return values
