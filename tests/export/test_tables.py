import csv

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fiberstudio.export import workbook
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.tables import read_csv, table_of, write_csv

NAMES = ["=1+1", "-dox", "+x", "@sum", "'=1", 'a;b, "c"', "心臓 <&> µ", "007", "http://example.org", "$1"]
TABLE = pl.DataFrame(
    {"name": NAMES, "value": [-1.5, 2.5e-9, None, *range(7)], "flag": [True, False] * 5},
    {"name": str, "value": float, "flag": bool},
)


@pytest.mark.parametrize(("dialect", "separator", "number"), [("comma", ",", "-1.5"), ("semicolon", ";", "-1,5")])
def test_text_stays_text_in_either_dialect(tmp_path, dialect, separator, number):
    path = tmp_path / "[1].csv"
    write_csv(TABLE, path, dialect)
    assert path.read_bytes().startswith(b"\xef\xbb\xbfname")
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator))
    assert rows[1] == ["'=1+1", number, "true"]
    assert rows[3][1] == ""
    assert not any(row[0].startswith(tuple("=+-@")) for row in rows)
    assert_frame_equal(read_csv(path), TABLE)


def test_plain_tables_have_no_byte_order_mark_and_never_mix_units(tmp_path):
    rows = [{"name": "a", "length_um": 1.5, "alignment": float("nan")}, {"name": "b", "length_px": 2.0}]
    write_csv(table_of(rows), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == b"name,length_um,alignment,length_px\na,1.5,,\nb,,,2.0\n"


def test_a_workbook_keeps_values_and_runs_no_formula(tmp_path):
    odd = pl.DataFrame({"text": ["bell\x07", " two\nlines"], "number": [float("inf"), float("nan")], "none": None})
    workbook.write_workbook(tmp_path / "a.xlsx", {"summary": TABLE, "odd": odd, "empty": TABLE.clear(), "nothing": []})
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert list(book["summary"].values) == [tuple(TABLE.columns), *TABLE.rows()]
    assert {cell.data_type for cell in book["summary"]["A"]} == {"s"}
    assert list(book["odd"].values)[1:] == [("bell ", None, None), (" two\nlines", None, None)]
    assert list(book["empty"].values) == [tuple(TABLE.columns)]
    assert_frame_equal(pl.read_excel(tmp_path / "a.xlsx"), TABLE)


def test_rows_past_the_limit_go_to_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 5)
    parts = (pl.DataFrame({"n": range(start, start + 4)}) for start in (0, 4, 8))
    workbook.write_workbook(tmp_path / "a.xlsx", {"fibers": parts, "slices": TABLE.select(m="flag").head(5)})
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["fibers", "fibers 2", "fibers 3", "slices"]
    assert [cell.value for sheet in book.worksheets[:3] for cell in sheet["A"]] == [
        *("n", 0, 1, 2, 3, 4),
        *("n", 5, 6, 7, 8, 9),
        *("n", 10, 11),
    ]


def test_folder_names_are_kept_where_they_can_be():
    names = ["day 1.5", "心臓", "a", "A", "a_2", "../up", "CON", "nul.x", "summary.csv", "end. ", "", "é", "e\u0301"]
    assert safe_folder_names(names, taken=["Day 1.5"]) == [
        *("day 1.5_2", "心臓", "a", "A_3", "a_2", "_up", "_CON", "_nul.x", "summary_csv", "end", "unnamed", "é", "é_2")
    ]


@given(st.lists(st.text(max_size=300) | st.sampled_from([".", "..", "a", "A", "a_2", "ü" * 300]), max_size=8))
def test_folder_names_are_always_distinct_and_can_be_made(tmp_path_factory, names):
    parent = tmp_path_factory.mktemp("names")
    for name in safe_folder_names(names):
        (parent / name).mkdir()
    assert len({path.name.casefold() for path in parent.iterdir()}) == len(names)


def test_text_that_looks_like_excels_escapes_stays_as_it_is(tmp_path):
    texts = ["scan_x0041_y0002", "<&>", None, "scan_x0041_y0002"]
    workbook.write_workbook(tmp_path / "a.xlsx", {"summary": pl.DataFrame({"name": texts, "row": range(4)})})
    assert pl.read_excel(tmp_path / "a.xlsx")["name"].to_list() == texts
    assert [name for name, _ in openpyxl.load_workbook(tmp_path / "a.xlsx")["summary"].values][1:] == texts
