"""Replacing the files of a result folder, all of them or none.

New files are written to a hidden folder and then moved into place, the record last. A folder that has its record is
whole, and the record lists the only files that a later run may remove.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.files import atomic_path

RECORD = "run.json"
_WORK = ".partial"
_CLAIMS = ".unfinished.json"
"""Stands in for the record while files are being moved, in case that is never finished."""


def _listed(path: Path) -> set[str]:
    try:
        return {RECORD, *json.loads(path.read_bytes())["files"]}
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return set()


def _refuse_foreign(folder: Path, names: set[str]) -> None:
    if clashes := sorted(name for name in names if (folder / name).exists()):
        raise FiberStudioError(
            f"{folder / clashes[0]} is in the way, and no {RECORD} lists it as a result. "
            "Move it, or save to another folder."
        )


def _swap(folder: Path, new: Path, old: Path) -> None:
    own = _listed(folder / RECORD) | _listed(folder / _CLAIMS)
    arriving = sorted((path.name for path in new.iterdir()), key=lambda name: name == RECORD)
    _refuse_foreign(folder, set(arriving) - own)
    leaving = sorted((path.name for path in folder.iterdir() if path.name in own), key=lambda name: name != RECORD)
    with atomic_path(folder / _CLAIMS) as draft:
        draft.write_text(json.dumps({"format_version": 1, "files": leaving + arriving}))
    moves = [(folder / name, old / name) for name in leaving] + [(new / name, folder / name) for name in arriving]
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        if RECORD in leaving:
            (folder / _CLAIMS).unlink()
        raise
    (folder / _CLAIMS).unlink()


@contextmanager
def explained(place: Path) -> Iterator[None]:
    """Turn a failure to write at `place` into a message with its remedy."""
    try:
        yield
    except OSError as error:
        name = Path(error.filename or place).name
        path = place if name in (place.name, _WORK) or not place.is_dir() else place / name
        remedy = (
            "Close it in Excel or any other program that has it open, or save to a folder that you may write to."
            if isinstance(error, PermissionError)
            else "Check that the drive is connected and has room, or save to another folder."
        )
        raise FiberStudioError(f"{path} could not be written: {error.strerror or error}. {remedy}") from error


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """An empty folder to write to, whose files then replace the earlier results in `folder`.

    One of them must be the record, with the names of the others under "files".
    """
    work = folder / _WORK
    new, old = work / "new", work / "old"
    with explained(folder):
        work.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(work / "lock").acquire(blocking=False)
        except Timeout:
            raise FiberStudioError(
                f"{folder} is being written by another FiberStudio. Wait for it, or save to another folder."
            ) from None
        try:
            with lock:
                try:
                    for part in (new, old):
                        shutil.rmtree(part, ignore_errors=True)
                        part.mkdir()
                    yield new
                    _swap(folder, new, old)
                finally:
                    for part in (new, old):
                        shutil.rmtree(part, ignore_errors=True)
        finally:
            with suppress(OSError):
                (work / "lock").unlink(missing_ok=True)
                work.rmdir()
                folder.rmdir()  # only if empty


def remove_result(folder: Path) -> None:
    """Remove the files that the folder's record lists, and the folder if that leaves it empty."""
    if _listed(folder / RECORD) | _listed(folder / _CLAIMS):
        with replacing_results(folder):
            pass
