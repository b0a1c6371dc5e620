"""Pointing out volumes that differ from the rest of their study, since that can pass for an effect."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import VOLUME_SETTINGS, Recipe
from fiberstudio.core.result import RunRecord
from fiberstudio.core.sample import Sample
from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import UNKNOWN_SPACING, Spacing
from fiberstudio.io import open_input

_NAMED = 4


@dataclass(frozen=True)
class Header:
    """What a file says of itself, or why it cannot be opened."""

    shape: Shape = (0, 0, 0)
    spacing: Spacing = UNKNOWN_SPACING
    channels: tuple[str, ...] = ()
    series_count: int = 1
    timepoints: int = 1
    frame_interval: float | None = None
    problem: str = ""


def read_header(file: str, recipe: Recipe) -> Header:
    try:
        with open_input(file, recipe) as volume:
            times = volume.timepoints, volume.frame_interval
            return Header(volume.shape, volume.spacing, volume.channels, len(volume.series_names), *times)
    except FiberStudioError as error:
        return Header(problem=str(error))


def traits(header: Header, recipe: Recipe) -> dict[str, str]:
    """What should be the same for all volumes of a study, in words. Sizes are rounded, so that 1% does not count."""
    pixel, step = recipe.pixel_size or header.spacing.x, recipe.z_step or header.spacing.z
    return {
        "pixel size": f"{pixel:.3g} µm" if pixel else "unknown",
        "z step": "none (one slice)" if header.shape[0] == 1 else f"{step:.3g} µm" if step and pixel else "unknown",
        "channel names": ", ".join(sorted(header.channels)),
    }


def odd_ones(values: Mapping[str, str]) -> list[str]:
    """The keys whose value is not the commonest."""
    found = list(values.values())
    usual = max(dict.fromkeys(found), key=found.count, default=None)
    return [key for key, value in values.items() if value != usual]


def differences(traits_by_name: Mapping[str, Mapping[str, str]], remedy: str = "") -> list[str]:
    """A sentence for each trait that is not the same in all."""
    holders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, own in traits_by_name.items():
        for trait, value in own.items():
            holders[trait][value].append(name)
    sentences = []
    for trait, by_value in holders.items():
        if len(by_value) > 1:
            kinds = sorted(by_value.items(), key=lambda kind: -len(kind[1]))
            told = "; ".join(f"{value} in {_some(names)}" for value, names in kinds[:_NAMED])
            sentences.append(f"The volumes differ in {trait}: {told}{'; and more' * (len(kinds) > _NAMED)}.{remedy}")
    return sentences


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= _NAMED else f"{names[0]} and {len(names) - 1} others"


def header_differences(
    samples: Mapping[str, Sample], recipes: Sequence[Recipe], *, progress: Progress = SILENT
) -> list[str]:
    """Before anything is analysed. `samples` is by name."""
    found = {}
    for (name, sample), recipe in zip(samples.items(), recipes, strict=True):
        progress.check()
        if not (header := read_header(sample.file, recipe)).problem:
            found[name] = traits(header, recipe)
    return differences(found)


def run_differences(runs: Mapping[str, RunRecord]) -> list[str]:
    """Volumes that were not analysed alike, and copies of one file."""
    channels = {name: {"the channel analysed": run.estimates.channel_name} for name, run in runs.items()}
    methods = {name: _method_traits(run) for name, run in runs.items()}
    shades = {
        name: {"the fibers' shade": "dark" if run.estimates.fibers_are_dark else "bright"} for name, run in runs.items()
    }
    copies = defaultdict(list)
    for name, run in runs.items():
        if run.input:
            part = run.recipe.series, run.recipe.time, run.recipe.first_slice, run.recipe.last_slice
            copies[run.input.digest, run.estimates.channel, part].append(name)
    return [
        *differences(channels, " Choose the channel."),
        *differences(shades, " Check their overlays."),
        *differences(methods, " Analyse them together."),
        *(f"{_some(names)} are copies of one image." for names in copies.values() if len(names) > 1),
    ]


def shared_settings(recipe: Recipe) -> dict[str, object]:
    """Those that must be equal for two volumes to be measured alike."""
    return recipe.model_dump(exclude={*VOLUME_SETTINGS, *Recipe.names_with(affects="nothing")})


def _method_traits(run: RunRecord) -> dict[str, str]:
    shared = shared_settings(run.recipe)
    shared["model"] = (run.model_hash or "none")[:8]
    titled = {f"the setting “{Recipe.model_fields[name].title}”": value for name, value in shared.items()}
    return {title: "default" if value is None else str(value) for title, value in titled.items()} | {
        "the version of FiberStudio": run.version
    }
