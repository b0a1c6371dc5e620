"""The old model against the new one, on labels that training never saw."""

from collections.abc import Sequence

import numpy as np

from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.verdict import Verdict
from fiberstudio.workflows.training.data import HeldOut
from fiberstudio.workflows.training.scoring import Scorer

MEASURES = ("centerline_f1", "centerline_precision", "centerline_recall", "fiber_f1")


def compare_on_held_out(held_out: Sequence[HeldOut], old: Recipe, new: Recipe, progress: Progress) -> Verdict | None:
    """Images count by their number of true fibers. A refiner is judged by whole fibers, since that is its job."""
    scores, counts = [], []
    for number, piece in enumerate(held_out):
        progress.update(number / len(held_out), "Comparing with the old model")
        with piece.image.open(old) as labels:
            scorer = Scorer(labels, piece.part, progress)
            if len(scorer.truth):
                both = [scorer.line_scores(scorer.trace(model=each.model, refiner=each.refiner)) for each in (old, new)]
                scores.append([[row[name] for name in MEASURES] for row in both])
                counts.append(len(scorer.truth))
    if not counts:
        return None
    before, after = (dict(zip(MEASURES, row, strict=True)) for row in np.average(scores, 0, counts).round(4).tolist())
    if new.refiner:
        return Verdict(f"{old.model} alone", before, after, sum(counts), "fiber_f1")
    return Verdict(old.model, before, after, sum(counts), "centerline_f1")
