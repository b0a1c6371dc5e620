"""A sample for every series of a file."""

from collections.abc import Iterable, Iterator

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.io import open_input


def every_series(samples: Iterable[Sample], recipe: Recipe) -> Iterator[Sample]:
    """A mosaic counts once, without its tiles. A sample that names its series stays, as does one that cannot open."""
    for sample in samples:
        try:
            with open_input(sample.file, recipe.changed(**{**sample.settings, "series": 1})) as volume:
                numbers = volume.distinct_series
        except FiberStudioError:
            numbers = range(1, 2)
        for number in [sample.settings["series"]] if "series" in sample.settings else numbers:
            yield sample.model_copy(update={"settings": {**sample.settings, "series": number}})
