"""Excel workbooks of any size.

xlsxwriter lays out the sheets and stores all text. It takes minutes over a million rows, so polars formats the rows,
which are put into the sheets as the workbook is copied to its place.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import SILENT, Progress

SHEET_ROWS = 1_048_575
"""Excel's limit, less the header."""
_CELL_CHARACTERS = 32_767
_BATCH_ROWS = 50_000
_TEXTS_A_ROW = 1000


@dataclass(frozen=True)
class _Sheet:
    name: str
    widths: dict[str, int]
    """Of each column, in characters."""
    count: int
    formats: dict[str, str]
    """Of the columns of fractions."""
    texts: list[str]
    """Each distinct text of its cells."""

    @classmethod
    def of(cls, name: str, rows: pl.DataFrame, *, is_rounded: bool) -> "_Sheet":
        texts = {column.name: column.drop_nulls().to_list() for column in rows.head(200).select(pl.col(pl.String))}
        widths = {column: max(8, *map(len, [column, *texts.get(column, [])])) + 4 for column in rows.columns}
        is_mixed = not {"metric", "Measure"}.isdisjoint(rows.columns)
        fractions = (column for column in rows.head(1000) if column.dtype.is_float() and is_rounded)
        formats = {column.name: _number_format(column, is_mixed) for column in fractions}
        worded = (column.cast(pl.String).drop_nulls().unique() for column in rows if _is_text(column.dtype))
        return cls(name, widths, len(rows), formats, sorted({text for column in worded for text in column}))


def _is_text(kind: pl.DataType) -> bool:
    return not (kind == pl.Boolean or kind.is_numeric())


def _storable(text: str) -> str:
    """Without control characters, and never in the form that xlsxwriter takes for formatted text."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", " ", text[:_CELL_CHARACTERS])
    return text + " " * (text.startswith("<r>") and text.endswith("</r>"))


def _number_format(column: pl.Series, is_mixed: bool) -> str:
    """Three or four digits. It changes only what is shown. A table with a row a measure mixes magnitudes."""
    if re.fullmatch(r"p(_\w+|,.*)?", column.name):
        return "[<0.0001]0.0E+00;0.0000"
    sizes = column.abs().filter(column.is_finite() & (column != 0))
    smallest, typical = (float(sizes.quantile(share) or 1) for share in (0.1, 0.5))
    if is_mixed or smallest < typical / 30:
        return "[>=100]#,##0;0.000" + "#" * min(max(-math.floor(math.log10(smallest)), 0), 6)
    decimals = min(max(2 - math.floor(math.log10(typical)), 0), 9)
    return "#,##0" + ("." + "0" * decimals) * bool(decimals)


def _pages(content: pl.DataFrame | Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """At least one, and no more than one is held at a time."""
    waiting: list[pl.DataFrame] = []
    for table in [content] if isinstance(content, pl.DataFrame) else content:
        waiting = [pl.concat([*waiting, table], how="diagonal_relaxed")]
        while len(waiting[0]) > SHEET_ROWS:
            yield waiting[0].head(SHEET_ROWS)
            waiting = [waiting[0].slice(SHEET_ROWS)]
    yield waiting[0] if waiting else pl.DataFrame()


def _layout(sheets: list[_Sheet]) -> dict[str, bytes]:
    """The members of a workbook that has everything but the rows. In their place it lists each sheet's texts."""
    empty = BytesIO()
    with Workbook(empty, {"in_memory": True}) as workbook:
        header = workbook.add_format({"bold": True, "bg_color": "#E4EAF2", "bottom": 1})
        for sheet in sheets:
            page = workbook.add_worksheet(sheet.name)
            for place, (column, width) in enumerate(sheet.widths.items()):
                style = workbook.add_format({"num_format": sheet.formats[column]}) if column in sheet.formats else None
                page.set_column(place, place, min(width, 110), style)
                page.write_string(0, place, column, header)
            for place, text in enumerate(sheet.texts):
                page.write_string(1 + place // _TEXTS_A_ROW, place % _TEXTS_A_ROW, _storable(text))
            if sheet.widths:
                page.freeze_panes(1, 0)
                page.autofilter(0, 0, sheet.count, len(sheet.widths) - 1)
    with ZipFile(empty) as members:
        return {name: members.read(name) for name in members.namelist()}


def _cell(name: str, kind: pl.DataType, place: int, style: str, shared: dict[str, str]) -> pl.Expr:
    """Text is always stored as text, never as a formula. An empty cell is null."""
    value = pl.col(name)
    if kind == pl.Boolean:
        opening, value, closing = '" t="b"><v>', value.cast(pl.UInt8), "</v></c>"
    elif kind.is_numeric():
        opening, value, closing = f'" s="{style}"><v>', pl.when(value.is_finite()).then(value), "</v></c>"
    else:
        numbers = value.cast(pl.String).replace_strict(shared, default=None, return_dtype=pl.String)
        opening, value, closing = '" t="s"><v>', numbers, "</v></c>"
    start = pl.lit(f'<c r="{xl_col_to_name(place)}')
    return pl.concat_str(start, pl.col(" row"), pl.lit(opening), value, pl.lit(closing)).alias(name)


def _fill(target: IO[bytes], empty: str, texts: list[str], rows: pl.DataFrame, progress: Progress) -> None:
    dimension = f'<dimension ref="A1:{xl_col_to_name(max(rows.width - 1, 0))}{len(rows) + 1}"/>'
    head, end, tail = re.sub("<dimension [^>]*>", dimension, empty).partition("</sheetData>")
    head, _, listed = head.partition('<row r="2"')
    shared = dict(zip(texts, re.findall(r"<v>(\d+)</v>", listed), strict=True))
    target.write(head.encode())
    styled = re.findall(r'<col min="(\d+)" max="(\d+)"[^>]*? style="(\d+)"', head)
    styles = {place: style for first, last, style in styled for place in range(int(first) - 1, int(last))}
    cells = [
        _cell(name, kind, place, styles.get(place, "0"), shared)
        for place, (name, kind) in enumerate(rows.schema.items())
    ]
    for start in range(0, len(rows), _BATCH_ROWS):
        progress.update(start / len(rows), "Writing the workbook")
        batch = rows.slice(start, _BATCH_ROWS).with_row_index(" row", start + 2).cast({" row": pl.String})
        xml = batch.select(pl.format('<row r="{}">', " row"), *cells, pl.lit("</row>").alias(" end"))
        target.write(xml.select(pl.concat_str(pl.all(), ignore_nulls=True).str.join()).item().encode())
    target.write((end + tail).encode())


def write_workbook(
    path: Path,
    sheets: Mapping[str, pl.DataFrame | Iterable[pl.DataFrame]],
    *,
    unrounded: Collection[str] = (),
    progress: Progress = SILENT,
) -> None:
    """A sheet is a table, or its parts in order. Rows past Excel's limit go to "fibers 2", "fibers 3" and so on.

    The `unrounded` sheets show all digits, since a copied cell is pasted as it is shown.
    """
    written: list[_Sheet] = []
    with atomic_path(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as workbook:
        for place, (name, content) in enumerate(sheets.items()):
            start, end = place / len(sheets), (place + 1) / len(sheets)
            for number, rows in enumerate(_pages(content), 1):
                written.append(
                    _Sheet.of(name if number == 1 else f"{name} {number}", rows, is_rounded=name not in unrounded)
                )
                member, reached = f"xl/worksheets/sheet{len(written)}.xml", (start + end) / 2
                with workbook.open(member, "w") as target:
                    _fill(
                        target,
                        _layout(written)[member].decode(),
                        written[-1].texts,
                        rows,
                        progress.part(start, reached),
                    )
                start = reached
        for member, data in _layout(written).items():
            if member not in workbook.namelist():
                workbook.writestr(member, data)
