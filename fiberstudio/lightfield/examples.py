"""Examples for training: uint8 (plane, channel, y, x), whose last channel is the truth."""

import numpy as np

from fiberstudio.lightfield.evidence import gather_evidence
from fiberstudio.lightfield.views import LightField

PLANE_AXIS = {"f": 0, "h": 1, "v": 2}
"""The axis of (z, y, x) along which each network's planes are stacked: F sees (y, x), H (z, x) and V (z, y)."""


def example_of(field: LightField, disparities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    visible = truth & field.seen[field.central]
    return np.concatenate([gather_evidence(field, disparities), visible[:, None]], axis=1)


def plane_example_of(focal: np.ndarray, field: LightField, truth: np.ndarray) -> np.ndarray:
    """For F, H and V, from the bytes of a focal stack."""
    return np.stack([focal, truth & field.seen[field.central]], axis=1)
