"""From probabilities to numbered objects, with the user's corrections."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import ndimage

from fiberstudio.lightfield.bodies import Bodies
from fiberstudio.lightfield.record import ObjectEdit
from fiberstudio.lightfield.splitting import halves, touching_cells
from fiberstudio.lightfield.working_grid import places_among, plane_at

_REACH = 2
"""Voxels by which an object may have shrunk away from the place where it was corrected."""


class _Numbering:
    """Object n lies within `boxes[n - 1]`."""

    def __init__(self, mask: np.ndarray) -> None:
        bodies = Bodies.of(mask)
        self._filled = np.ravel_multi_index(bodies.places, mask.shape)
        self.labels, self.boxes = bodies.labels(mask.shape), bodies.boxes()

    def body(self, number: int) -> np.ndarray:
        return self.labels[self.boxes[number - 1]] == number

    def delete(self, number: int) -> None:
        self.labels[self.boxes[number - 1]][self.body(number)] = 0

    def split(self, number: int, into_parts: Callable[[np.ndarray], np.ndarray]) -> None:
        box, parts = self.boxes[number - 1], into_parts(self.body(number))
        for part in range(2, parts.max() + 1):
            self.boxes.append(box)
            self.labels[box][parts == part] = len(self.boxes)

    def nearest(self, voxel: np.ndarray) -> int:
        """0 if there is none within reach."""
        start = np.maximum(voxel - _REACH, 0)
        near = self.labels[tuple(map(slice, start, np.maximum(voxel + _REACH + 1, 0)))]
        places = np.argwhere(near)
        return int(near[tuple(places[np.square(places + start - voxel).sum(axis=1).argmin()])]) if len(places) else 0

    def in_order(self) -> np.ndarray:
        """Numbered from 1 without gaps, by their first voxel."""
        places = self._filled[self.labels.ravel()[self._filled] > 0]
        owners = self.labels.ravel()[places]
        numbers, firsts = np.unique(owners, return_index=True)
        new = np.zeros(len(self.boxes) + 1, np.uint16 if len(numbers) < 2**16 else np.uint32)
        new[numbers[firsts.argsort()]] = np.arange(1, len(numbers) + 1)
        labels = np.zeros(self.labels.shape, new.dtype)
        labels.ravel()[places] = new[owners]
        return labels


def number_objects(
    mask: np.ndarray, disparities: np.ndarray, *, min_voxels: int, split: bool, edits: Iterable[ObjectEdit] = ()
) -> tuple[np.ndarray, int]:
    """The objects of a (plane, y, x) mask, numbered from 1, and how many corrections found no object.

    Voxels that touch, even at a corner, are one object, unless `split` finds them to be several cells.
    """
    numbering, lapsed = _Numbering(mask), 0
    for number in range(1, len(numbering.boxes) + 1):
        if np.count_nonzero(numbering.body(number)) < min_voxels:
            numbering.delete(number)
        elif split:
            numbering.split(number, touching_cells)
    step = disparities[1] - disparities[0] if len(disparities) > 1 else 1
    for edit in edits:
        number = numbering.nearest(np.array([round((edit.disparity - disparities[0]) / step), edit.y, edit.x]))
        if not number:
            lapsed += 1
        elif edit.action == "delete":
            numbering.delete(number)
        else:
            numbering.split(number, halves)
    return numbering.in_order(), lapsed


def on_planes(
    labels: np.ndarray, probability: np.ndarray, level: float, known: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Numbered objects at the `known` disparities, cut at the `wanted` ones.

    An object that lies between two planes is shown in the nearer, so that the mask has every object of the table.
    """
    places = places_among(known, wanted)
    if np.array_equal(places, np.arange(len(labels))):
        return labels
    cut = np.zeros((len(wanted), *labels.shape[1:]), labels.dtype)
    for target, place in zip(cut, places, strict=True):
        near, far = (labels[index] for index in sorted([int(place), int(np.ceil(place))], key=lambda i: abs(i - place)))
        np.copyto(target, np.where(near, near, far), where=plane_at(probability, place) > level)
    boxes = ndimage.find_objects(labels)
    counts = np.bincount(cut[cut > 0], minlength=len(boxes) + 1)
    for number in np.flatnonzero(counts[1:] == 0) + 1:
        planes, *across = boxes[number - 1]
        outline = (labels[planes, *across] == number).any(axis=0)
        for plane in np.argsort(np.abs(wanted - known[planes].mean())):
            if (free := outline & (cut[plane, *across] == 0)).any():
                cut[plane, *across][free] = number
                break
    return cut
