"""A prediction as plain arrays in a file, from which its objects can be found again without the networks."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path
from fiberstudio.lightfield.record import LightFieldRun
from fiberstudio.lightfield.refocus import focal_stack
from fiberstudio.lightfield.result import Prediction, WorkingVolume
from fiberstudio.lightfield.settings import parse_disparities
from fiberstudio.lightfield.views import LightField

_NETWORK = "network_"


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """As `numpy.savez_compressed`, at the quickest level: probabilities are mostly zeros, and floats hardly shrink."""
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in {"format_version": 1, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)


@contextmanager
def read_arrays(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """The archive's checksums catch any damage."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            yield stored
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"The stored result {path} is missing or damaged. Segment the capture again.") from None


def working_of(stored: Mapping[str, np.ndarray]) -> WorkingVolume:
    probability, disparities, step, inside, view_count = (stored[part.name] for part in fields(WorkingVolume))
    return WorkingVolume(probability, disparities, float(step), inside, int(view_count))


def save_prediction(prediction: Prediction, path: Path) -> None:
    """A plain focal stack is not stored: its views are ten times smaller, and give it back at once."""
    arrays = vars(prediction.working) | {_NETWORK + name: answer for name, answer in prediction.networks.items()}
    if prediction.field:
        arrays |= asdict(prediction.field)
    if not prediction.field or prediction.run.settings.route == "paper":
        arrays["focal_stack"] = prediction.focal_stack
    write_arrays(path, arrays)


def load_prediction(path: Path, name: str, run: LightFieldRun) -> Prediction:
    with read_arrays(path) as stored:
        field = LightField(stored["views"], stored["positions"], stored["seen"]) if "views" in stored else None
        networks = {key.removeprefix(_NETWORK): stored[key] for key in stored if key.startswith(_NETWORK)}
        if field and "focal_stack" not in stored:
            stack = focal_stack(field, parse_disparities(run.settings.disparity or ""))
        else:
            stack = stored["focal_stack"]
        return Prediction(name, field, stack, working_of(stored), networks, run)
