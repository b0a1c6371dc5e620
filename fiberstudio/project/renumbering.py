"""Projects of format 1 counted the tiles of LIF and ND2 files without the mosaics that now come before them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.io import open_volume

_PART = re.compile(r"(.*?) ?(?:(tile|position|mosaic) (\d+))?")


def _series_now(file: Path, former: int) -> int:
    """The former order was by image, and then by tile."""
    with open_volume(file) as volume:
        names = volume.series_names if volume.tile_series else ()
    parts = [match.groups() for match in map(_PART.fullmatch, names) if match]
    images = [image for image, _, _ in parts]
    places = sorted(
        (images.index(image), int(number or 0), series)
        for series, (image, kind, number) in enumerate(parts, 1)
        if kind != "mosaic"
    )
    return places[former - 1][2] if former <= len(places) else former


def renumber_tiles(content: dict[str, Any], project: Path) -> None:
    """In place, so that each volume shows the tile that it showed, with its result and its annotations."""
    marks = content.get("extras", {}).get("annotations", {})
    for entry in content.get("volumes", ()):
        places = project.parent / (entry.get("relative_path") or ""), Path(entry["identity"]["path"])
        file = next((place for place in places if place.suffix.lower() in (".lif", ".nd2") and place.is_file()), None)
        if file is None:
            continue
        with suppress(FiberStudioError):
            settings = entry.setdefault("settings", {})
            former = settings.get("series", content["recipe"].get("series", 1))
            if (series := _series_now(file, former)) != former:
                settings["series"] = series
            if result := entry.get("result"):
                result["recipe"]["series"] = _series_now(file, result["recipe"].get("series", 1))
            own = {key: marks.pop(key) for key in list(marks) if key.startswith(f"{entry['id']}/")}
            for key, drawn in own.items():
                name, number, time = key.split("/")
                marks[f"{name}/{_series_now(file, int(number))}/{time}"] = drawn
