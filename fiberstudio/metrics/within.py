"""The fibers that lie in a box, for scoring part of an image."""

import numpy as np

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.tiles import Box, box_shape, box_start
from fiberstudio.metrics.clipping import clip

SEEN_SLICES = 0.9
"""A fiber this near a slice shows in it."""


def fibers_within(network: FiberNetwork, box: Box, *, flat: bool) -> FiberNetwork:
    """The parts of the fibers in a box. `flat`: the box is one slice, and the fibers that show in it are laid in it."""
    low = np.array(box_start(box), float) - 0.5
    high = low + box_shape(box)
    if flat:
        low[0], high[0] = box[0].start - SEEN_SLICES, box[0].start + SEEN_SLICES
    inside = clip(network, lambda points: ((low <= points.T) & (high >= points.T)).all(axis=1)).network
    if flat:
        inside.points[:, 0] = box[0].start
    return inside
