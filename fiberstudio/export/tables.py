"""CSV files that Excel opens correctly and that scripts read without special care."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress

Dialect = Literal["comma", "semicolon"]
"""`semicolon` also has a decimal comma, as Excel expects in much of Europe."""

_FORMULA = r"'*\s*[=+\-@]"
"""Text that a spreadsheet would run. It is written after an apostrophe."""
_TEXT_COLUMNS = (
    "name",
    "file",
    "folder",
    "tissue",
    "group",
    "reference",
    "batch",
    "channel",
    "factor",
    "dose",
    "excluded",
    "region",
)
_BATCH_ROWS = 1 << 19


def table_of(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Rows may differ in their columns, as those of calibrated and uncalibrated images do."""
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def write_batches(batches: Iterable[pl.DataFrame], path: Path, dialect: Dialect, **options: Any) -> None:
    """One table, from batches whose cells are ready to be written. Python writes, so that its errors name the cause."""
    semicolon = dialect == "semicolon"
    options |= {"separator": ";" if semicolon else ",", "decimal_comma": semicolon}
    with atomic_path(path) as draft, draft.open("wb") as file:
        for batch in batches:
            first = file.tell() == 0
            file.write(batch.write_csv(include_header=first, **options).encode())
            options.pop("include_bom", None)


def as_text_cells(table: pl.DataFrame) -> pl.DataFrame:
    """Ready to be written as text for a spreadsheet: NaN is empty, and no cell is a formula."""
    return table.with_columns(
        pl.col(pl.Float32, pl.Float64).fill_nan(None), pl.col(pl.Categorical, pl.Enum).cast(pl.String)
    ).with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'${0}"))


def write_csv(table: pl.DataFrame, path: Path, dialect: Dialect = "comma") -> None:
    """A byte order mark, which Excel needs and scripts trip over, is written only where some text is not ASCII."""
    table = as_text_cells(table)
    texts = table.select(pl.col(pl.String))
    is_ascii = "".join(table.columns).isascii() and not any(text.str.contains(r"[^\x00-\x7f]").any() for text in texts)
    batches = (table.slice(start, _BATCH_ROWS // 4) for start in range(0, max(len(table), 1), _BATCH_ROWS // 4))
    write_batches(batches, path, dialect, include_bom=not is_ascii)


def read_csv(path: Path) -> pl.DataFrame:
    """A table that `write_csv` wrote, in either dialect."""
    with path.open("rb") as file:
        semicolon = b";" in file.readline()
    try:
        table = pl.read_csv(
            path,
            separator=";" if semicolon else ",",
            decimal_comma=semicolon,
            infer_schema_length=None,
            schema_overrides=dict.fromkeys(_TEXT_COLUMNS, pl.String),
            glob=False,
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: not a result table ({str(error).splitlines()[0]}). Analyse again.") from None
    # With no value to go by, a column is read as text.
    unfilled = [column.name for column in table if column.null_count() == len(table)]
    table = table.cast({name: pl.Float64 for name in unfilled if name not in (*_TEXT_COLUMNS, "kind", "measure")})
    return table.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "${1}"))


def write_traces(network: FiberNetwork, path: Path, dialect: Dialect, progress: Progress = SILENT) -> None:
    def batches() -> Iterator[pl.DataFrame]:
        for start in range(0, max(len(network.points), 1), _BATCH_ROWS):
            progress.update(start / max(len(network.points), 1), f"Writing {path.name}")
            z, y, x = network.points[start : start + _BATCH_ROWS].T.astype(np.float64, order="C").round(3)
            counts = np.diff(network.offsets.clip(start, start + len(z)))
            yield pl.DataFrame({"fiber_id": np.repeat(network.ids, counts), "x_px": x, "y_px": y, "z_px": z})

    write_batches(batches(), path, dialect)
