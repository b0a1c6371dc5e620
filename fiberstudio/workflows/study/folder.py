"""The files of a result folder that are about all its volumes, and the record of which of them are ours."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.files import atomic_path
from fiberstudio.export.folder import explained

SUMMARY, COMPARISON, TISSUES = "summary.csv", "comparison.csv", "tissues.csv"
WORKBOOK, REPORT, FIGURES = "results.xlsx", "report.html", "figures"
UNFINISHED = "UNFINISHED.txt"
_RECORD, _LOCK = ".study.json", ".lock"
_HEADINGS = {SUMMARY: b"fiber_count", COMPARISON: b"n_reference"}
_UNFINISHED_TEXT = (
    "The analysis of this folder is still running, or was interrupted.\n"
    "Until it has finished, the summary, comparison, workbook and report here may be missing or out of date.\n"
    "Start it again in the same way: finished volumes are not redone.\n"
)

Writer = Callable[[Path], None]


class Scale(BaseModel):
    fiber_width: float | None = None
    striation_period: float | None = None
    merge_slices: float | None = None


class Sighting(BaseModel):
    """What a first look at one volume found."""

    scale: Scale
    unit: str
    z_step: float | None = None
    """None where slices are traced alone."""


class StudyRecord(BaseModel):
    format_version: Literal[1] = 1
    files: list[str] = []
    """The only ones that a later run may replace or remove."""
    members: list[str] = []
    """The folders of the volumes that the study had when it last ran."""
    sightings: dict[str, Sighting] = {}
    """By a hash of the volume and its recipe."""
    scales: dict[str, Scale] = {}
    """The scale that was settled, by unit."""


class StudyFolder:
    """Made by `hold_folder`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = StudyRecord()
        with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
            self.record = StudyRecord.model_validate_json((path / _RECORD).read_bytes())

    def save_record(self) -> None:
        with explained(self.path), atomic_path(self.path / _RECORD) as draft:
            draft.write_text(self.record.model_dump_json(indent=1), encoding="utf-8")

    @property
    def unfinished(self) -> bool:
        return (self.path / UNFINISHED).exists()

    def mark(self, *, unfinished: bool) -> None:
        with explained(self.path):
            if unfinished:
                with atomic_path(self.path / UNFINISHED) as draft:
                    draft.write_text(_UNFINISHED_TEXT, encoding="utf-8")
            else:
                (self.path / UNFINISHED).unlink(missing_ok=True)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.record.files and (self.path / name).exists() and not self._has_our_headings(name):
                raise FiberStudioError(
                    f"{self.path / name} is in the way, and FiberStudio did not write it. "
                    "Move it, or save to another folder."
                )

    def _has_our_headings(self, name: str) -> bool:
        if name not in _HEADINGS:
            return False
        with explained(self.path), (self.path / name).open("rb") as file:
            return _HEADINGS[name] in file.readline(4096)

    def replace_files(self, writers: Mapping[str, Writer]) -> None:
        """Write these files, and remove those of earlier runs that they leave out of date."""
        self.refuse_foreign(writers)
        named = [name for name in writers if name != SUMMARY]
        stale = [name for name in self.record.files if name not in writers and self._is_study_file(name)]
        self._claim([*named, *stale])
        with explained(self.path):
            for name, write in writers.items():
                (self.path / name).parent.mkdir(exist_ok=True)
                write(self.path / name)
            for name in stale:
                (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):  # Only an empty folder goes.
            if any(name.startswith(FIGURES) for name in stale):
                (self.path / FIGURES).rmdir()
        self._claim(named)

    def _claim(self, files: list[str]) -> None:
        if files != self.record.files:
            self.record.files = files
            self.save_record()

    @staticmethod
    def _is_study_file(name: str) -> bool:
        """A record that came with someone else's folder cannot point outside it."""
        is_figure = Path(name).parent == Path(FIGURES) and name.endswith(".svg")
        return is_figure or name in (COMPARISON, TISSUES, WORKBOOK, REPORT)


@contextmanager
def hold_folder(path: Path) -> Iterator[StudyFolder]:
    """The folder, for this program alone. Drafts that a killed run left in it are removed."""
    with explained(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise FiberStudioError(
                f"{path} is being written by another FiberStudio. Wait for it, or save to another folder."
            ) from None
    with lock:
        for place in path, path / FIGURES:
            for draft in place.glob(f".{'[0-9a-f]' * 12}.partial.*"):
                draft.unlink()
        yield StudyFolder(path)
