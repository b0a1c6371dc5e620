"""Replacing the files of a folder, all of them or none, without losing any that could not be made again.

Only a file that FiberStudio wrote, that is unchanged and that it can make again is ever deleted. One that was edited
or cannot be made again moves to `superseded/`. One that it never wrote stays where it is.
"""

import json
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.files import atomic_path, holding, long_path, move, patiently
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.results.ledger import (
    RECORD,
    Ledger,
    checksum,
    claims_file,
    files_in,
    is_unchanged,
    read_ledger,
    sealed,
)

SUPERSEDED = "superseded"
_WORK = ".partial"
_NAMED = 3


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


def busy(folder: Path) -> str:
    return f"{folder} is being written by another FiberStudio. Wait for it, or save to another folder."


@dataclass(frozen=True)
class Owner:
    """The files of `folder` that one record lists. A hidden record is only bookkeeping, and is never missing."""

    folder: Path
    record: str = RECORD
    is_nested: bool = False
    """It is one of the results in an output folder, whose `superseded/` it shares."""
    adopted: Collection[str] = ()
    """Files that no record lists, but that an earlier FiberStudio may have written. They count as edited."""
    is_precious: bool = False
    """The new files cannot be made again, so even after a kill none of them, old or new, counts as replaceable."""

    def ledger(self) -> Ledger:
        return {name: set() for name in self.adopted} | read_ledger(self.folder, self.record)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.ledger().keys()):
            if (self.folder / name).exists() and not name.startswith("."):
                raise FiberStudioError(
                    f"{self.folder / name} is in the way, and FiberStudio did not write it. "
                    "Move it, or save to another folder."
                )

    @contextmanager
    def replacing(
        self, *, keep: str = "", untouched: Collection[str] = (), progress: Progress = SILENT
    ) -> Iterator[Path]:
        """An empty folder to write to, whose files then replace the earlier ones, except the `untouched`.

        The record is written there too, as a JSON object; the list of files is added to it. `keep` is the reason, if
        any, why the earlier files cannot be made again.
        """
        work = long_path(self.folder / _WORK)
        new, old = work / "new", work / "old"
        with explained(self.folder):
            work.mkdir(parents=True, exist_ok=True)
            try:
                with holding(work / "lock", busy(self.folder)):
                    try:
                        for part in (new, old):
                            shutil.rmtree(part, ignore_errors=True)
                            part.mkdir()
                        yield new
                        self._swap(new, old, keep, untouched, progress)
                    finally:
                        for part in (new, old):
                            shutil.rmtree(part, ignore_errors=True)
                        with suppress(OSError):
                            (work / "lock").unlink(missing_ok=True)
            finally:
                with suppress(OSError):  # Windows lets go of a lock's file by itself.
                    work.rmdir()
                    self.folder.rmdir()  # only if empty

    def set_aside(self, reason: str, progress: Progress = SILENT) -> None:
        """Move the files to `superseded/`, and remove the folder if that leaves it empty."""
        with self.replacing(keep=reason, progress=progress):
            pass

    def _swap(self, new: Path, old: Path, keep: str, untouched: Collection[str], progress: Progress) -> None:
        """A visible record leaves first and arrives last, so a folder that has one is whole."""
        folder, ledger, is_hidden = self.folder, self.ledger(), self.record.startswith(".")
        staying = {name: min(ledger[name], default="") for name in untouched if name in ledger}
        arriving = {name: checksum(new / name) for name in files_in(new) if name != self.record}
        if (record := new / self.record).exists():
            content = sealed(json.loads(record.read_bytes()), self.record, arriving | staying)
            with atomic_path(record) as draft:
                draft.write_bytes(content)
            arriving[self.record] = checksum(record)
        self.refuse_foreign(arriving)
        spared = {*untouched, *[self.record] * is_hidden}
        if self.is_precious and not keep:
            alike = {name: {value} for name, value in arriving.items() if name != self.record}
            spared |= {name for name in alike if is_unchanged(folder, name, alike)}
        leaving = [name for name in ledger if name not in spared and (folder / name).exists()]
        leaving.sort(key=lambda name: name != self.record)
        kept = [name for name in leaving if keep or not is_unchanged(folder, name, ledger)]
        attic = self._new_attic() if kept else old

        claims = {name: [] if name in kept else sorted(ledger[name]) for name in leaving}
        claims |= {name: [*claims.get(name, ()), value] for name, value in arriving.items()}
        claims |= {name: sorted(ledger[name]) for name in staying}
        if self.is_precious:
            claims = {name: [] for name in claims}
        journal = claims_file(folder, self.record)
        was_claimed = journal.exists()
        with atomic_path(journal) as draft:
            draft.write_text(json.dumps({"format_version": 2, "files": list(claims), "checksums": claims}))
        moves = [(folder / name, (attic if name in kept else old) / name) for name in leaving]
        try:
            entering = (name for name in arriving if name == self.record or name not in spared)
            _move_all([*moves, *((new / name, folder / name) for name in entering)])
        except BaseException:
            if not was_claimed and all((folder / name).exists() for name in leaving):
                journal.unlink()
            raise
        finally:
            _remove_if_empty([*(target.parent for _, target in moves if kept), *[attic, attic.parent] * bool(kept)])
        patiently(journal.unlink)
        _remove_if_empty((folder / name).parent for name in leaving if "/" in name)
        if kept:
            progress.warn(self._told(kept, keep, ledger, attic))

    def _new_attic(self) -> Path:
        home = (self.folder.parent if self.is_nested else self.folder) / SUPERSEDED
        name = time.strftime("%Y-%m-%d %H.%M.%S") + f" {self.folder.name}" * self.is_nested
        places = (home / (name if number == 1 else f"{name} ({number})") for number in count(1))
        return next(place for place in places if not place.exists())

    def _told(self, kept: list[str], reason: str, ledger: Ledger, attic: Path) -> str:
        whose = f"{self.folder.name}: " * self.is_nested
        if reason:
            return f"{whose}{'the' if whose else 'The'} earlier results were moved to {attic}, since {reason}."
        names = ", ".join(kept[:_NAMED]) + f" and {len(kept) - _NAMED} more" * (len(kept) > _NAMED)
        doubt = "had been edited" if all(ledger[name] for name in kept) else "may have been edited"
        return f"{whose}{names} {doubt}, and {'were' if len(kept) > 1 else 'was'} moved to {attic}."


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            long_path(target.parent).mkdir(parents=True, exist_ok=True)
            move(source, target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            move(target, source)
        raise


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def report_folder(folder: Path, kind: str, progress: Progress = SILENT) -> Iterator[Path]:
    """As `Owner.replacing`, for files without a record of their own. 0.1.0 kept none, so any in the way are adopted."""
    arriving: list[str] = []
    owner = Owner(folder, f".{kind}.json", adopted=arriving)
    with owner.replacing(progress=progress) as new:
        yield new
        arriving += files_in(new)
        (new / owner.record).write_text(json.dumps({"format_version": 1}))
