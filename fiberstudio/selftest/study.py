"""The statistics and the figures of a study's report."""

import math
from pathlib import Path

import polars as pl

from fiberstudio.core.design import Design
from fiberstudio.core.progress import SILENT
from fiberstudio.export.document import Document
from fiberstudio.export.pdf import write_pdf
from fiberstudio.metrics.comparison import compare_groups as compare
from fiberstudio.results.report_tests import comparison_blocks
from fiberstudio.selftest import expect

_P_VALUE = 0.021312
"""Of 1, 2, 3 against 4, 5, 6: t = 3.674 with 4 degrees of freedom."""


def compare_groups(folder: Path) -> str:
    values = [1.0, 2, 3, 4, 5, 6, 7, 9, 8]
    names = list(map(str, values))
    volumes = pl.DataFrame({"name": names, "tissue": names, "group": list("aaabbbccc"), "alignment": values})
    comparison = compare(volumes, Design())
    p_value = comparison.table["p_value"][0]
    expect(math.isclose(p_value, _P_VALUE, rel_tol=1e-3), f"p is {p_value:.4f} instead of {_P_VALUE:.4f}")
    blocks = list(comparison_blocks(comparison, comparison.primary, SILENT))
    write_pdf(Document("Self-test", "", blocks), folder / "report.pdf")
    expect((folder / "report.pdf").read_bytes().startswith(b"%PDF"), "the report was not written")
    return f"p = {p_value:.4f}, and its report"
