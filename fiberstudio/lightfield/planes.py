"""The routes through three two-dimensional networks: what F, H and V see, and merging what they answer."""

from collections.abc import Mapping

import numpy as np

from fiberstudio.lightfield.evidence import to_bytes
from fiberstudio.lightfield.examples import PLANE_AXIS
from fiberstudio.lightfield.levels import focal_levels, measure_levels
from fiberstudio.lightfield.views import LightField


def focal_bytes(stack: np.ndarray, field: LightField | None) -> np.ndarray:
    """A focal stack of bright objects as the networks see it. `field` holds its views, if they are known."""
    levels = measure_levels(field) if field else focal_levels(stack)
    return np.stack([to_bytes((plane - levels.background) / levels.bright) for plane in stack])


def merge_evidence(focal: np.ndarray, three: Mapping[str, np.ndarray]) -> np.ndarray:
    """What the learned merge sees, with a probability of 0 at the byte of the background."""
    return np.stack([focal, *(three[name] // 2 + 32 for name in PLANE_AXIS)], axis=1)


def merged_by_vote(three: Mapping[str, np.ndarray]) -> np.ndarray:
    """The median, which passes a threshold exactly where two of the three do."""
    f, h, v = (three[name] for name in PLANE_AXIS)
    return np.maximum(np.minimum(f, h), np.minimum(np.maximum(f, h), v))


def merged_by_mean(three: Mapping[str, np.ndarray]) -> np.ndarray:
    f, h, v = (three[name] for name in PLANE_AXIS)
    return ((f.astype(np.uint16) + h + v + 1) // 3).astype(np.uint8)
