"""Tracing a labelled image exactly as an analysis would, and scoring that against its labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from fiberstudio.core.geometry import overlap
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box, box_shape, box_start, clip_box
from fiberstudio.metrics.agreement import centerline_scores, fiber_scores, pixel_scores
from fiberstudio.metrics.fibers import fiber_table, measure_geometry
from fiberstudio.metrics.steps import map_steps
from fiberstudio.metrics.within import fibers_within
from fiberstudio.tracing.connect import connect
from fiberstudio.workflows.training.labels import Labels, feed_of


def dense_points(network: FiberNetwork) -> np.ndarray:
    """(n, 3) voxel positions along the fibers, under a pixel apart."""
    spacing = 0.7 * min(network.frame.voxel)
    return np.hstack(list(map_steps(lambda steps: steps.pieces(spacing)[0], network))).T


def measured_fibers(network: FiberNetwork) -> pl.DataFrame:
    """Junctions are found from the centerlines alone, so that tracing and truth are treated alike."""
    linked = connect(network)
    return fiber_table(linked, measure_geometry(linked))


class Scorer:
    """For the complete areas of one image that lie in `part`. `changes` are settings that differ from its recipe."""

    def __init__(self, labels: Labels, part: Box, progress: Progress) -> None:
        part = clip_box(part, labels.volume.shape)
        self.labels = labels
        self.areas = [area for area in (overlap(area, part) for area in labels.areas) if all(box_shape(area))]
        self.truth = self._joined([fibers_within(labels.truth, area, flat=False) for area in self.areas])
        self.feed = feed_of(labels.volume, labels.recipe, progress)

    def trace(self, **changes: object) -> FiberNetwork:
        feed = self.feed.changed(**changes)
        flat = self.truth.frame.planar and not feed.planar
        networks = feed.fibers(self.areas)
        if any(stroke.from_model for stroke in self.labels.strokes):  # Such labels lack the lines of sheets.
            networks = [network.take(~network.in_sheet) for network in networks]
        pieces = zip(networks, self.areas, strict=True)
        return self._joined(
            [fibers_within(network, area, flat=flat and box_shape(area)[0] == 1) for network, area in pieces]
        )

    def line_scores(self, traced: FiberNetwork) -> dict[str, float]:
        both = {"centerline": centerline_scores(traced, self.truth), "fiber": fiber_scores(traced, self.truth)}
        return {f"{kind}_{name}": value for kind, scores in both.items() for name, value in scores._asdict().items()}

    def probability(self, **changes: object) -> np.ndarray:
        """Of every voxel of the areas, as one row."""
        feed = self.feed.changed(**changes)
        return np.concatenate([feed.probability(area).ravel() for area in self.areas])

    def pixel_scores(self, probability: np.ndarray, threshold: float) -> dict[str, float]:
        return pixel_scores(probability, self.true_voxels, threshold)._asdict()

    def by_area(self, voxels: np.ndarray) -> list[np.ndarray]:
        """Such a row as an array (z, y, x) for each area."""
        shapes = [box_shape(area) for area in self.areas]
        pieces = np.split(voxels, np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    @cached_property
    def true_voxels(self) -> np.ndarray:
        """The mask as it was given, or else the centerlines one voxel wide."""
        if self.labels.mask is not None:
            return np.concatenate([self.labels.mask[area].ravel() for area in self.areas])
        voxels, masks = np.rint(dense_points(self.truth)).astype(int), []
        for area in self.areas:
            mask, within = np.zeros(box_shape(area), bool), voxels - box_start(area)
            mask[*within[((within >= 0) & (within < mask.shape)).all(axis=1)].T] = True
            masks.append(mask.ravel())
        return np.concatenate(masks)

    def _joined(self, networks: Sequence[FiberNetwork]) -> FiberNetwork:
        lines = [network.polyline(index) for network in networks for index in range(len(network))]
        return FiberNetwork.from_polylines(self.labels.truth.frame, lines)
