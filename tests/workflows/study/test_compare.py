import numpy as np
import polars as pl
import pytest
from scipy import stats

from fiberstudio.cli.app import run
from fiberstudio.core.design import Design
from fiberstudio.metrics.comparison import compare_groups
from fiberstudio.results.wording import verdicts
from tests.workflows.study.study_helpers import rows_of


def volumes(control, treated, batches=None, metric="alignment"):
    groups = ["control"] * len(control) + ["treated"] * len(treated)
    labels = {
        "name": [f"v{n}" for n in range(len(groups))],
        "tissue": [f"t{n}" for n in range(len(groups))],
        "group": groups,
        "batch": list(batches or [""] * len(groups)),
    }
    return pl.DataFrame(labels | {metric: pl.Series([*control, *treated], dtype=pl.Float64)})


def compared(table, **design):
    return compare_groups(table, Design(**design)).table.row(0, named=True)


def test_fields_are_averaged_so_copies_of_them_change_nothing():
    table = volumes([0.5, 0.6, 0.7], [0.2, 0.4, 0.3, 0.35])
    row = compared(table)
    assert (row["n_group"], row["n_reference"], row["note"]) == (4, 3, None)
    assert row["p_value"] == pytest.approx(
        stats.ttest_ind(table["alignment"][3:], table["alignment"][:3], equal_var=False)[1]
    )
    assert compared(pl.concat([table, table, table[:2]])) == pytest.approx(row)


@pytest.mark.parametrize("test", ["welch", "anova", "permutation"])
@pytest.mark.parametrize("metric", ["alignment", "mean_angle_deg"])
def test_identical_groups_differ_by_exactly_nothing_and_a_tiny_true_difference_stays(test, metric):
    values = [0.1, 0.7, 0.3, 0.23, 0.61]
    assert compared(volumes(values, values[::-1], metric=metric), test=test)["difference"] == 0
    row = compared(volumes([0.7] * 6, [0.7] * 7, metric=metric), test=test)
    assert (row["difference"], row["sd_group"], row["ci_low"] or 0, row["ci_high"] or 0) == (0, 0, 0, 0)
    row = compared(volumes(values, np.add(values, 1e-8), metric=metric), test=test)
    assert row["difference"] == pytest.approx(1e-8, rel=1e-3)


def test_fields_of_a_tissue_average_as_axes():
    table = volumes([89, -89], [10], metric="mean_angle_deg").with_columns(tissue=pl.lit("1"))
    tissues = compare_groups(table, Design()).tissues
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
        (volumes([1, 2, 3], [5, 7, 8, None]), {}, "Rests on 6 of 7 fields and 6 of 7 tissues", True),
        (volumes([1, 2, 3], [None, float("nan")]), {}, "No tissue", False),
    ],
)
def test_it_says_what_cannot_be_tested(table, design, note, has_p):
    row = compared(table, **design)
    assert note in row["note"] and (row["p_value"] is not None) == (row["p_adjusted"] is not None) == has_p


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
    comparison = compare_groups(volumes([1, 2, 3], [11, 12, 14]), Design())
    assert verdicts(comparison)[0].endswith("the one measure tested differs significantly.")


def study(groups, effects, seed=0, size=5, **labels):
    """`effects` shift the alignment of each group."""
    random = np.random.default_rng(seed)
    rows = [
        {"name": f"{place}.{number}", "tissue": f"t{number}", "group": group}
        | {label: texts[place] for label, texts in labels.items()}
        | {"alignment": random.normal(effect, 0.03)}
        | {name: random.normal() for name in ("connectivity", "mean_width_um", "mean_straightness")}
        for place, (group, effect) in enumerate(zip(groups, effects, strict=True))
        for number in range(size)
    ]
    return pl.DataFrame(rows)


def test_doses_get_anova_dunnett_and_a_trend_and_only_primary_measures_cost_power():
    table = study(["10 uM", "DMSO", "100 nM", "1 uM"], [0.4, 0.7, 0.68, 0.6])
    found = compare_groups(table, Design(test="anova"))
    assert found.groups == ["DMSO", "100 nM", "1 uM", "10 uM"] and found.primary == ["alignment", "connectivity"]
    samples = [table.filter(group=group)["alignment"].to_numpy() for group in found.groups]
    rows, means = found.table.filter(metric="alignment"), found.means.filter(metric="alignment")
    theirs = stats.dunnett(*samples[1:], control=samples[0], rng=0).pvalue
    assert rows["p_family"].to_list() == pytest.approx(theirs, abs=1e-3)
    assert rows["p_adjusted"][2] == pytest.approx(2 * rows["p_family"][2])
    assert means["sem"].to_list() == pytest.approx(stats.sem(samples, axis=1))
    assert means["sd"].to_list() == pytest.approx(stats.tstd(samples, axis=1))
    overall, trend = found.anova.filter(metric="alignment").to_dicts()
    assert overall["p_value"] == pytest.approx(stats.f_oneway(*samples).pvalue)
    assert trend["slope"] == pytest.approx(np.polyfit(range(4), np.mean(samples, axis=1), 1)[0])
    assert set(found.table.filter(role="exploratory")["metric"]) == {"mean_width_um", "mean_straightness"}
    assert "Alignment: falls with the dose (adjusted p < 0.0001)." in verdicts(found)


def test_two_factors_are_compared_within_each_others_levels():
    table = study(["drug", "drug", "ctrl", "ctrl"], [0.3, 0.7, 0.7, 0.7], factor=["KO", "WT", "KO", "WT"])
    found = compare_groups(table, Design(metrics=("alignment",)))
    assert found.table.select("group", "reference", pl.col("p_adjusted") < 0.05).rows() == [
        ("drug, WT", "ctrl, WT", False),
        ("drug, KO", "ctrl, KO", True),
        ("ctrl, KO", "ctrl, WT", False),
        ("drug, KO", "drug, WT", True),
    ]
    assert found.anova.filter(effect="interaction")["p_value"].item() < 1e-4


def test_pairing_by_name_is_the_paired_t_test_in_any_order():
    table = study(["before", "after"], [0.7, 0.6])
    theirs = stats.ttest_rel(table["alignment"][5:], table["alignment"][:5]).pvalue
    assert compared(table.sample(fraction=1, shuffle=True, seed=1), paired=True)["p_value"] == pytest.approx(theirs)


def test_a_row_says_which_fields_it_lacks_and_that_it_mixes_channels():
    table = volumes([1, 2, 3, None, 9], [5, 7, 8, None]).with_columns(
        tissue=pl.Series(list("abcccdeff")),
        name=pl.Series([*"12345678", None]),
        excluded=pl.Series(["", "", "", "", "torn", "", "", "", ""]),
        channel=pl.Series(["actin"] * 5 + ["DAPI"] * 4),
    )
    row = compared(table)
    assert row["mean_reference"] == 2 and row["note"] == (
        "Rests on 6 of 9 fields (1 excluded, 1 with no result, 1 without this measure). Mixes channels: actin, DAPI."
    )
