"""The PDF, read back by a library that did not write it."""

import pdfplumber
import pytest

from fiberstudio.export.document import Document, Heading, Points, Table, Text
from fiberstudio.export.pdf import write_pdf


def test_nothing_is_cut_from_a_table_wider_and_longer_than_a_page(tmp_path):
    headings = ["Measure", *(f"group{number}" for number in range(30))]
    rows = [[f"measure{row}", *(f"r{row}c{column}" for column in range(30))] for row in range(60)]
    blocks = [Heading("<b>µm² & Δ</b>"), Points(["one", "  two"]), Table(headings, rows, [1]), Text("x" * 400)]
    write_pdf(Document("Study", "today", blocks), tmp_path / "report.pdf")
    with pdfplumber.open(tmp_path / "report.pdf") as pdf:
        assert pdf.metadata["Title"] == "Study"
        assert (pdf.pages[0].width, pdf.pages[0].height) == pytest.approx((595.3, 841.9), abs=0.1)
        words = [word for page in pdf.pages for word in page.extract_words()]
    assert all(word["x0"] > 40 and word["x1"] < 555 and word["bottom"] < 820 for word in words)
    assert {word["text"] for word in words} >= {*headings, *(cell for row in rows for cell in row), "<b>µm²", "Δ</b>"}
