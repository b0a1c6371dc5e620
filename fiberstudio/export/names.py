"""Folder names that are safe and distinct on Windows, macOS and Linux."""

import re
import unicodedata
from collections.abc import Iterable

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³])\s*(\.|$)", re.IGNORECASE)
_LIKE_A_RESULT_FILE = re.compile(r"\.(csv|xlsx|html|json|png|svg)$", re.IGNORECASE)
_LONGEST_BYTES = 120


def _safe(name: str) -> str:
    name = _FORBIDDEN.sub("_", unicodedata.normalize("NFC", name))
    name = name.encode()[:_LONGEST_BYTES].decode(errors="ignore").strip(". ")
    name = _LIKE_A_RESULT_FILE.sub(r"_\1", name)
    return f"_{name}" if _DEVICE.match(name) else name or "unnamed"


def safe_folder_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A name stays as it is where it can. Of names that differ only in case, or not at all, later ones get a number."""
    wanted = [_safe(name) for name in names]
    used = {unicodedata.normalize("NFC", name).casefold() for name in taken}
    reserved = {name.casefold() for name in wanted}
    folders = []
    for name in wanted:
        folder, number = name, 1
        while folder.casefold() in used or (number > 1 and folder.casefold() in reserved):
            number += 1
            folder = f"{name}_{number}"
        used.add(folder.casefold())
        folders.append(folder)
    return folders
