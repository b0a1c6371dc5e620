"""The folder in which an experiment keeps its networks and scores, and whether those found there may be used."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path, holding
from fiberstudio.core.fitting import CHECKPOINT_NAME
from fiberstudio.core.model_file import MODEL_SUFFIX

_PLAN = "plan.json"


@contextmanager
def experiment_folder(out: Path, plan: dict[str, Any]) -> Iterator[Path]:
    """Held by one run at a time. `plan` is all that must be the same for its networks to be compared."""
    folder = out / "models"
    folder.mkdir(parents=True, exist_ok=True)
    with holding(folder / "lock", f"Another FiberStudio runs an experiment in {out}. Choose another folder."):
        if any(folder.glob(f"*{MODEL_SUFFIX}")) or any(folder.glob(f"*/{CHECKPOINT_NAME}")):
            _check_plan(folder, plan)
        else:
            with atomic_path(folder / _PLAN) as draft:
                draft.write_text(json.dumps({"format_version": 1, **plan}, indent=2), "utf-8")
        yield folder


def _check_plan(folder: Path, plan: dict[str, Any]) -> None:
    try:
        former = dict(json.loads((folder / _PLAN).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        raise InputError(f"{folder} holds models, but no readable {_PLAN} of them. Choose another folder.") from None
    if changed := [name.replace("_", " ") for name, value in plan.items() if former.get(name) != value]:
        raise InputError(
            f"The networks in {folder} were trained with other {' and '.join(changed)}. "
            f"Repeat those of its {_PLAN} to go on, or choose another folder."
        )


def remembered(folder: Path, inputs: object, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """The table that was computed from these inputs before. One that is absent or damaged is computed now."""
    path = folder / "scores" / f"{hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]}.parquet"
    with suppress(FileNotFoundError, pl.exceptions.PolarsError):
        return pl.read_parquet(path.read_bytes())
    table = compute()
    path.parent.mkdir(exist_ok=True)
    with atomic_path(path) as draft, draft.open("wb") as file:
        table.write_parquet(file)
    return table
