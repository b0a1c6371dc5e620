"""The main job: from a volume to measured fibers."""

import os

import numpy as np

from fiberstudio.core.errors import SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.volume import ArrayVolume, Volume
from fiberstudio.io import open_input
from fiberstudio.io.masks import as_analysed
from fiberstudio.project.models import with_model_filters
from fiberstudio.workflows.channels import OtherChannels
from fiberstudio.workflows.measure import Analysis, measure
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.movie import trace_movie


def analyze(
    source: str | os.PathLike[str] | np.ndarray | Volume, recipe: Recipe | None = None, *, progress: Progress = SILENT
) -> Analysis:
    """Trace and measure the fibers of one volume.

    Parameters
    ----------
    source : path, ndarray or Volume
        A file, a folder of slices, a (y, x) or (z, y, x) array, or what `open_volume` returns.
    recipe : Recipe, optional
        The settings. By default they come from the file or are estimated from the image.
    progress : Progress, optional
        Receives updates and notes, and can cancel.

    Returns
    -------
    Analysis
        The tables and the summary. Nothing is written until its `save` is called.

    Raises
    ------
    FiberStudioError
        If the file cannot be read or a setting does not fit it.

    Examples
    --------
    >>> mask = np.zeros((40, 80), bool)
    >>> mask[20:23, 10:70] = True
    >>> result = fiberstudio.analyze(mask, fiberstudio.Recipe(from_mask=True))
    >>> result.summary["fiber_count"], round(result.summary["alignment"], 1)
    (1, 1.0)
    """
    if not isinstance(recipe := recipe or Recipe(), Recipe):
        raise SettingError(f"The recipe must be a fiberstudio.Recipe, such as Recipe(channel=2), not {recipe!r}.")
    recipe = with_model_filters(recipe)
    if isinstance(source, str | os.PathLike):
        with open_input(os.fspath(source), recipe) as volume:
            return analyze(volume, recipe, progress=progress)
    volume = source if isinstance(source, Volume) else ArrayVolume(np.asarray(source))
    if recipe.all_times:
        return measure(trace_movie(volume, recipe, progress.part(0, 0.98)), progress=progress.part(0.98, 1))
    volume = as_analysed(volume, recipe)
    channels = OtherChannels(volume, recipe)
    fibers, others = progress.part(0, 0.95 * channels.fiber_share), progress.part(0.95 * channels.fiber_share, 0.95)
    tracing = channels.added_to(method_of(recipe).trace(volume, recipe, fibers), volume, others)
    return measure(tracing, progress=progress.part(0.95, 1))
