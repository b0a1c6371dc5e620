"""A model's fibers as annotations, for the user to correct."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.io import open_input
from fiberstudio.metrics.within import fibers_within
from fiberstudio.project.annotations import CompleteRegion, Stroke
from fiberstudio.workflows.training.labels import feed_of


def suggested_strokes(
    source: FiberNetwork | Path, recipe: Recipe, regions: Sequence[CompleteRegion], progress: Progress
) -> list[Stroke]:
    """The fibers that show in the regions, from a result or else traced from the file.

    The lines that stand for a sheet come from the field of muscle and lie on no centerline, so they are left out.
    """
    if isinstance(source, Path):
        with open_input(source, recipe) as volume:
            networks = feed_of(volume, recipe, progress).fibers([region.box for region in regions])
    else:
        networks = [source] * len(regions)
    strokes = []
    for network, region in zip(networks, regions, strict=True):
        seen = fibers_within(network.take(~network.in_sheet), region.box, flat=True)
        lines = [seen.polyline(index)[:, 1:].astype(float).round(2) for index in range(len(seen))]
        strokes += [
            Stroke(z=region.z, points=line.tolist(), from_model=True) for line in lines if np.ptp(line, 0).max() >= 1
        ]
    return strokes
