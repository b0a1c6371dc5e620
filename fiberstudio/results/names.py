"""The one rule for which folder a volume's results go to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PurePath
from typing import Self

from fiberstudio.core.recipe import PARTS_OF_A_FILE
from fiberstudio.core.result import RunRecord
from fiberstudio.export.names import safe_folder_names
from fiberstudio.results.record import SavedRun

_ARRAY = "array"
"""What an analysed array is called."""
_SUFFIXES = "".join(f"(_{part}.*?)?" for part in PARTS_OF_A_FILE) + r"(_\d+)?"


@dataclass(frozen=True)
class Image:
    """What a result is of. Another series, time point or channel of a file is another image."""

    name: str
    parts: dict[str, object]
    """The channel is the one analysed, by its number, or None while that is unknown."""
    path: str | None = None
    digest: str | None = None
    run: SavedRun | None = None
    """Its result, if it has one already."""

    @classmethod
    def of(cls, name: str, run: RunRecord) -> Self:
        parts = {part: getattr(run.recipe, part) for part in PARTS_OF_A_FILE} | {"channel": run.estimates.channel}
        path, digest = (run.input.path, run.input.digest) if run.input else (None, None)
        return cls(name, parts, path, digest, run if isinstance(run, SavedRun) else None)

    def other_parts(self, other: Self) -> list[str]:
        known = (part for part, own in self.parts.items() if None not in (own, other.parts[part]))
        return [part for part in known if self.parts[part] != other.parts[part]]


def folder_names(images: Sequence[Image], earlier: dict[str, SavedRun], taken: Iterable[str] = ()) -> list[str]:
    """An image keeps the folder that it had, and never takes that of another.

    It is known by its path, or, once moved or copied, by its name and content.
    """
    by_path, by_content = defaultdict(list), defaultdict(list)
    for name, run in earlier.items():
        held = Image.of(name, run)
        by_path[held.path].append(held)
        by_content[held.digest].append(held)
    kept: dict[int, str] = {}
    free = set(earlier)
    for index, key in (by_path, "path"), (by_content, "digest"):
        for place, image in enumerate(images):
            if place in kept or (image.path and not getattr(image, key)):
                continue
            if own := [one.name for one in index[getattr(image, key)] if one.name in free and _holds(one, image)]:
                kept[place] = own[0]
                free.remove(own[0])

    listed = defaultdict(list)
    for image in images:
        listed[image.path].append(image)
    wanted, prefixes = [], _prefixes(images, [held for own in by_path.values() for held in own])
    for image in (image for place, image in enumerate(images) if place not in kept):
        relatives = [*by_path[image.path], *(by_content[image.digest] if image.digest else ())]
        first = [one for one in relatives if _is_named_after(one.name, image, one)][:1]
        differing = {part for other in (*first, *listed[image.path]) for part in image.other_parts(other)}
        name = prefixes.get(image.path, "") + image.name
        wanted.append(name + "".join(f"_{part}{own}" for part, own in image.parts.items() if part in differing))
    fresh = iter(safe_folder_names(wanted, [*earlier, *taken]))
    return [kept.get(place) or next(fresh) for place in range(len(images))]


def _prefixes(images: Sequence[Image], earlier: Sequence[Image]) -> dict[str | None, str]:
    """By path: files of equal name are told apart by their folders, as DMSO_T1 and drug_T1."""
    namesakes = defaultdict(set)
    for image in (*images, *earlier):
        if image.path:
            namesakes[PurePath(image.path).name.casefold()].add(image.path)
    prefixes: dict[str | None, str] = {}
    for paths in namesakes.values():
        upwards = [PurePath(path).parent.parts[:0:-1] for path in paths]
        telling: list[tuple[str, ...]] = []
        for level in zip_longest(*upwards, fillvalue=""):
            if len(set(level)) > 1 and len(set(zip(*telling, strict=True))) < len(paths):
                telling.insert(0, level)
        for path, *folders in zip(paths, *telling, strict=True):
            prefixes[path] = "".join(f"{folder}_" for folder in folders if folder)
    return prefixes


def _is_named_after(folder: str, image: Image, held: Image) -> bool:
    """A folder that the user renamed or copied is theirs to keep."""
    above = (part for path in (image.path, held.path) if path for part in PurePath(path).parent.parts[1:])
    prefix = "|".join(re.escape(safe_folder_names([f"{part}_"])[0]) for part in dict.fromkeys(above))
    return bool(re.fullmatch(f"(?:{prefix})*" + re.escape(safe_folder_names([image.name])[0]) + _SUFFIXES, folder))


def _holds(held: Image, image: Image) -> bool:
    return (
        _is_named_after(held.name, image, held) and not image.other_parts(held) and not _is_another_array(held, image)
    )


def _is_another_array(held: Image, image: Image) -> bool:
    """All arrays have one name and no identity, so they are told apart by what was found in them."""
    if image.path or image.name != _ARRAY or not (held.run and image.run):
        return False
    if held.run.recipe == image.run.recipe:
        return held.run.summary != image.run.summary
    return held.run.estimates.noise != image.run.estimates.noise
