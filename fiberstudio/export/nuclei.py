"""Nuclei as pictures: their outlines on the overview, and their numbers on the input's own voxels."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import Nuclei

NUCLEUS_COLOR = (255, 255, 255)


def draw_outlines(picture: Image.Image, nuclei: Nuclei, frame: Frame) -> None:
    """As seen from above, on a picture of the whole frame."""
    labels = np.asarray(Image.fromarray(nuclei.plane(None, frame.shape)).resize(picture.size, Image.Resampling.NEAREST))
    edges = np.diff(labels, axis=0, prepend=labels[:1]) | np.diff(labels, axis=1, prepend=labels[:, :1])
    picture.paste(NUCLEUS_COLOR, mask=Image.fromarray(edges != 0))


def label_planes(nuclei: Nuclei, frame: Frame) -> Iterator[np.ndarray]:
    """For each slice of the input: the `nucleus_id` at each pixel, or 0."""
    for z in range(frame.shape[0]):
        labels, cells = nuclei.plane(z, frame.shape), []
        for axis, shift in enumerate(frame.shifts[z] if frame.shifts else (0, 0), 1):
            places = np.floor((np.arange(frame.shape[axis]) - shift + 0.5) / nuclei.step[axis]).astype(int)
            cells.append(places.clip(-1, labels.shape[axis - 1]) + 1)
        yield np.pad(labels, 1)[np.ix_(*cells)]
