"""From single sarcomeres to their table and to the measures of a fiber, a slice or a volume."""

import math
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.frame import Frame
from fiberstudio.core.sarcomeres import AGREEMENT, LENGTHS_UM, LONG_PERIOD, POWER, Sarcomeres
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.metrics.tables import positions, tidy

FEWEST = 12
FEWEST_ON_A_FIBER = 2
MOST_BY_CHANCE = 80
"""More stripes than this that are not regular enough may still be muscle, whose share is then unknown and not 0."""
LEAST_SIGNIFICANCE = 3.0
"""In sigmas, of the stripes' agreement with those two sarcomeres on. Mere texture has none."""
_UNCLIPPED_VOTES = 0.75
"""The rest are clipped, so that a few bright places do not outvote all others."""
LEAST_ORDER_IN_BLUR = 0.5
FINEST_PIXELS = 3.5
"""Stripes that are closer than this in the input cannot be told from aliases."""


def why_not_sarcomeres(sarcomeres: Sarcomeres, frame: Frame) -> str | None:
    """If stripes of this size cannot be sarcomeres, or cannot be measured."""
    if not is_striated(sarcomeres):
        return None
    length = float(np.median(sarcomeres.lengths))
    if length < FINEST_PIXELS * max(frame.voxel[1:]):
        return "Sarcomeres were not measured: the stripes are too fine for the pixels."
    if frame.unit == "um" and not LENGTHS_UM[0] <= length <= LENGTHS_UM[1]:
        return (
            f"Sarcomeres were not measured: the stripes are {length:.3g} um apart, and a sarcomere is "
            f"{LENGTHS_UM[0]:g} to {LENGTHS_UM[1]:g} um long. If this is muscle, correct the pixel size."
        )
    return None


def is_biased_by_blur(sarcomeres: Sarcomeres) -> bool:
    """In a blurred image. Where their lengths vary, only the longer sarcomeres still show."""
    return is_striated(sarcomeres) and _order(sarcomeres) < LEAST_ORDER_IN_BLUR


def _order(sarcomeres: Sarcomeres) -> float:
    power = sarcomeres.regularity[:, POWER].sum(dtype=np.float64)
    return float(np.clip(_agreements(sarcomeres).sum() / max(power, 1e-9), 0, 1))


def _agreements(sarcomeres: Sarcomeres) -> np.ndarray:
    """How well the stripes around each sarcomere repeat at the typical length."""
    regularity = sarcomeres.regularity.astype(np.float32)
    periods = np.maximum(regularity[:, LONG_PERIOD] * sarcomeres.lengths, 1e-12)
    return np.asarray(regularity[:, AGREEMENT] * np.cos(4 * np.pi * (np.median(sarcomeres.lengths) / periods - 1)))


def is_striated(sarcomeres: Sarcomeres) -> bool:
    """Whether there are enough, and regular enough, to tell them from chance."""
    if len(sarcomeres) < FEWEST:
        return False
    # A stripe that only one half of its line shows is mostly noise, and in a dim tissue those are the many.
    votes = _agreements(sarcomeres).astype(np.float64) * sarcomeres.regularity[:, POWER].clip(0)
    votes = votes.clip(-(limit := np.quantile(np.abs(votes), _UNCLIPPED_VOTES)), limit)
    return bool(votes.sum() > LEAST_SIGNIFICANCE * math.sqrt(votes @ votes))


def sarcomere_measures(sarcomeres: Sarcomeres | None, unit: str) -> dict[str, Any]:
    """`None` stands for an analysis that did not look for them."""
    names = f"sarcomere_length_{unit}", f"sarcomere_length_sd_{unit}", "sarcomere_count", "sarcomere_order"
    if sarcomeres is None or not is_striated(sarcomeres):
        return dict(zip(names, (None, None, None if sarcomeres is None else 0, None), strict=True))
    lengths, order = sarcomeres.lengths.astype(np.float64), _order(sarcomeres)
    return dict(zip(names, (float(np.median(lengths)), float(lengths.std(ddof=1)), len(lengths), order), strict=True))


def fiber_medians(sarcomeres: Sarcomeres, ids: np.ndarray) -> np.ndarray:
    """For each of these fibers, the median of its sarcomeres; NaN if it has too few."""
    own = pl.DataFrame({"id": sarcomeres.fiber_ids.astype(np.int64), "length": sarcomeres.lengths})
    medians = own.group_by("id").agg(pl.col("length").median(), pl.len()).filter(pl.col("len") >= FEWEST_ON_A_FIBER)
    joined = pl.DataFrame({"id": ids.astype(np.int64)}).join(medians, on="id", how="left", maintain_order="left")
    return joined["length"].to_numpy().astype(np.float32)


def sarcomere_table(sarcomeres: Sarcomeres, frame: Frame) -> pl.DataFrame:
    """A row for each, at its middle."""
    _, down, right = (sarcomeres.spans * np.array(frame.voxel)).T
    return tidy(
        {
            "fiber_id": sarcomeres.fiber_ids,
            **positions(sarcomeres.middles),
            f"length_{frame.unit}": sarcomeres.lengths,
            "angle_deg": wrap_angle(np.degrees(np.arctan2(-down, right))).round(1),
        }
    )
