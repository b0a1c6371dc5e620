"""A project's sample table, and the choices of its study."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from fiberstudio.core.errors import FiberStudioError, InputError, describe
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import PARTS_OF_A_FILE
from fiberstudio.core.sample import LABELS, Sample
from fiberstudio.export.tables import Dialect, table_of, write_csv
from fiberstudio.export.workbook import write_workbook
from fiberstudio.io.identity import identify
from fiberstudio.io.inputs import find_inputs
from fiberstudio.io.sheets import SHEET_SUFFIXES
from fiberstudio.io.source import volume_name
from fiberstudio.metrics.comparison import Design
from fiberstudio.project.sample_files import locate_samples
from fiberstudio.project.samples import SETTING_COLUMNS, read_samples
from fiberstudio.project.store import Project

_KEY = "study"


class Plan(BaseModel):
    """What a project keeps of its study."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    labels: dict[str, dict[Literal["tissue", "group", "batch"], str]] = {}
    """By the id of the volume."""
    design: Design = Design()
    kinds: tuple[str, ...] = ()
    dialect: Dialect = "comma"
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
    parts = project.recipe.model_dump_json(), plan_of(project).model_dump_json(exclude={"ran_with"}), *volumes
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def samples_of_project(project: Project) -> list[Sample]:
    """A volume is a tissue of its own until the table says otherwise."""
    labels = plan_of(project).labels
    paths = [project.path_of(entry.id) for entry in project.volumes]
    tissues = _distinct_names(paths)
    return [
        Sample(
            file=str(path), entry=entry.id, settings=entry.settings, **{"tissue": tissue, **labels.get(entry.id, {})}
        )
        for entry, path, tissue in zip(project.volumes, paths, tissues, strict=True)
    ]


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    names = {path: volume_name(path) for path in paths}
    counts = Counter(names.values())
    return [f"{path.parent.name}/{path.name}" if counts[names[path]] > 1 else names[path] for path in paths]


def set_labels(project: Project, changes: Mapping[str, Mapping[str, str]]) -> None:
    """`changes` is by the id of the volume."""
    labels: dict[str, Any] = plan_of(project).labels
    change_plan(project, labels=labels | {key: {**labels.get(key, {}), **own} for key, own in changes.items()})


def add_samples(project: Project, paths: Sequence[Path], *, progress: Progress = SILENT) -> None:
    """Volumes, folders and sample sheets. A file that does not open is added too, so that the table shows it."""
    sheets = [path for path in paths if path.suffix.lower() in SHEET_SUFFIXES]
    found = find_inputs([path for path in paths if path not in sheets], progress=progress)
    added = []
    for done, path in enumerate(found):
        progress.update(done / len(found), path.name)
        added.append(project.add_volume(identify(path)).id)
    sheets = sheets or _sheet_among(paths)
    for sheet in sheets:
        load_samples(project, read_samples(sheet, progress=progress), sheet.parent, progress=progress)
        progress.note(f"The sample table is filled in from {sheet.name}.")
    labels = plan_of(project).labels
    if not sheets and not any(labels.get(key, {}).get("group") for key in added) and (groups := guess_groups(found)):
        set_labels(project, {key: {"group": group} for key, group in zip(added, groups, strict=True)})
        progress.note("The groups are guessed from the names. Check them, and give volumes of one tissue one name.")


def _sheet_among(paths: Sequence[Path]) -> list[Path]:
    """The sample sheet that lies in a folder, if exactly one does."""
    sheets = []
    for file in (file for path in paths if path.is_dir() for file in path.iterdir()):
        with suppress(FiberStudioError, OSError):
            if file.suffix.lower() in SHEET_SUFFIXES and any(sample.group for sample in read_samples(file)):
                sheets.append(file)
    return sheets if len(sheets) == 1 else []


def guess_groups(paths: Sequence[Path]) -> list[str] | None:
    """From the folders, or else the first word of the names, if that gives a few groups of at least two."""
    by_word = [re.split(r"[\W_\d]", volume_name(path))[0] for path in paths]
    for groups in [path.parent.name for path in paths], by_word:
        counts = Counter(groups)
        if len(counts) > 1 and min(counts.values()) > 1 and all(groups):
            return groups
    return None


def load_samples(project: Project, samples: Sequence[Sample], folder: Path, *, progress: Progress = SILENT) -> None:
    """Label the volumes that the samples name, and add those that the project lacks."""
    present = samples_of_project(project)
    located = locate_samples(samples, [Path(sample.file) for sample in present], folder)
    free = {sample.entry: sample for sample in present}
    labels, absent = {}, []
    for sample in located:
        progress.check()
        same_file = [other for other in free.values() if other.file == sample.file]
        if same_file:
            same_file.sort(
                key=lambda other: any(other.settings.get(p) != sample.settings.get(p) for p in PARTS_OF_A_FILE)
            )
            key = free.pop(same_file[0].entry).entry
        elif Path(sample.file).exists():
            key = project.add_volume(identify(sample.file), again=True).id
        else:
            absent.append(Path(sample.file).name)
            continue
        project.change_settings(key, **sample.settings)
        labels[key] = {label: text for label, text in sample.labels.items() if text or label != "tissue"}
    set_labels(project, labels)
    if absent:
        raise InputError(f"Not found: {', '.join(absent)}. Add these files, then load the sheet again.")


def save_samples(project: Project, path: Path, *, progress: Progress = SILENT) -> None:
    """As a sheet for `analyze --samples`. Files near it are named relative to it."""
    samples, rows = samples_of_project(project), []
    used = [name for name in SETTING_COLUMNS if any(sample.settings.get(name) is not None for sample in samples)]
    for sample in samples:
        is_near = Path(sample.file).is_relative_to(path.parent)
        file = Path(os.path.relpath(sample.file, path.parent)).as_posix() if is_near else sample.file
        settings = {name: sample.settings.get(name) for name in used}
        if settings.get("channel") is not None:
            settings["channel"] = str(settings["channel"])
        rows.append({"file": file, **{label: getattr(sample, label) or None for label in LABELS}, **settings})
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, {"samples": table_of(rows)})
    else:
        write_csv(table_of(rows), path, plan_of(project).dialect)
    progress.note(f"The sample sheet is saved as {path.name}.")
