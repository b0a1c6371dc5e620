"""run.json: what a volume's folder says of itself."""

import json
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from fiberstudio.core.frame import Frame
from fiberstudio.core.result import Result, RunRecord
from fiberstudio.export.tables import Dialect
from fiberstudio.results.ledger import RECORD


class SavedRun(RunRecord):
    """The run, its row of the summary, and the files that belong to it."""

    summary: dict[str, Any]
    dialect: Dialect
    kinds: tuple[str, ...]
    frame: Frame | None = None
    model_name: str = ""
    """Of the model that was used, for which the recipe's may only stand."""
    regions: tuple[dict[str, Any], ...] = ()
    """The summary of each named region."""
    files: tuple[str, ...] = ()

    @property
    def facts(self) -> str:
        """The same for two saves of one result."""
        return self.model_dump_json(exclude={"timings", "files", "kinds", "dialect", "model_name"})


def record_of(result: Result, kinds: tuple[str, ...] = (), dialect: Dialect = "comma") -> SavedRun:
    """As it reads once it has been saved."""
    fields = {name: getattr(result.tracing.run, name) for name in RunRecord.model_fields}
    fields["regions"] = result.extra_tables.get("regions", pl.DataFrame()).to_dicts()
    run = SavedRun(**fields, summary=result.summary, dialect=dialect, kinds=kinds, frame=result.network.frame)
    return SavedRun.model_validate_json(run.model_dump_json())


def saved_run(folder: Path) -> SavedRun | None:
    try:
        return SavedRun.model_validate_json((folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        return None


def saved_runs(parent: Path) -> dict[str, SavedRun]:
    """By the name of their folder."""
    folders = sorted((path.parent for path in parent.glob(f"*/{RECORD}")), key=lambda folder: folder.name)
    return {folder.name: run for folder in folders if (run := saved_run(folder))}


def settings_table(run: RunRecord) -> pl.DataFrame:
    """All that run.json records of a run, a row a value."""
    rows = []
    for name, content in run.model_dump(mode="json", include=set(RunRecord.model_fields)).items():
        values = (
            {f"{name}.{key}": part for key, part in content.items()} if isinstance(content, dict) else {name: content}
        )
        for setting, value in values.items():
            rows.append((setting, value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)))
    return pl.DataFrame(rows, {"setting": pl.String, "value": pl.String}, orient="row")
