"""Reading a table as spreadsheets save it: any separator, title rows, empty rows, headings in any case."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from fiberstudio.core.errors import InputError

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 32 * 2**20
_TITLE_ROWS = 50
_GUARD = re.compile(r"^'(?='*\s*[=+\-@])")
"""The apostrophe that keeps a name such as +drug from being a formula."""

Grid = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    source: str
    columns: list[str]
    rows: dict[int, dict[str, str]]
    """By the row's number in the spreadsheet. Empty rows are left out."""

    def fault(self, row: int, text: str) -> InputError:
        return InputError(f"{self.source}, row {row}: {text}")


def plain_heading(cell: str) -> str:
    """`Pixel size (µm)` is `pixel_size_um`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", cell).lower().replace("μ", "u")).strip("_")


def clean_text(cell: str) -> str:
    """One spelling of what looks the same: macOS decomposes accents, and pasted text brings invisible spaces."""
    return unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell)).strip()


def folded(text: str) -> str:
    """Equal for spellings that differ in case, spacing, a final full stop, or a 12 that was saved as 12.0."""
    return re.sub(r"\.$|(?<=\d)\.0$", "", " ".join(unicodedata.normalize("NFKC", text).casefold().split()))


def parse_number(cell: str) -> float:
    """With a decimal point or a decimal comma."""
    number = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def read_sheet(path: Path, key: str, column_of: Callable[[str], str] = plain_heading) -> Sheet:
    """The table whose headings include `key`. In a workbook, that of the first sheet that has one."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give the path of a CSV or XLSX table.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MB, so it is no table of samples. Check the name.")
    if path.suffix.lower() in SHEET_SUFFIXES[2:]:
        return _find_table(_workbook_grids(path), str(path), key, column_of)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path}: not UTF-8 text. Save it as XLSX, or as "CSV UTF-8".') from None
    return parse_sheet(text, str(path), key, column_of)


def parse_sheet(text: str, source: str, key: str, column_of: Callable[[str], str] = plain_heading) -> Sheet:
    try:
        grids = [split_cells(text, separator) for separator in ",;\t|"]
    except csv.Error as error:
        raise InputError(f'{source}: not a table ({error}). Save it as XLSX, or as "CSV UTF-8".') from None
    return _find_table(grids, source, key, column_of)


def split_cells(text: str, separator: str) -> Grid:
    return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _workbook_grids(path: Path) -> list[Grid]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
        shown = (sheet.to_polars() for sheet in sheets if sheet.visible == "visible")
        return [[[cell or "" for cell in row] for row in table.iter_rows()] for table in shown]
    except fastexcel.FastExcelError:
        raise InputError(f"{path}: damaged, or not a workbook. Save it again as XLSX.") from None


def _find_table(grids: Iterable[Grid], source: str, key: str, column_of: Callable[[str], str]) -> Sheet:
    """A title may hold the key too, so the widest row that does is taken for the headings."""
    candidates = [
        (grid, index, columns)
        for grid in grids
        for index, row in enumerate(grid[:_TITLE_ROWS])
        if key in (columns := [column_of(clean_text(cell)) for cell in row])
    ]
    if not candidates:
        raise InputError(f'{source}: no column is headed "{key}". Put the headings in a row above the table.')
    grid, start, columns = max(candidates, key=lambda found: sum(map(bool, found[2])))
    sheet = Sheet(source, [column for column in columns if column], {})
    if twice := next((column for column in sheet.columns if sheet.columns.count(column) > 1), None):
        raise sheet.fault(start + 1, f'two columns mean "{twice}". Rename or remove one.')
    for number, row in enumerate(grid[start + 1 :], start + 2):
        cells = [_GUARD.sub("", clean_text(cell)) for cell in row]
        if not any(cells) or [column_of(cell) for cell in cells] == columns:
            continue
        if any(cells[len(columns) :]):
            raise sheet.fault(number, "more cells than headings. Put names that hold the separator in quotes.")
        cells += [""] * len(columns)
        sheet.rows[number] = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
    return sheet
