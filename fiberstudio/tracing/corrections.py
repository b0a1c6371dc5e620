"""Deleting, splitting, joining and drawing fibers. A corrected tracing is the found one with its edits replayed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fiberstudio.core.edits import Delete, Draw, Edit, Join, Split
from fiberstudio.core.errors import InputError
from fiberstudio.core.geometry import nearest_places
from fiberstudio.core.network import FiberNetwork, offsets_from_counts
from fiberstudio.core.result import Tracing
from fiberstudio.tracing.reconnect import reconnect

_SHORTEST_PIECE = 0.5
"""In pixels: a cut closer than this to an end cuts nothing off."""


@dataclass(frozen=True)
class _Fiber:
    points: np.ndarray
    traits: np.ndarray
    """Width, intensity, period, and 1 in a sheet."""


def _without_repeats(points: np.ndarray) -> np.ndarray:
    return points[np.r_[True, np.abs(np.diff(points, axis=0)).max(1) > 1e-4]]


def filled(corners: np.ndarray) -> np.ndarray:
    """The same polyline with a point at least every pixel, as traced fibers have."""
    counts = np.ceil(np.linalg.norm(np.diff(corners, axis=0), axis=1)).astype(int)
    steps = [np.linspace(a, b, n, endpoint=False) for a, b, n in zip(corners, corners[1:], counts, strict=False)]
    return np.concatenate([*steps, corners[-1:]])


class Editor:
    """Keeps only the fibers that were touched, so that an edit costs the same among a million."""

    def __init__(self, network: FiberNetwork) -> None:
        self.network = network
        self.scale = np.array(network.frame.voxel) / network.frame.voxel[2]
        self.touched: dict[int, _Fiber | None] = {}
        self.last_id = self.last_found_id = int(network.ids.max(initial=0))

    def fiber(self, fiber_id: int) -> _Fiber:
        network = self.network
        if fiber := self.touched.get(fiber_id):
            return fiber
        found = np.flatnonzero(network.ids == fiber_id)
        if fiber_id in self.touched or not len(found):
            raise InputError(f"A correction names fiber {fiber_id}, which does not exist. Undo it, or analyse again.")
        index = found[0]
        traits = np.array(
            [network.widths[index], network.intensities[index], network.periods[index], network.in_sheet[index]]
        )
        return _Fiber(network.polyline(index).astype(np.float64), traits)

    def length(self, points: np.ndarray) -> float:
        return float(np.linalg.norm(np.diff(points, axis=0) * self.scale, axis=1).sum())

    def add(self, fiber: _Fiber) -> None:
        self.last_id += 1
        self.touched[self.last_id] = fiber

    def apply(self, edit: Edit) -> None:
        match edit:
            case Delete():
                self.touched.update(dict.fromkeys(edit.fibers))
            case Split():
                self.split(edit)
            case Join():
                self.join(edit)
            case Draw():
                self.draw(edit)

    def split(self, edit: Split) -> None:
        fiber = self.fiber(edit.fiber)
        places = nearest_places(fiber.points[:-1], fiber.points[1:], np.array(edit.at), self.scale)
        step = np.linalg.norm((places - edit.at) * self.scale, axis=1).argmin()
        cut = places[step]
        before = _without_repeats(np.vstack([fiber.points[: step + 1], cut]))
        after = _without_repeats(np.vstack([cut, fiber.points[step + 1 :]]))
        if min(self.length(before), self.length(after)) < _SHORTEST_PIECE:
            raise InputError("That is the fiber's end. Split it further along.")
        self.touched[edit.fiber] = replace(fiber, points=before)
        self.add(replace(fiber, points=after))

    def join(self, edit: Join) -> None:
        first, second = map(self.fiber, edit.fibers)
        if edit.fibers[0] == edit.fibers[1]:
            raise InputError("A fiber cannot be joined to itself. Choose another one.")
        ways = [(first.points[::a], second.points[::b]) for a in (1, -1) for b in (1, -1)]
        head, tail = min(ways, key=lambda way: self.length(np.array([way[0][-1], way[1][0]])))
        points = _without_repeats(np.vstack([head, filled(np.array([head[-1], tail[0]])), tail]))
        self.check_in_one_slice(points)
        traits = np.ma.masked_invalid([first.traits, second.traits])
        mean = np.ma.average(traits, axis=0, weights=[self.length(head), self.length(tail)])
        self.touched[edit.fibers[0]] = _Fiber(points, np.ma.filled(mean, np.nan))
        self.touched[edit.fibers[1]] = None

    def draw(self, edit: Draw) -> None:
        corners = np.clip(edit.points, 0, np.array(self.network.frame.shape) - 1)
        if self.length(corners) < _SHORTEST_PIECE:
            raise InputError("The drawn fiber has no length inside the image. Draw it again.")
        self.check_in_one_slice(corners)
        self.add(_Fiber(filled(corners), np.array([np.nan, np.nan, np.nan, 0])))

    def check_in_one_slice(self, points: np.ndarray) -> None:
        if self.network.frame.planar and np.ptp(points[:, 0]) > 0.5:
            raise InputError("In 2D mode a fiber lies in one slice. Stay in the slice, or analyse in 3D.")

    def finish(self) -> FiberNetwork:
        """Fibers keep their order, and new ones come last. The stretches between touched ones are copied whole."""
        network, lines, start = self.network, [], 0
        places = np.flatnonzero(np.isin(network.ids, list(self.touched)))
        ids, counts = network.ids, np.diff(network.offsets)
        traits = np.column_stack([network.widths, network.intensities, network.periods, network.in_sheet])
        for place in places.tolist():
            lines.append(network.points[start : network.offsets[place]])
            start, counts[place] = network.offsets[place + 1], 0
            if fiber := self.touched[int(ids[place])]:
                lines.append(fiber.points)
                counts[place], traits[place] = len(fiber.points), fiber.traits
        new = {key: fiber for key, fiber in self.touched.items() if fiber and key > self.last_found_id}
        lines += [network.points[start:], *(fiber.points for fiber in new.values())]
        kept = counts > 0
        widths, intensities, periods, in_sheet = np.vstack(
            [traits[kept], *(fiber.traits for fiber in new.values())], dtype=np.float32
        ).T.copy()
        edited = FiberNetwork(
            network.frame,
            np.concatenate(lines, dtype=np.float32),
            offsets_from_counts(np.r_[counts[kept], [len(fiber.points) for fiber in new.values()]].astype(np.int64)),
            np.r_[ids[kept], np.array(list(new), ids.dtype)],
            widths,
            intensities,
            periods,
            in_sheet > 0.5,
        )
        return reconnect(network, edited, list(self.touched))


def check_edit(network: FiberNetwork, edit: Edit) -> None:
    """Raises the reason why the edit cannot be made."""
    Editor(network).apply(edit)


def apply_edits(tracing: Tracing, edits: Sequence[Edit]) -> Tracing:
    """Junctions are found anew around the edits, and the edits go into the run's record."""
    if not edits:
        return tracing
    editor = Editor(tracing.network)
    for edit in edits:
        editor.apply(edit)
    run = tracing.run.model_copy(update={"edits": tuple(edit.model_dump(mode="json") for edit in edits)})
    network, touched = editor.finish(), np.array(list(editor.touched))
    sarcomeres = tracing.sarcomeres and tracing.sarcomeres.on_fibers(network, touched, touched)
    return replace(tracing, network=network, run=run, sarcomeres=sarcomeres)
