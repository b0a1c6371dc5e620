"""The filtered image and the model's probability, as volumes that are computed where they are looked at."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe, changed_settings
from fiberstudio.core.tiles import Box, box_shape, box_start, grow_box
from fiberstudio.core.volume import Volume
from fiberstudio.io.masks import as_analysed
from fiberstudio.workflows.centerlines import probability
from fiberstudio.workflows.prepare import prepare
from fiberstudio.workflows.prepared import Prepared


class Preparer:
    """Keeps a volume's whole-volume estimates for as long as the settings that they depend on stay the same."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self._last: Prepared | None = None
        self._lock = threading.Lock()

    def __call__(self, recipe: Recipe, progress: Progress = SILENT) -> Prepared:
        with self._lock:
            if not self._last or changed_settings(self._last.recipe, recipe, "estimates"):
                source = as_analysed(self.volume, recipe)
                self._last = prepare(source, recipe, progress=replace(progress, on_note=SILENT.on_note))
            return replace(self._last, recipe=recipe)


class StageVolume(Volume):
    """A stage of the analysis, brought back from the model's voxels to those of the input."""

    def __init__(self, preparer: Preparer, recipe: Recipe, stage: Literal["filtered", "probability"]) -> None:
        self.name, self.shape, self.dtype = stage, preparer.volume.shape, np.dtype(np.float32)
        self._preparer, self._recipe = preparer, recipe
        self._compute: Callable[[Prepared, Box], np.ndarray] = Prepared.filtered if stage == "filtered" else probability

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        prepared = self._preparer(self._recipe)
        grid = prepared.grid
        working = grow_box(grid.box_to_working(box), (0, 1, 1), grid.shape)
        values = self._compute(prepared, working)
        for axis, (part, step, start) in enumerate(zip(box, grid.step, box_start(working), strict=True)):
            last = box_shape(working)[axis] - 1
            places = ((np.arange(part.start, part.stop) + 0.5) / step - 0.5 - start).clip(0, last)
            if step == 1 or axis == 0:
                values = values.take(places.round().astype(int), axis)
            else:
                before = places.astype(int)
                share = np.expand_dims((places - before).astype(np.float32), tuple({0, 1, 2} - {axis}))
                values = values.take(before, axis) * (1 - share) + values.take((before + 1).clip(0, last), axis) * share
        return values
