"""The tables of a movie: a row a time point, a row a beat, and a row for each piece of muscle that was followed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.frame import Frame
from fiberstudio.core.movie import Movie, Pieces
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.metrics.angles import mean_angle
from fiberstudio.metrics.beats import LONGEST_INTERVAL, Beat, find_beats
from fiberstudio.metrics.channels import AnyResult
from fiberstudio.metrics.steps import nearest_slice
from fiberstudio.metrics.summary import rounded
from fiberstudio.metrics.tables import positions, tidy

PIECE_SIDE = 2.5
"""In sarcomere lengths, unless that would make more than `MOST_PIECES`."""
MOST_PIECES = 1500
FEWEST_PIECES = 3
LOST_FRAME = 0.3
"""A time point in which a smaller share of the pieces is found has no length."""
LOST_WITHOUT_STRIPES = 0.8
"""The same where no sarcomeres were found, so that the pieces may have matched by chance."""
FOLLOWED = 0.9
"""A piece counts if it is found in this share of the other time points."""


def pieces_of(sarcomeres: Sarcomeres, frame: Frame, slice_step: float) -> Pieces:
    """The squares with sarcomeres in the working slice that has most, which spans `slice_step` of the input's."""
    layers = (nearest_slice(sarcomeres.middles[:, 0], frame) // slice_step).astype(int)
    own = sarcomeres.take(layers == np.bincount(layers).argmax())
    side, places = PIECE_SIDE * float(np.median(own.lengths)), own.middles[:, 1:] * frame.voxel[1:]
    while (squares := np.unique(places // side, axis=0, return_inverse=True)[1].ravel()).max() >= MOST_PIECES:
        side *= 1.1
    _, down, right = (own.spans * np.array(frame.voxel)).T
    doubled = np.exp(2j * np.arctan2(-down, right))
    columns = dict(zip("zyx", own.middles.T, strict=True)) | {"cos": doubled.real, "sin": doubled.imag}
    table = pl.DataFrame({"square": squares, "length": own.lengths, **columns}).group_by("square")
    means = table.agg(pl.col(*columns).mean(), pl.col("length").median()).sort("square")
    angles = mean_angle(means["cos"].to_numpy() + 1j * means["sin"].to_numpy())
    return Pieces(side, means.select(*"zyx").to_numpy(), angles.astype(np.float32), means["length"].to_numpy())


def with_times(
    result: AnyResult, rows: list[dict[str, Any]], movie: Movie, holds: Callable[[np.ndarray], np.ndarray]
) -> AnyResult:
    """`rows` are the summaries of all time points, and `holds` tells which places are measured."""
    unit, pieces = result.network.frame.unit, movie.pieces
    interval = result.tracing.run.recipe.frame_interval or movie.interval
    needed = np.array([LOST_FRAME if row["sarcomere_count"] else LOST_WITHOUT_STRIPES for row in rows])
    chosen, is_seen = _followed(pieces, holds(pieces.centers.T), needed)
    lengths, noise = np.full(len(rows), np.nan), 0.0
    if len(chosen):
        lengths[is_seen], noise = _curve(pieces, chosen, is_seen)
    beats = [] if (interval or 0) > LONGEST_INTERVAL else find_beats(lengths, noise)
    table = _beat_table(beats, unit, interval)
    means = table.drop("beat", "peak_time").mean().row(0, named=True)
    rests = [beat.rest_at for beat in beats], [beat.resting for beat in beats]
    resting = np.interp(np.arange(len(rows)), *rests) if beats else np.nan
    times = tidy(
        {
            "time": np.arange(1, len(rows) + 1),
            "time_s": np.arange(len(rows)) * (interval or np.nan),
            f"followed_sarcomere_length_{unit}": lengths,
            "shortening": 1 - lengths / resting,
        }
    ).hstack(pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64}))
    tables = {"times": times, "beats": table, "shortening": _local_shortening(pieces, chosen, beats, unit)}
    has_curve = np.isfinite(lengths).sum() > 1
    summary = result.summary | rounded({"beat_count": len(beats) if has_curve else None, **means})
    return replace(result, summary=summary, extra_tables=result.extra_tables | tables)


def _followed(pieces: Pieces, is_measured: np.ndarray, needed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pieces that count, which are the same at all times, and whether each time point has its `needed` share."""
    if is_measured.sum() >= FEWEST_PIECES:
        is_found = np.isfinite(pieces.strains[:, is_measured])
        is_seen = is_found.mean(axis=1) >= needed
        is_followed = is_found[is_seen].sum(axis=0) >= max(FOLLOWED * is_seen.sum(), 1)
        if is_followed.sum() >= FEWEST_PIECES:
            is_seen &= is_found[:, is_followed].mean(axis=1) >= LOST_FRAME
            return np.flatnonzero(is_measured)[is_followed], is_seen
    return np.zeros(0, int), np.zeros(len(pieces.strains), bool)


def _curve(pieces: Pieces, chosen: np.ndarray, is_seen: np.ndarray) -> tuple[np.ndarray, float]:
    """The length at each time point that has one, and its noise, by how far two halves of the pieces disagree."""
    medians, differences, seen = [], [], pieces.strains[np.ix_(is_seen, chosen)]
    for row in seen:
        strains = row.astype(np.float64)
        strains = strains[np.isfinite(strains)]
        medians.append(np.median(strains))
        differences.append(np.median(strains[::2]) - np.median(strains[len(strains) > 1 :: 2]))
    length, gain = float(np.median(pieces.lengths[chosen])), _median_gain(seen, np.array(medians))
    # From one time point to the next, since the halves of an uneven tissue also differ in how far they shorten.
    jitter = float(np.median(np.abs(np.diff(differences)))) if len(differences) > 1 else 0.0
    return length * (1 + gain * np.array(medians)), length * gain * 1.48 * jitter / np.sqrt(8)


def _median_gain(strains: np.ndarray, curve: np.ndarray) -> float:
    """The median piece's slope against the curve, from (time points, pieces).

    Where some pieces shorten far less than most, noise draws the median of a single time point towards them. A slope
    rests on all time points, so it has far less noise.
    """
    slopes = []
    for own in strains.T:
        known = curve[is_found := np.isfinite(own)]
        if np.ptp(known):
            slopes.append(np.cov(known, own[is_found])[0, 1] / np.var(known, ddof=1))
    return abs(float(np.median(slopes))) if slopes else 1.0


def _beat_table(beats: list[Beat], unit: str, interval: float | None) -> pl.DataFrame:
    peaks, _, resting, shortest, to_peak, to_half = np.array(beats, float).reshape(-1, len(Beat._fields)).T
    per_frame, suffix = (interval, "s") if interval else (1.0, "frames")
    return tidy(
        {
            "beat": np.arange(1, len(beats) + 1),
            "peak_time": np.rint(peaks).astype(np.int64) + 1,
            "shortening": 1 - shortest / resting,
            f"resting_sarcomere_length_{unit}": resting,
            f"shortest_sarcomere_length_{unit}": shortest,
            f"time_to_peak_{suffix}": to_peak * per_frame,
            f"time_to_half_relaxation_{suffix}": to_half * per_frame,
            f"beat_interval_{suffix}": np.diff(peaks, prepend=np.nan) * per_frame,
        }
    )


def _local_shortening(pieces: Pieces, chosen: np.ndarray, beats: list[Beat], unit: str) -> pl.DataFrame:
    """At the tissue's peaks, as the mean over beats. Muscle that its neighbours stretch has less than 0."""
    chosen = chosen if beats else chosen[:0]
    times = np.array([(beat.rest_at, round(beat.peak)) for beat in beats], int).reshape(-1, 2).T
    rests, peaks = (np.ma.masked_invalid(1.0 + pieces.strains[np.ix_(own, chosen)].astype(float)) for own in times)
    return tidy(
        {
            **positions(pieces.centers[chosen]),
            "angle_deg": pieces.angles[chosen],
            f"resting_sarcomere_length_{unit}": np.ma.filled(rests.mean(axis=0) * pieces.lengths[chosen], np.nan),
            "shortening": np.ma.filled((1 - peaks / rests).mean(axis=0), np.nan),
        }
    )
