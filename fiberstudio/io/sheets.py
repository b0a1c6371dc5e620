"""Reading a table as spreadsheets save it: any separator, title rows, empty rows, headings in any case."""

import csv
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from fiberstudio.core.errors import AmbiguityError, InputError, SheetError

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 32 * 2**20
_TITLE_ROWS = 50
_GUARD = re.compile(r"^'(?='*\s*[=+\-@])")
"""The apostrophe that keeps a name such as +drug from being a formula."""
_ERROR = re.compile(r"#(N/[AD]|NV|DIV/0!|[¡¿]?[A-Z_]{3,}[!?])|Err:\d{3}")

Grid = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    source: str
    columns: list[str]
    rows: dict[int, dict[str, str]]
    """By the row's number in the spreadsheet. Empty rows are left out."""

    def fault(self, row: int, text: str) -> SheetError:
        return SheetError(f"{self.source}, row {row}: {text}")


def plain_heading(cell: str) -> str:
    """`Pixel size (µm)` is `pixel_size_um`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", cell).lower().replace("μ", "u")).strip("_")


def clean_text(cell: str) -> str:
    """One spelling of what looks the same: macOS decomposes accents, and pasted text brings invisible spaces."""
    return unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell)).strip()


def folded(text: str, *, keep_case: bool = False) -> str:
    """Equal for spellings that differ in case, spacing, a final full stop, or a 12 that was saved as 12.0."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return re.sub(r"\.$|(?<=\d)\.0$", "", text if keep_case else text.casefold())


def is_error(cell: str) -> bool:
    """What a spreadsheet shows for a formula that failed."""
    return bool(_ERROR.fullmatch(cell))


def parse_number(cell: str) -> float:
    """With a decimal point or a decimal comma."""
    number = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def read_sheet(path: Path, key: str, column_of: Callable[[str], str] = plain_heading, tab: str | None = None) -> Sheet:
    """The table whose headings include `key`. A workbook with several different ones needs the `tab`."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give the path of a CSV or XLSX table.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MB, so it is no table of samples. Check the name.")
    if path.suffix.lower() in SHEET_SUFFIXES[2:]:
        return _table_in_workbook(path, key, column_of, tab)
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


def _table_in_workbook(path: Path, key: str, column_of: Callable[[str], str], tab: str | None) -> Sheet:
    grids = _workbook_grids(path)
    fitting = [name for name, grid in grids.items() if any(_headings(grid, key, column_of))]
    if tab is not None:
        if not (chosen := [name for name in fitting if folded(name) == folded(tab)]):
            raise InputError(f'{path}: no tab "{tab}" holds a table of samples. Choose from: {", ".join(fitting)}.')
        fitting = chosen
    if any(grids[name] != grids[fitting[0]] for name in fitting):
        question = f"{path}: the tabs {', '.join(map(repr, fitting))} each hold a table of samples. Which is meant?"
        raise AmbiguityError(question, "Name it with --tab.", {name: name for name in fitting})
    return _find_table([grids[name] for name in fitting[:1]], str(path), key, column_of)


def _workbook_grids(path: Path) -> dict[str, Grid]:
    """Of the visible tabs, by name."""
    import fastexcel

    grids = {}
    try:
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                margin = [""] * sheet.selected_columns[0].absolute_index
                grids[name] = [margin + [cell or "" for cell in row] for row in sheet.to_polars().iter_rows()]
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            _show_errors(path, grids)
    except (fastexcel.FastExcelError, BadZipFile):
        raise InputError(f"{path}: damaged, or not a workbook. Save it again as XLSX.") from None
    return grids


def _show_errors(path: Path, grids: dict[str, Grid]) -> None:
    """fastexcel reads an error cell as an empty one."""
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for name in grids.keys() & set(book.sheetnames):
            for line, cells in zip(grids[name], book[name].iter_rows(max_col=len(grids[name][0])), strict=False):
                line[:] = [
                    str(cell.value) if cell.data_type == "e" else text for text, cell in zip(line, cells, strict=True)
                ]


def _headings(grid: Grid, key: str, column_of: Callable[[str], str]) -> Iterator[tuple[Grid, int, list[str]]]:
    for index, row in enumerate(grid[:_TITLE_ROWS]):
        if key in (columns := [column_of(clean_text(cell)) for cell in row]):
            yield grid, index, columns


def _find_table(grids: Iterable[Grid], source: str, key: str, column_of: Callable[[str], str]) -> Sheet:
    """A title may hold the key too, so the widest row that does is taken for the headings."""
    candidates = [found for grid in grids for found in _headings(grid, key, column_of)]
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
