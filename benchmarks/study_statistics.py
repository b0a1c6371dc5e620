"""How often each test finds an effect that is not there: `python -m benchmarks.study_statistics`."""

import numpy as np

from fiberstudio.metrics.anova import one_way, trend, two_way
from fiberstudio.metrics.multiplicity import dunnett
from fiberstudio.metrics.statistics import ALPHA, axial_welch, permutation, welch

STUDIES = 2000


def _against_first(values, groups):
    pairs = [np.isin(groups, [0, group]) for group in range(1, groups.max() + 1)]
    found = [welch(values[pair], groups[pair] > 0) for pair in pairs]
    unadjusted = min(each.p_value for each in found)
    return unadjusted if unadjusted > ALPHA else min(dunnett(found))


# Each takes the values, their groups and their batches, and gives a p value.
TESTS = {
    "Welch": lambda y, g, b: welch(y, g > 0).p_value,
    "Welch in batches": lambda y, g, b: welch(y + 9 * b, g > 0, b).p_value,
    "permutation": lambda y, g, b: permutation(y, g > 0, 0 * b).p_value,
    "angles": lambda y, g, b: axial_welch(5 * y + 85, g > 0, 0 * b).p_value,
    "angles in batches": lambda y, g, b: axial_welch(5 * y + 50 * b, g > 0, b).p_value,
    "ANOVA": lambda y, g, b: one_way(y, g, 0 * b).p_value,
    "Dunnett": lambda y, g, b: _against_first(y, g),
    "trend": lambda y, g, b: trend(y, g, 0 * b)[1].p_value,
    "interaction": lambda y, g, b: two_way(y, g // 2, g % 2, 0 * b)[2].p_value,
    "ordinary ANOVA": lambda y, g, b: one_way(y, g, 0 * b, pooled=True).p_value,
}


def false_positives(test, sizes, spread=6, studies=STUDIES):
    """The first group is `spread` times as variable as the others."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    batches = np.concatenate([np.arange(size) % 3 == 0 for size in sizes]).astype(int)
    noise = np.random.default_rng(0).normal(size=(studies, len(groups))) * np.where(groups, 1, spread)
    return np.mean([test(values, groups, batches) <= ALPHA for values in noise])


def main():
    print("| Test | Equal spread | Unequal, equal n | The variable group is small | It is large |")
    for number, (name, test) in enumerate(TESTS.items()):
        others = 1 if number < 5 else 3
        cases = [(6, 6, 1), (6, 6, 6), (4, 8, 6), (8, 4, 6)]
        rates = (false_positives(test, (first, *[rest] * others), spread) for first, rest, spread in cases)
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |")


if __name__ == "__main__":
    main()
