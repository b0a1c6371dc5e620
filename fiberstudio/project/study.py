"""A project's sample table, and the choices of its study."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from fiberstudio.core.design import Design
from fiberstudio.core.errors import FiberStudioError, InputError, SheetError, describe
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.sample import LABELS, LISTED_APART, Sample
from fiberstudio.export.tables import Dialect, table_of, write_csv
from fiberstudio.export.workbook import write_workbook
from fiberstudio.io.identity import identify
from fiberstudio.io.inputs import find_inputs
from fiberstudio.io.sheets import SHEET_SUFFIXES
from fiberstudio.io.study_names import guess_design, tissue_names
from fiberstudio.project.blinding import review_of
from fiberstudio.project.sample_files import locate_samples
from fiberstudio.project.samples import SETTING_COLUMNS, read_samples
from fiberstudio.project.store import Project

_KEY = "study"


class Plan(BaseModel):
    """What a project keeps of its study."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    labels: dict[str, dict[Literal["tissue", "group", "batch", "factor", "dose", "excluded"], str]] = {}
    """By the id of the volume."""
    design: Design = Design()
    kinds: tuple[str, ...] = ()
    dialect: Dialect = "comma"
    title: str = ""
    confirmed: str = ""
    """The design as the user last saw and accepted it."""
    ran_with: str = ""
    """`inputs_of` the project when its study last ran."""


def plan_of(project: Project) -> Plan:
    try:
        return Plan.model_validate(project.extra(_KEY) or {})
    except ValidationError as error:
        raise InputError(f"{project.path}: its study is damaged ({describe(error)}). Open a backup.") from None


def change_plan(project: Project, **changes: Any) -> None:
    project.set_extra(_KEY, plan_of(project).model_copy(update=changes).model_dump(mode="json"))


def inputs_of(project: Project) -> str:
    """A hash of all in the project that its study's results depend on."""
    volumes = [entry.model_dump_json(include={"id", "settings", "result"}) for entry in project.volumes]
    parts = (
        project.recipe.model_dump_json(),
        plan_of(project).model_dump_json(exclude={"ran_with", "confirmed"}),
        repr(review_of(project)),
        *volumes,
    )
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def samples_of_project(project: Project) -> list[Sample]:
    """Until the table says otherwise, files whose names differ only in the field are one tissue."""
    entries, labels = project.volumes, plan_of(project).labels  # Read once: a job may be adding volumes.
    paths = tuple(project.path_of(entry.id) for entry in entries)
    return [
        Sample(
            file=str(path), entry=entry.id, settings=entry.settings, **{"tissue": tissue, **labels.get(entry.id, {})}
        )
        for entry, path, tissue in zip(entries, paths, _tissue_names(paths), strict=True)
    ]


_tissue_names = lru_cache(maxsize=1)(tissue_names)


def set_labels(project: Project, changes: Mapping[str, Mapping[str, str]]) -> None:
    """`changes` is by the id of the volume."""
    labels: dict[str, Any] = plan_of(project).labels
    change_plan(project, labels=labels | {key: {**labels.get(key, {}), **own} for key, own in changes.items()})


def add_samples(
    project: Project, paths: Sequence[Path], tab: str | None = None, *, progress: Progress = SILENT
) -> None:
    """Volumes, folders and sample sheets. A file that does not open is added too, so that the table shows it."""
    sheets = [path for path in paths if path.suffix.lower() in SHEET_SUFFIXES]
    found = find_inputs([path for path in paths if path not in sheets], progress=progress)
    for done, path in enumerate(found):
        progress.update(done / len(found), path.name)
        project.add_volume(identify(path))
    sheets = sheets or _sheet_among(paths)
    for sheet in sheets:
        load_samples(project, read_samples(sheet, tab=tab, progress=progress), sheet.parent, progress=progress)
        progress.note(f"The sample table is filled in from {sheet.name}.")
    if found and not sheets and _guess_labels(project):
        progress.note("Groups and tissues are read from the names. Check them before you run the study.")


def _guess_labels(project: Project) -> bool:
    """For the volumes that have no group: from all names if that agrees with the groups so far, else from their own."""
    samples, typed = samples_of_project(project), plan_of(project).labels
    for among in samples, [sample for sample in samples if not sample.group]:
        pairs = list(zip(among, guess_design([Path(sample.file) for sample in among]), strict=True))
        if all(guess.group and sample.group in ("", guess.group) for sample, guess in pairs):
            changes = {
                sample.entry: {
                    "group": guess.group,
                    "tissue": typed.get(sample.entry, {}).get("tissue") or guess.tissue,
                }
                for sample, guess in pairs
                if not sample.group
            }
            set_labels(project, changes)
            return bool(changes)
    return False


def _sheet_among(paths: Sequence[Path]) -> list[Path]:
    """The sample sheet that lies in a folder, if exactly one does. One with a fault is not passed over for a guess."""
    sheets = []
    for file in (file for path in paths if path.is_dir() for file in path.iterdir()):
        try:
            if file.suffix.lower() in SHEET_SUFFIXES and any(sample.group for sample in read_samples(file)):
                sheets.append(file)
        except SheetError:
            sheets.append(file)
        except (FiberStudioError, OSError):
            continue
    return sheets if len(sheets) == 1 else []


def load_samples(project: Project, samples: Sequence[Sample], folder: Path, *, progress: Progress = SILENT) -> None:
    """Label the volumes that the samples name, and add those that the project lacks."""
    present = samples_of_project(project)
    located = locate_samples(samples, [Path(sample.file) for sample in present], folder)
    free = {sample.entry: sample for sample in present}
    labels, absent = {}, []
    # A sheet that says nothing of tissues or exclusions leaves them as they are.
    cleared = {*LABELS} - {"tissue"} - (set() if any(sample.excluded for sample in samples) else {"excluded"})
    for sample in located:
        progress.check()
        same_file = [other for other in free.values() if other.file == sample.file]
        if same_file:
            same_file.sort(key=lambda other: any(other.settings.get(p) != sample.settings.get(p) for p in LISTED_APART))
            key = free.pop(same_file[0].entry).entry
        elif Path(sample.file).exists():
            key = project.add_volume(identify(sample.file), again=True).id
        else:
            absent.append(Path(sample.file).name)
            continue
        project.change_settings(key, **sample.settings)
        labels[key] = {label: text for label, text in sample.labels.items() if text or label in cleared}
    set_labels(project, labels)
    if absent:
        raise InputError(f"Not found: {', '.join(absent)}. Add these files, then load the sheet again.")


def save_samples(project: Project, path: Path, *, progress: Progress = SILENT) -> None:
    """As a sheet for `analyze --samples`. Files near it are named relative to it."""
    samples, rows = samples_of_project(project), []
    used = [name for name in SETTING_COLUMNS if any(sample.settings.get(name) is not None for sample in samples)]
    labels = [label for place, label in enumerate(LABELS) if place < 3 or any(s.labels[label] for s in samples)]
    for sample in samples:
        is_near = Path(sample.file).is_relative_to(path.parent)
        file = Path(os.path.relpath(sample.file, path.parent)).as_posix() if is_near else sample.file
        settings = {name: sample.settings.get(name) for name in used}
        if settings.get("channel") is not None:
            settings["channel"] = str(settings["channel"])
        if "time" in settings and project.recipe.all_times:
            settings["time"] = "all" if settings["time"] in (None, 1) else str(settings["time"])
        rows.append({"file": file, **{label: getattr(sample, label) or None for label in labels}, **settings})
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, {"samples": table_of(rows)}, unrounded=["samples"])
    else:
        write_csv(table_of(rows), path, plan_of(project).dialect)
    progress.note(f"The sample sheet is saved as {path.name}.")
