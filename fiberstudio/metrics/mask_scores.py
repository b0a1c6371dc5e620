"""Scoring a segmented volume against its true mask."""

import numpy as np

from fiberstudio.metrics.agreement import pixel_scores


def mask_scores(mask: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    """The light-field paper's measures, and Dice. The first six are shares of all voxels."""
    scores = pixel_scores(mask, truth)
    tp, fp, fn, tn = scores[:4]
    parts = {"tp": tp, "tn": tn, "fp": fp, "fn": fn, "true_pixels": tp + tn, "false_pixels": fp + fn}
    rates = {"precision": (tp, fp), "recall": (tp, fn), "tnr": (tn, fp), "fpr": (fp, tn), "fnr": (fn, tp)}
    return {
        **{name: count / truth.size for name, count in parts.items()},
        **{name: part / (part + rest) if part + rest else None for name, (part, rest) in rates.items()},
        "dice": scores.dice,
    }


def best_threshold_mask(volume: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """At the threshold with the highest Dice, which only the truth can tell: the best that thresholding can do."""
    edges = np.histogram_bin_edges(volume, 400)
    found, hits = (np.cumsum(np.histogram(values, edges)[0][::-1])[::-1] for values in (volume, volume[truth]))
    return volume >= edges[np.argmax(hits / np.maximum(found + hits[0], 1))]
