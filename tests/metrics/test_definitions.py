import pytest

from fiberstudio.core.files import shipped
from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.metrics.definitions import define
from fiberstudio.results.tables import result_sheets
from fiberstudio.workflows.measure import measure
from tests.drawn import STACK, lattice, tracing_of


def test_the_manual_names_every_column_and_export():
    manual = "".join((shipped("docs") / page).read_text("utf-8") for page in ("definitions.md", "results.md"))
    columns = result_sheets(measure(tracing_of(lattice(STACK))))["definitions"]["column"]
    assert [name for name in [*columns, *EXPORT_KINDS] if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("column", "unit"),
    [("length_um", "µm"), ("length_px", "px"), ("x_px", "px"), ("length_density_px_per_px2", "px/px²")],
)
def test_units_follow_the_column(column, unit):
    assert define(column).unit == unit
