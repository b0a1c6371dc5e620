import numpy as np
import polars as pl
import pytest
from scipy import stats

from fiberstudio.cli.app import run
from fiberstudio.core.errors import SettingError
from fiberstudio.metrics.comparison import Design, compare_groups, ordered_groups
from fiberstudio.results.wording import verdicts
from tests.workflows.study.study_helpers import rows_of


def volumes(control, treated, batches=None, metric="alignment"):
    groups = ["control"] * len(control) + ["treated"] * len(treated)
    labels = {
        "tissue": [f"t{n}" for n in range(len(groups))],
        "group": groups,
        "batch": list(batches or [""] * len(groups)),
    }
    return pl.DataFrame(labels | {metric: pl.Series([*control, *treated], dtype=pl.Float64)})


def compared(table, **design):
    return compare_groups(table, ["control", "treated"], Design(**design)).table.row(0, named=True)


def test_fields_are_averaged_so_copies_of_them_change_nothing():
    table = volumes([0.5, 0.6, 0.7], [0.2, 0.4, 0.3, 0.35])
    row = compared(table)
    assert (row["n_group"], row["n_reference"], row["note"]) == (4, 3, None)
    assert row["p_value"] == pytest.approx(
        stats.ttest_ind(table["alignment"][3:], table["alignment"][:3], equal_var=False)[1]
    )
    assert compared(pl.concat([table, table, table[:2]])) == pytest.approx(row)


def test_fields_of_a_tissue_average_as_axes():
    table = volumes([89, -89], [10], metric="mean_angle_deg").with_columns(tissue=pl.lit("1"))
    tissues = compare_groups(table, ["control", "treated"], Design()).tissues
    assert tissues["mean_angle_deg"].abs().to_list() == pytest.approx([90, 10])


@pytest.mark.parametrize("test", ["welch", "permutation"])
def test_a_batch_effect_is_not_a_group_effect(test):
    noise = np.random.default_rng(0).normal(0, 0.01, 12)
    batches = "aaaaab" + "abbbbb"
    values = noise + [0.3 * (batch == "b") for batch in batches]
    assert compared(volumes(values[:6], values[6:]))["p_value"] < 0.05
    row = compared(volumes(values[:6], values[6:], batches), test=test)
    assert abs(row["difference"]) < 0.02 and row["p_value"] > 0.05


@pytest.mark.parametrize(
    ("table", "design", "note", "has_p"),
    [
        (volumes([1], [2, 3, 4]), {}, "Too few tissues", False),
        (volumes([1, 2], [3, 5]), {}, "Too few tissues", True),
        (volumes([1, 2, 3], [7, 8, 9]), {"test": "permutation"}, "cannot give a p below 0.1", True),
        (volumes([1, 2, 3], [7, 8, 9], "aaabbb"), {}, "No batch holds both", False),
        (volumes([1, 1, 1], [2, 2, 2]), {}, "no variation", False),
        (volumes([1, 2, 3], [5, 7, 8, None]), {}, "Only 6 of the 7 tissues", True),
        (volumes([1, 2, 3], [None, float("nan")]), {}, "No tissue", False),
    ],
)
def test_it_says_what_cannot_be_tested(table, design, note, has_p):
    row = compared(table, **design)
    assert note in row["note"] and (row["p_value"] is not None) == (row["p_adjusted"] is not None) == has_p


def test_the_reference():
    assert ordered_groups(["drug", "WT", "drug"], None) == ["WT", "drug"]
    assert ordered_groups(["b", "a"], None) == ["b", "a"]
    assert ordered_groups(["control", "Drug"], "drug") == ["Drug", "control"]
    with pytest.raises(SettingError, match="a, b"):
        ordered_groups(["a", "b"], "c")


def test_compare_needs_only_a_summary_and_never_pools_units(tmp_path, capsys):
    lines = ["v.0;0,5;;70", "v.1;0,6;21;", "v.2;0,8;25;", "v.3;0,9;24;", "v.4;0,1;1;"]
    (tmp_path / "summary.csv").write_text("\n".join(["name;alignment;mean_length_um;mean_length_px", *lines]))
    (tmp_path / "s.csv").write_text(
        "file,tissue,group\nv.2.tif,c,x\nv.3,d,x\nraw/v.0.tif,a,ctrl\nv.1.tif,b,ctrl\nlost,e,x"
    )
    assert run(["compare", str(tmp_path), "--samples", str(tmp_path / "s.csv")]) == 0
    said = capsys.readouterr().out
    assert "lost has no result" in said and "left out: v.4" in said
    rows = {row["metric"]: row for row in rows_of(tmp_path / "comparison.csv")}
    assert list(rows["alignment"])[:10] == [
        *("metric", "group", "reference", "n_group", "n_reference"),
        *("difference", "ci_low", "ci_high", "p_value", "p_adjusted"),
    ]
    assert float(rows["alignment"]["difference"]) == pytest.approx(0.3)
    assert [rows[name]["n_reference"] for name in ("alignment", "mean_length_um", "mean_length_px")] == ["2", "1", "1"]


def test_the_verdict_on_a_single_measure():
    comparison = compare_groups(volumes([1, 2, 3], [11, 12, 14]), ["control", "treated"], Design())
    assert verdicts(comparison)[0].endswith("the one measure tested differs significantly.")
