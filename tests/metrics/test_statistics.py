import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fiberstudio.metrics import statistics
from fiberstudio.metrics.statistics import axial_mean, axial_permutation, blocked_t, holm, permutation, welch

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
    assert (ours.estimate, ours.p_value) == pytest.approx((theirs.statistic, theirs.pvalue))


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
    ours, theirs = blocked_t(values, in_group, pairs), stats.ttest_rel(*sides)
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
    found = blocked_t(values, in_group, blocks)
    assert (found.estimate, found.p_value) == pytest.approx((fit[0], 2 * stats.t.sf(abs(fit[0]) / error, 8)))


def test_holm():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005, 0.9]))
    np.testing.assert_allclose(adjusted, [0.04, 0.09, np.nan, 0.09, 0.025, 0.9])


def test_equal_values_give_no_t_test():
    in_group = np.arange(6) < 3
    assert welch(np.where(in_group, 0.1, 0.7), in_group).p_value is None
    assert blocked_t(np.where(in_group, 0.1, 0.7), in_group, np.arange(6) % 2).p_value is None


@given(st.floats(-180, 180))
def test_angles_are_compared_the_same_way_wherever_they_lie(turn):
    angles, in_group, blocks = two_groups(4, 5, 5)
    angles = 3 * angles + 20 * in_group
    plain = axial_permutation(angles, in_group, blocks)
    turned = axial_permutation((angles + turn + 90) % 180 - 90, in_group, blocks)
    assert (turned.estimate, turned.p_value, turned.ci_low) == pytest.approx((plain.estimate, 2 / 252, plain.ci_low))
    linear = permutation(angles, in_group, blocks)
    assert (plain.ci_low, plain.ci_high) == pytest.approx((linear.ci_low, linear.ci_high), abs=0.5)


def test_angles_at_the_seam_and_at_right_angles():
    assert abs(axial_mean(np.array([89.0, -89.0]))) == pytest.approx(90)
    in_group, blocks, scatter = np.arange(10) < 5, np.zeros(10), np.tile([-4, -2, 0, 2, 4], 2)
    seam = axial_permutation(np.where(in_group, -89, 89) + scatter, in_group, blocks)
    assert seam.estimate == pytest.approx(2) and seam.p_value > 0.3
    across = axial_permutation(90 * in_group + scatter, in_group, blocks)
    assert abs(across.estimate) == pytest.approx(90) and across.p_value == pytest.approx(2 / 252)


def test_about_one_in_twenty_studies_without_an_effect_is_positive():
    random, in_group = np.random.default_rng(0), np.arange(12) < 6
    batches = np.array([0, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1])
    studies = random.normal(size=(600, 12))
    tests = {
        "welch": lambda values: welch(values * (1 + in_group), in_group),
        "blocked": lambda values: blocked_t(values + 5 * batches, in_group, batches),
        "permutation": lambda values: permutation(values + 5 * batches, in_group, batches),
    }
    for name, test in tests.items():
        assert 0.025 < np.mean([test(values).p_value <= 0.05 for values in studies]) < 0.075, name
