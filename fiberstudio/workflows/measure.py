"""From a tracing to its tables."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import MEASURING_SETTINGS, Recipe
from fiberstudio.core.result import Result, Tracing
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.core.volume import Volume
from fiberstudio.export.kinds import check_kinds
from fiberstudio.export.tables import Dialect
from fiberstudio.filters.tissue import Outline, cell_size, find_outline
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.metrics.channels import with_intensities
from fiberstudio.metrics.clipping import Clipped, clip
from fiberstudio.metrics.fibers import Geometry, fiber_table, junction_table, measure_geometry
from fiberstudio.metrics.limits import emptied_summary, emptied_table
from fiberstudio.metrics.nuclei import with_nuclei
from fiberstudio.metrics.sarcomeres import MOST_BY_CHANCE, fiber_medians, is_striated
from fiberstudio.metrics.selection import Selection, cell_areas, slice_areas
from fiberstudio.metrics.steps import map_steps
from fiberstudio.metrics.summary import Tissue, slice_table, summarize
from fiberstudio.metrics.times import with_times
from fiberstudio.project.results import unpacked
from fiberstudio.workflows.regions import with_regions

_STAGE = "Measuring"


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """What `analyze` returns.

    Attributes
    ----------
    fibers, junctions, slices : polars.DataFrame
        As in the files of those names.
    summary : dict
        The volume's row of ``summary.csv``.
    extra_tables : dict of polars.DataFrame
        `nuclei` where they were looked for, and `times`, `beats` and `shortening` for a movie.

    Examples
    --------
    >>> result = fiberstudio.analyze("heart.tif")
    >>> len(result.fibers) == result.summary["fiber_count"]
    True
    """

    @property
    def notes(self) -> tuple[str, ...]:
        """What was chosen or assumed, as the command prints it."""
        return self.tracing.run.notes

    def at(self, time: int) -> "Analysis":
        """One time point, from 1, of a movie that was analysed with ``time="all"``, measured like this one."""
        return measure(time_point(self.tracing, time))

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

        options = Options(kinds=check_kinds(kinds), dialect=dialect)
        return save_one(with_regions(self, measure), Path(folder), options, source, progress)

    def __repr__(self) -> str:
        return f"<Analysis of {self.tracing.name!r}: {len(self.fibers):,} fibers, {len(self.junctions):,} junctions>"


def with_outline(tracing: Tracing) -> Tracing:
    """So that it can be stored without its picture, and measured again at less cost."""
    outline = _outline(tracing, measure_geometry(tracing.network))
    return replace(tracing, thumbnail=replace(tracing.thumbnail, outline=(outline.mask, outline.axis)))


def _outline(tracing: Tracing, geometry: Geometry) -> Outline:
    if tracing.thumbnail.outline:
        return Outline(*tracing.thumbnail.outline)
    network = tracing.network
    spacing = cell_size(network.frame)
    samples = map_steps(lambda steps: steps.pieces(spacing)[0], network)
    return find_outline(tracing.thumbnail, network.frame, samples, len(network), geometry.fiber_amounts[1].sum())


def measure(tracing: Tracing, *, progress: Progress = SILENT) -> Analysis:
    """Apply the regions, rim margin, slices and axis of the tracing's recipe, and measure what is left."""
    if not (movie := tracing.movie):
        return _measure_once(tracing, progress)[0]
    recipe = tracing.run.recipe
    analysis, selection = _measure_once(tracing, progress.part(0, 0.05))
    if (key := rows_key(recipe)) not in movie.rows:
        parts = enumerate(progress.part(0.05, 1).parts(len(movie)), 1)
        rows = [_measure_once(time_point(tracing, time), part)[0].summary for time, part in parts]
        movie.rows.clear()
        movie.rows[key] = rows
    rows = [analysis.summary if time == recipe.time else row for time, row in enumerate(movie.rows[key], 1)]
    return with_times(analysis, rows, movie, selection.holds)


def rows_key(recipe: Recipe) -> str:
    """What the summaries of a movie's other time points depend on, once they are traced."""
    return recipe.model_dump_json(include=set(MEASURING_SETTINGS) - {"nucleus_edits", "frame_interval"})


def time_point(tracing: Tracing, time: int) -> Tracing:
    """Any time point of a movie's tracing, from 1, before regions. Corrections belong to the recipe's own."""
    recipe = tracing.run.recipe
    if not 1 <= time <= len(tracing.movie or ()) and time != recipe.time:
        analysed = f"1 to {len(tracing.movie)}" if tracing.movie else f"{recipe.time}, or analyse with time='all'"
        raise InputError(f"{tracing.name}: time point {time} was not analysed. Choose {analysed}.")
    if time == recipe.time or not tracing.movie:
        return replace(tracing, movie=None)
    stored = unpacked(tracing.movie.frames[time - 1])
    own = recipe.model_copy(update={"time": time, "all_times": False, "nucleus_edits": None})
    return replace(stored, run=stored.run.model_copy(update={"recipe": own, "input": tracing.run.input}))


def _measure_once(tracing: Tracing, progress: Progress) -> tuple[Analysis, Selection]:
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
            is_doubtful = len(sarcomeres) > MOST_BY_CHANCE
            sarcomeres, muscle = Sarcomeres(), None if is_doubtful or muscle is None else np.zeros_like(muscle)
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
    analysis = with_nuclei(with_intensities(analysis), selection.holds)
    if tracing.components is None:
        return analysis, selection
    from fiberstudio.metrics.thesis import with_thesis_measures

    return with_thesis_measures(analysis, selection.holds), selection
