"""Studies in which nothing differs but the imaging: python -m benchmarks.null_studies --data DIR

Six crops of one real tissue are compared with the same six after a flaw. Each difference is given with the p value
of Welch's test, uncorrected.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks import references
from benchmarks.accuracy import table
from benchmarks.flaws import trials
from fiberstudio import Recipe, analyze

MEASURES = ("alignment", "sarcomere_length_um", "muscle_share", "length_density_um_per_um2", "connectivity")
FLAWS = {
    ("photons", "25"),
    ("specks", "0.9%, x10"),
    ("fill", "margin of zeros"),
    ("denoised", "median 3"),
    ("seams", "x1.5"),
    ("resize", "x1.2"),
}
PIXEL_UM = 0.25


def measured(image, zoom=1.0):
    summary = analyze(image, Recipe(pixel_size=PIXEL_UM / zoom)).summary
    return [summary[name] for name in MEASURES]


def difference(plain, second, p):
    if plain == second:
        return "the same"
    return f"{f'{second / plain - 1:+.1%}' if plain else f'0 to {second:.3f}'} (p {p:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    tissue = references.read_image(parser.parse_args().data / "cardiac/tissue.tif")
    crops = [tissue[:, y : y + 300, x : x + 300] for y in (200, 500) for x in (380, 700, 1020)]
    plain, flawed = np.array([measured(crop) for crop in crops], float), {}
    for seed, crop in enumerate(crops):
        for trial in trials(crop, seed, largest_zoom=1.2):
            if (trial.kind, trial.strength) in FLAWS:
                flawed.setdefault(f"{trial.kind} {trial.strength}", []).append(measured(trial.image, trial.zoom))
    rows = []
    for name, values in flawed.items():
        second = np.array(values, float)
        p_values = stats.ttest_ind(second, plain, equal_var=False, nan_policy="omit").pvalue
        cells = map(difference, np.nanmean(plain, 0), np.nanmean(second, 0), p_values)
        rows.append([name, *cells, int(np.isnan(second).any(1).sum())])
    print(f"Plain crops with an empty measure: {np.isnan(plain).any(1).sum()}")
    table(["Second group", *MEASURES, "With an empty measure"], rows)


if __name__ == "__main__":
    main()
