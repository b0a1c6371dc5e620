"""Which files of a folder FiberStudio wrote, and whether they still hold what it wrote."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

RECORD = "run.json"
_BLANK = "0" * 64

Ledger = dict[str, set[str]]
"""For each path inside a folder, the checksums of what was written there. Records of 0.1.0 give none."""


def claims_file(folder: Path, record: str) -> Path:
    """Stands in for the record while files are being moved, in case that is never finished."""
    return folder / (".unfinished.json" if record == RECORD else f".unfinished{record}")


def checksum(path: Path) -> str:
    """Of a file, or of all that a folder holds."""
    if path.is_dir():
        parts = (f"{child.name}\0{checksum(child)}" for child in sorted(path.iterdir()))
        return hashlib.sha256("".join(parts).encode(errors="surrogateescape")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> Iterator[str]:
    """Paths from the folder. An OME-Zarr store counts as one file."""
    for path in sorted(folder.iterdir()):
        if path.is_dir() and path.suffix != ".zarr":
            yield from (f"{path.name}/{name}" for name in files_in(path))
        else:
            yield path.name


def sealed(content: dict[str, Any], name: str, checksums: dict[str, str]) -> bytes:
    """A record that lists these files, and holds its own checksum under its `name`: that of itself with a blank."""
    content = content | {"files": sorted(checksums), "checksums": checksums | {name: _BLANK}}
    text = json.dumps(content, indent=2, ensure_ascii=False).encode()
    before, _, after = text.rpartition(_BLANK.encode())
    return before + hashlib.sha256(text).hexdigest().encode() + after


def read_ledger(folder: Path, record: str = RECORD) -> Ledger:
    ledger = _of_record(folder / record)
    for name, checksums in _of_claims(claims_file(folder, record)).items():
        ledger.setdefault(name, set()).update(checksums)
    return {name: checksums for name, checksums in ledger.items() if _stays_inside(name)}


def is_unchanged(folder: Path, name: str, ledger: Ledger) -> bool:
    return bool(ledger.get(name)) and (folder / name).exists() and checksum(folder / name) in ledger[name]


def is_as_written(folder: Path) -> bool:
    """Whether the folder holds every file of its result, unchanged."""
    ledger = read_ledger(folder)
    return RECORD in ledger and all(is_unchanged(folder, name, ledger) for name in ledger)


def _of_record(path: Path) -> Ledger:
    """A record that was edited vouches for nothing."""
    try:
        text = path.read_bytes()
        content = json.loads(text)
        checksums = content.get("checksums", {})
        own = checksums.get(path.name, _BLANK)
        if hashlib.sha256(text.replace(own.encode(), _BLANK.encode())).hexdigest() != own:
            return {name: set() for name in (path.name, *content["files"])}
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {name: {value} for name, value in checksums.items()} | {path.name: {hashlib.sha256(text).hexdigest()}}


def _of_claims(path: Path) -> Ledger:
    try:
        content = json.loads(path.read_bytes())
        return {name: set(content.get("checksums", {}).get(name, ())) for name in content["files"]}
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _stays_inside(name: object) -> bool:
    """A record that came with someone else's folder cannot point outside it."""
    if not isinstance(name, str) or "\\" in name or ":" in name:
        return False
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts
