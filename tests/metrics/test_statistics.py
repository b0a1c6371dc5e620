import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.oneway import anova_oneway

from benchmarks.study_statistics import TESTS, false_positives
from fiberstudio.metrics import statistics
from fiberstudio.metrics.anova import one_way, trend, two_way
from fiberstudio.metrics.multiplicity import dunnett, holm
from fiberstudio.metrics.statistics import axial_mean, axial_welch, permutation, pooled_t, welch

seeds, sizes = st.integers(0, 10_000), st.integers(2, 6)


def two_groups(seed, first, second):
    random = np.random.default_rng(seed)
    in_group = np.arange(first + second) < first
    return random.normal(in_group * 1.0, 1 + in_group), in_group, np.zeros(first + second, int)


@given(seeds, sizes, sizes)
def test_welch_equals_scipy(seed, first, second):
    values, in_group, _ = two_groups(seed, first, second)
    ours, theirs = welch(values, in_group), stats.ttest_ind(values[in_group], values[~in_group], equal_var=False)
    assert (ours.p_value, ours.ci_low, ours.ci_high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


@given(seeds, sizes, sizes)
def test_permutation_equals_scipy(seed, first, second):
    values, in_group, blocks = two_groups(seed, first, second)
    values = values.round()  # with ties
    theirs = stats.permutation_test(
        (values[in_group], values[~in_group]), lambda a, b, axis: a.mean(axis) - b.mean(axis), n_resamples=np.inf
    )
    ours = permutation(values, in_group, blocks)
    bound = (first != second and welch(values, in_group).p_value) or 0
    assert (ours.estimate, ours.p_value) == pytest.approx((theirs.statistic, max(theirs.pvalue, bound)))


@given(seeds, st.booleans())
def test_a_permutation_interval_ends_where_the_test_starts_to_reject(seed, blocked):
    values, in_group, _ = two_groups(seed, 6, 6)
    blocks = np.arange(12) % 2 * blocked
    found = permutation(values, in_group, blocks)
    for limit, outward in (found.ci_low, -1e-6), (found.ci_high, 1e-6):
        assert permutation(values - (limit + outward) * in_group, in_group, blocks).p_value <= 0.05
        assert permutation(values - (limit - outward) * in_group, in_group, blocks).p_value > 0.05


def test_sampled_relabellings_agree_with_all_of_them(monkeypatch):
    values, in_group, _ = two_groups(3, 8, 8)
    blocks = np.arange(16) % 2
    exact = permutation(values, in_group, blocks)
    monkeypatch.setattr(statistics, "MAX_EXACT", 10)
    sampled = permutation(values, in_group, blocks)
    assert (exact.test, sampled.test) == ("exact permutation", "sampled permutation")
    assert sampled.p_value == pytest.approx(exact.p_value, abs=0.01)
    assert (sampled.ci_low, sampled.ci_high) == pytest.approx((exact.ci_low, exact.ci_high), abs=0.06)


def test_blocks_of_two_give_the_paired_tests():
    values, in_group, _ = two_groups(1, 7, 7)
    pairs, sides = np.arange(14) % 7, (values[in_group], values[~in_group])
    ours, theirs = welch(values, in_group, pairs), stats.ttest_rel(*sides)
    assert (ours.p_value, ours.ci_low, ours.ci_high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    flips = stats.permutation_test(sides, lambda a, b: np.mean(a - b), permutation_type="samples")
    assert permutation(values, in_group, pairs).p_value == pytest.approx(flips.pvalue)


def test_unbalanced_blocks_equal_least_squares():
    values, in_group, _ = two_groups(2, 6, 7)
    blocks = np.array([0, 0, 0, 0, 1, 2, 0, 1, 1, 1, 2, 2, 3])
    values += 10 * blocks
    design = np.column_stack([in_group, np.eye(4)[blocks]])
    fit, residual, *_ = np.linalg.lstsq(design, values)
    error = np.sqrt(residual[0] / 8 * np.linalg.inv(design.T @ design)[0, 0])
    found = pooled_t(values, in_group, True, False, blocks)
    assert (found.estimate, found.p_value) == pytest.approx((fit[0], 2 * stats.t.sf(abs(fit[0]) / error, 8)))


def test_holm():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005, 0.9]))
    np.testing.assert_allclose(adjusted, [0.04, 0.09, np.nan, 0.09, 0.025, 0.9])


def test_equal_values_give_no_t_test():
    in_group = np.arange(6) < 3
    assert welch(np.where(in_group, 0.1, 0.7), in_group).p_value is None
    assert welch(np.where(in_group, 0.1, 0.7), in_group, np.arange(6) % 2).p_value is None


@given(st.floats(-180, 180))
def test_close_angles_are_compared_like_numbers_wherever_they_lie(turn):
    angles, in_group, blocks = two_groups(4, 5, 5)
    angles = angles + 2 * in_group
    found, linear = axial_welch((angles + turn + 90) % 180 - 90, in_group, blocks), welch(angles, in_group)
    assert (found.estimate, found.ci_low, found.ci_high) == pytest.approx(
        (linear.estimate, linear.ci_low, linear.ci_high), abs=0.02
    )
    assert found.p_value == pytest.approx(linear.p_value, 0.05)


def test_angles_at_the_seam_and_at_right_angles():
    assert abs(axial_mean(np.array([89.0, -89.0]))) == pytest.approx(90)
    in_group, blocks, scatter = np.arange(10) < 5, np.zeros(10), np.tile([-4, -2, 0, 2, 4], 2)
    seam = axial_welch(np.where(in_group, -89, 89) + scatter, in_group, blocks)
    assert seam.estimate == pytest.approx(2) and seam.p_value > 0.3
    across = axial_welch(90 * in_group + scatter, in_group, blocks)
    assert abs(across.estimate) == pytest.approx(90) and across.p_value < 1e-5


def several_groups(seed=0):
    groups = np.repeat(np.arange(4), [6, 4, 5, 3])
    values = np.random.default_rng(seed).normal(0.6 * groups, 1 + groups % 2)
    return values, groups, np.zeros(len(groups)), [values[groups == group] for group in range(4)]


def test_one_way_anova_equals_scipy_and_statsmodels():
    values, groups, blocks, samples = several_groups()
    pooled, own = one_way(values, groups, blocks, pooled=True), one_way(values, groups, blocks)
    assert (pooled.statistic, pooled.p_value) == pytest.approx(tuple(stats.f_oneway(*samples)))
    theirs = anova_oneway(samples, use_var="bf")
    assert (own.statistic, own.p_value, own.freedom, own.error_freedom) == pytest.approx((*theirs, *theirs.df))


@pytest.mark.parametrize("seed", range(3))
def test_dunnett_equals_scipy(seed):
    values, groups, blocks, samples = several_groups(seed)
    ours = dunnett([pooled_t(values, groups, group, 0, blocks) for group in (1, 2, 3)])
    assert ours == pytest.approx(stats.dunnett(*samples[1:], control=samples[0], rng=0).pvalue, abs=1e-3)


def test_the_trend_is_the_linear_contrast_of_the_doses_in_order():
    values, groups, blocks, _ = several_groups()
    slope, found = trend(values, np.array([0, 0.1, 1, 30])[groups], blocks, pooled=True)
    fit = ols("values ~ 0 + C(groups)", {"values": values, "groups": groups}).fit()
    theirs = fit.t_test(np.array([-1.5, -0.5, 0.5, 1.5]) / 5)
    assert (slope, found.p_value) == pytest.approx((theirs.effect.item(), theirs.pvalue.item()))


def test_two_way_anova_equals_statsmodels():
    values, cells, blocks, _ = several_groups()
    table = pd.DataFrame({"y": values, "a": cells // 2, "b": cells % 2})
    theirs = anova_lm(ols("y ~ C(a, Sum) * C(b, Sum)", table).fit(), typ=3)["PR(>F)"][1:4]
    ours = two_way(values, cells // 2, cells % 2, blocks, pooled=True)
    assert [term.p_value for term in ours] == pytest.approx(theirs.tolist())
    assert two_way(values[:15], cells[:15] // 2, cells[:15] % 2, blocks[:15]) == [None] * 3


def test_repeated_measures_equal_statsmodels():
    tissues, times = np.divmod(np.arange(15), 3)
    values = np.random.default_rng(0).normal(times / 2 + tissues)
    theirs = AnovaRM(pd.DataFrame({"y": values, "tissue": tissues, "time": times}), "y", "tissue", ["time"]).fit()
    assert one_way(values, times, tissues, pooled=True).p_value == pytest.approx(theirs.anova_table["Pr > F"].item())


def test_a_factor_between_tissues_is_tested_on_their_means():
    tissues, region = np.divmod(np.arange(16), 2)
    values = np.random.default_rng(0).normal(region + tissues / 3)
    group, _, interaction = two_way(values, tissues // 4, region, tissues, pooled=True)
    means, changes = values.reshape(2, 4, 2).mean(axis=2), np.diff(values.reshape(2, 4, 2))[..., 0]
    assert group.p_value == pytest.approx(stats.ttest_ind(*means).pvalue)
    assert interaction.p_value == pytest.approx(stats.ttest_ind(*changes).pvalue)


def test_a_family_counts_once_while_any_of_it_is_left():
    adjusted = holm(np.array([0.01, 0.02, 0.03, 0.04]), ["a", "b", "a", "b"])
    np.testing.assert_allclose(adjusted, [0.02, 0.04, 0.06, 0.06])


@pytest.mark.parametrize("sizes", [(6, 6), (4, 8), (8, 4)])
@pytest.mark.parametrize("name", ["Welch", "Welch in batches", "permutation", "angles", "angles in batches"])
def test_unequal_spread_is_not_taken_for_a_difference(name, sizes):
    assert false_positives(TESTS[name], sizes, studies=400) < 0.085


@pytest.mark.parametrize("name", ["ANOVA", "Dunnett", "trend", "interaction"])
def test_unequal_spread_is_not_taken_for_an_effect_among_four_groups(name):
    assert false_positives(TESTS[name], (4, 8, 8, 8), studies=300) < 0.085
