"""How often each test finds an effect that is not there: `python -m benchmarks.study_statistics`."""

import numpy as np

from fiberstudio.metrics.statistics import ALPHA, axial_permutation, blocked_t, holm, permutation, welch

STUDIES, MEASURES = 4000, 17


def main():
    random, in_group = np.random.default_rng(0), np.arange(12) < 6
    one, batches = np.zeros(12), np.array([0, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1])
    cases = {
        "Welch, one group twice as variable": lambda noise: welch(noise * (1 + in_group), in_group),
        "blocked t, a large batch effect": lambda noise: blocked_t(noise + 5 * batches, in_group, batches),
        "permutation, skewed values": lambda noise: permutation(np.exp(noise), in_group, one),
        "permutation, a large batch effect": lambda noise: permutation(noise + 5 * batches, in_group, batches),
        "circular, angles around 90": lambda noise: axial_permutation((15 * noise) % 180 - 90, in_group, one),
    }
    for name, test in cases.items():
        found = [test(noise) for noise in random.normal(size=(STUDIES, 12))]
        positive = np.mean([each.p_value <= ALPHA for each in found])
        covered = np.mean([each.ci_low is None or each.ci_low <= 0 <= each.ci_high for each in found])
        print(f"{name}: {positive:.1%} positive; {covered:.1%} of the intervals hold 0")
    families = [
        [welch(noise, in_group).p_value for noise in study] for study in random.normal(size=(STUDIES, MEASURES, 12))
    ]
    positive = np.mean([holm(np.array(family)).min() <= ALPHA for family in families])
    print(f"Holm, {MEASURES} measures: {positive:.1%} with any positive")


if __name__ == "__main__":
    main()
