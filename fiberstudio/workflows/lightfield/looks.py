"""The things that a light field can be looked at as, each a volume for the slice viewer."""

from collections.abc import Callable

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Box, Shape
from fiberstudio.core.volume import ArrayVolume, Volume
from fiberstudio.lightfield.densify import DenseField, densify
from fiberstudio.lightfield.result import Reconstruction
from fiberstudio.lightfield.settings import LightFieldSettings, parse_disparities
from fiberstudio.lightfield.solid import Solid
from fiberstudio.lightfield.views import LightField
from fiberstudio.workflows.lightfield.reconstruct import survey

_TURNS = 72


class _Drawn(Volume):
    """Each plane is computed when it is read."""

    def __init__(self, name: str, shape: Shape, draw: Callable[[int], np.ndarray]) -> None:
        self.name, self.shape, self.dtype, self._draw = name, shape, np.dtype(np.float32), draw

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        return np.stack([self._draw(z)[box[1:]] for z in range(box[0].start, box[0].stop)])


def dense_field(field: LightField, settings: LightFieldSettings, *, progress: Progress = SILENT) -> DenseField:
    disparities = parse_disparities(survey(field, settings)[1].disparity or "")
    return densify(field, disparities[0], disparities[-1], progress=progress)


def dense_views(dense: DenseField) -> Volume:
    """A plane for each view, in row order."""
    shape = (len(dense.positions), dense.seen.shape[0], dense.seen.shape[1])
    return _Drawn("Dense views", shape, lambda z: dense.views(dense.positions[z : z + 1]).views[0])


def epipolar_images(dense: DenseField, *, vertical: bool = False) -> Volume:
    """A plane for each row of pixels, through the middle row of views; or the same for columns."""
    views = dense.views(dense.positions[dense.positions[:, int(vertical)] == 0]).views
    return ArrayVolume(views.transpose((2, 0, 1) if vertical else (1, 0, 2)), name="Epipolar images")


def chosen_objects(result: Reconstruction, rows: np.ndarray) -> Volume:
    """1 inside the objects of these rows."""
    depth, height, width = result.labels.shape
    return _Drawn("Chosen", (depth, height, width), lambda z: np.isin(result.labels[z], rows + 1))


def turntable(result: Reconstruction) -> Volume:
    """The mask as a solid, a plane for every 5 degrees of a turn."""
    spacing = result.spacing
    solid = Solid(result.mask, min(spacing.z / spacing.x, 10) if spacing.z and spacing.x else 1.0)
    return _Drawn("Mask in 3D", (_TURNS, solid.side, solid.side), lambda z: solid.picture(360 * z / _TURNS))
