"""An output folder: its lock, what it remembers of its study, and the files that are about all its volumes."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fiberstudio import __version__
from fiberstudio.core.design import Design, Review
from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path, holding
from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import LABELS, Sample
from fiberstudio.export.tables import Dialect, read_csv
from fiberstudio.results.ledger import RECORD, is_unchanged
from fiberstudio.results.ownership import SUPERSEDED, Owner, busy, explained
from fiberstudio.results.record import SavedRun, saved_runs

SUMMARY, COMPARISON, TISSUES = "summary.csv", "comparison.csv", "tissues.csv"
MEANS, ANOVA = "group_means.csv", "anova.csv"
OF_REGIONS = "regions_"
"""Starts the names of the same tables for named regions."""
WORKBOOK, REPORT, PDF, FIGURES = "results.xlsx", "report.html", "report.pdf", "figures"
UNFINISHED = "UNFINISHED.txt"
_RECORD, _LOCK, _WITHDRAWN = ".study.json", ".lock", ".summary.csv"
_UNFINISHED_TEXT = (
    "The analysis of this folder is still running, or was interrupted.\n"
    "Until it has finished, the summary, comparison, workbook and report here may be missing or out of date.\n"
    "Start it again in the same way: finished volumes are not redone.\n"
)

Writer = Callable[[Path], None]


class StudyRecord(BaseModel):
    """All that is needed to make the summary, comparison, workbook and report again from the volumes' folders."""

    format_version: Literal[2] = 2
    version: str = __version__
    listed: list[str] = []
    """The folders in the summary, in its order."""
    samples: dict[str, Sample] = {}
    """By folder. Those with a group are the study."""
    groups: list[str] = []
    """The reference comes first."""
    design: Design = Design()
    dialect: Dialect = "comma"
    missing: list[str] = []
    """A line for each sample that has no result."""
    absent: list[Sample] = []
    """Those samples."""
    title: str = ""
    review: Review | None = None
    from_names: bool = False
    """The groups were read from the names of the files."""
    cautions: list[str] = []
    """About the samples and their files."""
    basis: str = ""
    """A hash of all that the files were made from."""

    @property
    def members(self) -> list[str]:
        return [name for name, sample in self.samples.items() if sample.group]

    @property
    def is_compared(self) -> bool:
        return len({(one.group, one.factor) for one in (*self.samples.values(), *self.absent) if one.group}) > 1


class ResultFolder:
    """To read it, make one. To change it, use `hold_folder`."""

    def __init__(self, path: Path) -> None:
        self.path, self.runs = path, saved_runs(path)
        self._owner = Owner(path, _RECORD)
        try:
            self.record = StudyRecord.model_validate_json((path / _RECORD).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            self.record = StudyRecord()
            with suppress(OSError, InputError):
                self._adopt()
        self.lost = [name for name in self.record.listed if name not in self.runs]
        """Results that the summary holds and the folder no longer does."""

    def _adopt(self) -> None:
        """The record is that of 0.1.0, or was lost with the hidden files in a copy. The tables tell what it held."""
        summary = read_csv(self.path / SUMMARY)
        if summary.columns[0] != "name" or "fiber_count" not in summary.columns:
            return
        rows = {row["name"]: row for row in summary.iter_rows(named=True)}
        if not rows.keys() & self.runs.keys():
            return
        self._owner = Owner(self.path, _RECORD, adopted=[SUMMARY])
        samples = {
            name: Sample.model_validate({"file": name, **{label: row.get(label) or "" for label in LABELS}})
            for name, row in rows.items()
        }
        dialect = next(iter(self.runs.values())).dialect
        self.record = StudyRecord(version="", listed=list(rows), samples=samples, dialect=dialect)
        self.record.groups = list(dict.fromkeys(sample.group for sample in samples.values() if sample.group))
        table = read_csv(self.path / COMPARISON)
        if {"metric", "group", "reference", "n_reference", "test"} <= set(table.columns) and len(table):
            figures = [f"{FIGURES}/{name}.svg" for name in ("angles", *table["metric"])]
            adopted = [SUMMARY, COMPARISON, TISSUES, MEANS, ANOVA, WORKBOOK, REPORT, *figures]
            adopted += [PDF] * ("role" in table.columns)
            self._owner = Owner(self.path, _RECORD, adopted=adopted)
            tests = " ".join(table["test"].drop_nulls().cast(str))
            is_default = "role" in table.columns and "exploratory" in table["role"]
            self.record.groups.sort(key=lambda group: group != table["reference"][0])
            self.record.design = Design(
                reference=self.record.groups[0] if self.record.groups else None,
                test="permutation"
                if re.search(r"(?<!circular )(exact|sampled)", tests)
                else "anova"
                if "pooled" in tests
                else "welch",
                metrics=() if is_default else tuple(dict.fromkeys(table["metric"])),
                paired="paired" in tests and "batch" not in summary.columns,
            )

    def volume(self, name: str) -> Owner:
        return Owner(self.path / name, is_nested=True)

    def reserved_names(self) -> list[str]:
        """Besides those of its results: what no volume's folder may be called."""
        others = (path for path in self.path.iterdir() if path.is_file() or (path / RECORD).exists())
        return [SUPERSEDED, FIGURES, *(path.name for path in others)]

    def has(self, name: str) -> bool:
        return name in self._owner.ledger() and (self.path / name).exists()

    def is_complete(self) -> bool:
        """No file that is about all volumes is missing, and the summary is as it was written."""
        ledger = self._owner.ledger()
        return is_unchanged(self.path, SUMMARY, ledger) and all((self.path / name).exists() for name in ledger)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        self._owner.refuse_foreign(names)

    @property
    def unfinished(self) -> bool:
        return (self.path / UNFINISHED).exists()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """While volumes change, the folder is marked and has no summary, which a crash would leave wrong.

        `finish` ends that, unless the volumes turn out to be as they were.
        """
        was_unfinished, summary, withdrawn = self.unfinished, self.path / SUMMARY, self.path / _WITHDRAWN
        if not was_unfinished:
            with explained(self.path), atomic_path(self.path / UNFINISHED) as draft:
                draft.write_text(_UNFINISHED_TEXT, encoding="utf-8")
        with suppress(OSError):  # One that is open in Excel is reported when it is due to be written.
            if not self.lost and is_unchanged(self.path, SUMMARY, self._owner.ledger()):
                summary.replace(withdrawn)
        before = self.runs
        try:
            yield
        finally:
            self.runs = saved_runs(self.path)
            if not was_unfinished and _facts(self.runs) == _facts(before):
                with suppress(OSError):
                    if not summary.exists():
                        withdrawn.replace(summary)
                self.finish()

    def finish(self) -> None:
        with explained(self.path):
            (self.path / _WITHDRAWN).unlink(missing_ok=True)
            if self.unfinished and (self.path / UNFINISHED).read_text("utf-8", "replace") == _UNFINISHED_TEXT:
                (self.path / UNFINISHED).unlink()

    def replace_files(
        self,
        writers: Mapping[str, Writer],
        record: StudyRecord,
        *,
        keep: str = "",
        untouched: Collection[str] = (),
        progress: Progress,
    ) -> None:
        """Write these files in place of all that were about the volumes together."""
        with self._owner.replacing(keep=keep, untouched=untouched, progress=progress) as new:
            for name, write in writers.items():
                (new / name).parent.mkdir(exist_ok=True)
                write(new / name)
            (new / _RECORD).write_text(record.model_dump_json(), encoding="utf-8")
        self.record, self._owner = record, Owner(self.path, _RECORD)


def _facts(runs: Mapping[str, SavedRun]) -> dict[str, object]:
    return {name: run.facts for name, run in runs.items()}


@contextmanager
def hold_folder(path: Path) -> Iterator[ResultFolder]:
    """The folder, for this program alone. Drafts that a killed run left in it are removed."""
    with ExitStack() as stack:
        with explained(path):
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(holding(path / _LOCK, busy(path)))
            for draft in path.glob(f".{'[0-9a-f]' * 12}.partial.*"):
                draft.unlink()
        yield ResultFolder(path)
