"""From a tracing to its tables."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import Result, Tracing
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.core.volume import Volume
from fiberstudio.export.kinds import check_kinds
from fiberstudio.export.tables import Dialect
from fiberstudio.filters.tissue import Outline, cell_size, find_outline
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.metrics.clipping import Clipped, clip
from fiberstudio.metrics.fibers import Geometry, fiber_table, junction_table, measure_geometry
from fiberstudio.metrics.limits import emptied_summary, emptied_table
from fiberstudio.metrics.sarcomeres import fiber_medians, is_striated
from fiberstudio.metrics.selection import Selection, cell_areas, slice_areas
from fiberstudio.metrics.steps import map_steps
from fiberstudio.metrics.summary import Tissue, slice_table, summarize

_STAGE = "Measuring"


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """What `analyze` returns: `.fibers`, `.junctions` and `.slices` are polars tables, `.summary` is a dict."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What was chosen or assumed, as the command prints it."""
        return self.tracing.run.notes

    def save(
        self,
        folder: str | PathLike[str],
        *,
        kinds: Iterable[str] = (),
        dialect: Dialect = "comma",
        source: Volume | None = None,
        progress: Progress = SILENT,
    ) -> Path:
        """Write the result files, and bring the folder's summary and study up to date.

        Parameters
        ----------
        folder : path
            The output folder. An earlier result of the same image is replaced; if it was edited or cannot be made
            again, it moves to ``superseded/``.
        kinds : iterable of str
            Further exports, as for ``--export``.
        dialect : {"comma", "semicolon"}
            `semicolon` also writes a decimal comma.
        source : Volume, optional
            The analysed array, for the exports that need the image again.
        progress : Progress, optional

        Returns
        -------
        Path
            The volume's own folder.

        Examples
        --------
        >>> fiberstudio.analyze("heart.tif").save("results", kinds=["graphml"]).name
        'heart'
        """
        from fiberstudio.workflows.batch import Options
        from fiberstudio.workflows.saving import save_one

        return save_one(self, Path(folder), Options(kinds=check_kinds(kinds), dialect=dialect), source, progress)

    def __repr__(self) -> str:
        return f"<Analysis of {self.tracing.name!r}: {len(self.fibers):,} fibers, {len(self.junctions):,} junctions>"


def _outline(tracing: Tracing, geometry: Geometry) -> Outline:
    network = tracing.network
    spacing = cell_size(network.frame)
    samples = map_steps(lambda steps: steps.pieces(spacing)[0], network)
    return find_outline(tracing.thumbnail, network.frame, samples, len(network), geometry.fiber_amounts[1].sum())


def measure(tracing: Tracing, *, progress: Progress = SILENT) -> Analysis:
    """Apply the regions, rim margin, slices and axis of the tracing's recipe, and measure what is left."""
    recipe, limits = tracing.run.recipe, tracing.run.unmeasurable
    progress.update(0.0, _STAGE)
    geometry = measure_geometry(tracing.network)
    progress.update(0.2, _STAGE)
    outline = _outline(tracing, geometry)
    selection = Selection.of(tracing, outline.mask)
    mask = selection.tissue(outline.mask)
    progress.update(0.4, _STAGE)
    kept = Clipped(tracing.network, tracing.network.ids, np.zeros(len(tracing.network), bool))
    if not selection.is_everything:
        kept = clip(tracing.network, selection.holds)
        progress.update(0.6, _STAGE)
        geometry = measure_geometry(kept.network)
    sarcomeres, muscle = tracing.sarcomeres, tracing.thumbnail.muscle
    if sarcomeres is not None:
        if not selection.is_everything:
            sarcomeres = sarcomeres.take(selection.holds(sarcomeres.middles.T))
            sarcomeres = sarcomeres.on_fibers(
                kept.network, kept.traced_ids[kept.was_cut], kept.network.ids[kept.was_cut]
            )
        if not is_striated(sarcomeres):
            sarcomeres, muscle = Sarcomeres(), None if muscle is None else np.zeros_like(muscle)
        kept = replace(kept, network=replace(kept.network, periods=fiber_medians(sarcomeres, kept.network.ids)))
    progress.update(0.7, _STAGE)

    axis = outline.axis if recipe.axis_angle is None else recipe.axis_angle
    tissue = Tissue(
        footprint=cell_areas(tracing, mask.max(axis=0, keepdims=True)).item(),
        slice_areas=slice_areas(tracing, mask).ravel(),
        slices=selection.slices,
        axis=None if axis is None else float(wrap_angle(axis)),
        muscle_areas=None
        if muscle is None
        else slice_areas(tracing, muscle * mask).ravel() / np.iinfo(muscle.dtype).max,
    )
    fibers = fiber_table(
        kept.network,
        geometry,
        axis=tissue.axis,
        typical_width=tracing.run.estimates.fiber_width,
        was_cut=kept.was_cut,
        traced_ids=kept.traced_ids,
    )
    progress.update(0.85, _STAGE)
    analysis = Analysis(
        tracing=tracing,
        network=kept.network,
        tissue=mask,
        fibers=emptied_table(fibers, {kind: why for kind, why in limits.items() if kind != "amount"}),
        junctions=junction_table(kept.network),
        slices=emptied_table(slice_table(kept.network, geometry, fibers, tissue, sarcomeres), limits),
        summary=emptied_summary(summarize(tracing.name, kept.network, geometry, fibers, tissue, sarcomeres), limits),
        sarcomeres=sarcomeres or Sarcomeres(),
    )
    if tracing.components is None:
        return analysis
    from fiberstudio.metrics.thesis import with_thesis_measures

    return with_thesis_measures(analysis, selection.holds)
