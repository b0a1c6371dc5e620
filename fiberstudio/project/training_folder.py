"""The folder in which a training run keeps its checkpoints, and whether a run found there may be resumed."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path, holding
from fiberstudio.core.fitting import CHECKPOINT_NAME, FitHistory
from fiberstudio.core.model_file import MODEL_SUFFIX
from fiberstudio.export.tables import table_of, write_csv
from fiberstudio.project.models import can_resume, checkpoint_folder

_PLAN = "resume.plan"


@contextmanager
def training_folder(model_path: Path, plan: object, *, replace: bool) -> Iterator[Path]:
    """Held by one run at a time. `plan` is all that must be the same for a stopped run to go on."""
    folder = checkpoint_folder(model_path)
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest().encode()
    with holding(folder / "lock", f"{model_path} is being trained by another FiberStudio. Choose another name."):
        if not (can_resume(model_path) and (folder / _PLAN).is_file() and (folder / _PLAN).read_bytes() == digest):
            if can_resume(model_path) and not replace:
                raise InputError(
                    f"{folder} holds an unfinished run with other data or settings. "
                    "Repeat that run to finish it, choose another name, or discard it with --replace."
                )
            _remove(folder, CHECKPOINT_NAME, f"epoch-*{MODEL_SUFFIX}", f"best{MODEL_SUFFIX}", f"last{MODEL_SUFFIX}")
            with atomic_path(folder / _PLAN) as draft:
                draft.write_bytes(digest)
        _remove(folder, ".*.partial.*")
        yield folder


def write_losses(folder: Path, history: FitHistory) -> None:
    write_csv(table_of([check.model_dump() for check in history.checks]), folder / "losses.csv")


def close_run(folder: Path) -> None:
    """Once the model is saved. The last checkpoint and those of set epochs stay."""
    _remove(folder, CHECKPOINT_NAME, _PLAN, f"best{MODEL_SUFFIX}")


def _remove(folder: Path, *patterns: str) -> None:
    for pattern in patterns:
        for path in folder.glob(pattern):
            path.unlink()
