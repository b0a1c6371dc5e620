"""Accuracy with the default recipe, beside the peers: python -m benchmarks.accuracy [--data DIR] [PART ...]

Each peer is shown at the one setting, of those tried, that does best on the table's images as a whole.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import muscle, peers, references
from fiberstudio import Recipe, analyze
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.metrics.agreement import centerline_scores, fiber_scores
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.lens import Lens
from fiberstudio.workflows.measure import measure

PEERS = {
    "ridge-detector": (
        peers.ridge_detector,
        [{"widths": widths, "contrast": contrast} for widths in ((3,), (5,)) for contrast in ((30, 70), (50, 110))],
    ),
    "Sato + Otsu + skan": (peers.sato_skan, [{"sigmas": sigmas} for sigmas in ((1.5,), (2.5,))]),
}
SEEDS = (300, 301, 302, 303)
"""No model trained on these, and the tracer was tuned on others."""


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)


def peer_rows(cases, score, names=PEERS):
    for name in names:
        peer, settings = PEERS[name]
        tried = [[score(peer(image, truth.frame, **each), truth).f1 for image, truth in cases] for each in settings]
        yield name, max(tried, key=np.mean)


def collagen(data, recipe, with_peers):
    cases = [references.collagen(data, name) for name in "ab"]
    results = [analyze(image, recipe) for image, _ in cases]
    ours = [centerline_scores(result.network, truth).f1 for result, (_, truth) in zip(results, cases, strict=True)]
    rows = [("FiberStudio", ours), *(peer_rows(cases, centerline_scores) if with_peers else ())]
    table(["Centerline F1", "a", "b", "mean"], [[name, *scores, float(np.mean(scores))] for name, scores in rows])
    lengths, summary = references.collagen_lengths(data), results[0].summary
    print(f"On a: total length {summary['total_length_px'] / lengths.sum() - 1:+.0%}, ", end="")
    print(f"median length {summary['median_length_px']:.1f} px against {np.median(lengths):.1f}\n")


def axons(data, recipe, with_peers):
    cases = [references.axon(data, name) for name in ("OP_1", "OP_4")]
    volumes = [ArrayVolume(image, references.AXON_SPACING) for image, _ in cases]
    ours = [
        centerline_scores(analyze(each, recipe).network, case[1]).f1 for each, case in zip(volumes, cases, strict=True)
    ]
    rows = [("FiberStudio", ours), *(peer_rows(cases, centerline_scores, list(PEERS)[1:]) if with_peers else ())]
    table(["3D centerline F1", "OP_1", "OP_4"], [[name, *scores] for name, scores in rows])


def traced(data, recipe, _):
    rows = []
    for name in ("actin", "vessels", "neurites"):
        results = [(analyze(image, recipe), truth) for image, truth in references.traced(data, name)]
        scores = [centerline_scores(result.network, truth, tolerance=3) for result, truth in results]
        means = [float(np.mean([getattr(each, part) for each in scores])) for part in ("f1", "precision", "recall")]
        rows.append([name, *means, sum(bool(result.summary["sarcomere_count"]) for result, _ in results)])
    table(["Images", "Centerline F1", "Precision", "Recall", "Called striated"], rows)
    counts = [len(analyze(references.read_image(path), recipe).network) for path in data.glob("nuclei/images/*")]
    print(f"In images of nuclei alone: {np.mean(counts):.1f} fibers an image\n")


def heart(data, recipe, _):
    rows = []
    for name in muscle.STILLS:
        result, places = analyze(data / f"cardiac/{name}.tif", recipe), muscle.reference_places(data, name)
        error = (result.summary["sarcomere_length_px"] or np.nan) / np.median(places[:, 3]) - 1
        shares = (f"{share:.2f}" for share in muscle.followed_and_across(result.network, places))
        rows.append([name, *shares, f"{error:+.1%}", result.summary["sarcomere_count"]])
    table(["Image", "Followed", "Traced across", "Sarcomere length", "Sarcomeres"], rows)


def mosaics(data, recipe, _):
    """The truth is that of the same tiles, each analysed alone."""
    rows = []
    for name, top, left, side in (("tissue", 420, 700, 160), ("rod", 480, 250, 128)):
        image = references.read_image(data / f"cardiac/{name}.tif")[0].astype(np.float32)
        patch = image[top : top + 3 * side // 2, left : left + 3 * side // 2]
        for spread in (10, 25, 45):
            whole, tiles = muscle.mosaic(patch, np.random.default_rng(spread).normal(0, spread, 9), side)
            parts = [analyze(tile, recipe).summary for tile in tiles]
            sums = [each["alignment"] * np.exp(2j * np.radians(each["mean_angle_deg"])) for each in parts]
            true = abs(np.average(sums, weights=[each["total_length_px"] for each in parts]))
            rows.append([name, spread, float(true), analyze(whole, recipe).summary["alignment"]])
    table(["Patch", "Spread of the turns", "Alignment of the tiles", "Of the mosaic"], rows)


def sheets(_, recipe, __):
    rows = []
    for name, case in muscle.muscle_cases():
        image, truth = muscle.simulated_muscle(**case)
        summary = analyze(image, recipe.changed(z_step=3)).summary
        period, angle, alignment, amount, length = muscle.errors_of(summary, truth)
        errors = f"{period:+.1%}", f"{angle:+.1f}", f"{alignment:+.3f}", f"{amount:+.0%}", f"{length:+.0%}"
        rows.append([name, *errors, f"{summary['muscle_share']:.2f}"])
    header = "Sarcomere length", "Mean angle", "Alignment", "Amount of muscle", "Total length", "Muscle share"
    table(["Muscle", *header], rows)


def lenses(_, recipe, __):
    rows = []
    for microscope, spherical in product(("confocal", "spinning-disk", "widefield", "two-photon"), (0, 1.5)):
        image, length = references.through_a_lens(Lens(microscope, 1.3, pinhole=3, spherical=spherical))
        found = analyze(image, recipe.changed(z_step=3)).summary["total_length_px"]
        rows.append([microscope, spherical, f"{found / length - 1:+.0%}"])
    table(["Microscope", "Waves of aberration", "Total length"], rows)


def errors_against_truth(result, truth):
    blank = Thumbnail(np.ones((truth.frame.shape[0], 1, 1), np.float32), (1, *truth.frame.shape[1:]))
    true, found = measure(Tracing("", truth, blank, RunRecord())).summary, result.summary
    ratios = [found[name] / true[name] - 1 for name in ("total_length_um", "median_length_um", "junction_count")]
    angle = wrap_angle(found["mean_angle_deg"] - true["mean_angle_deg"])
    return [*ratios, angle, found["alignment"] - true["alignment"], fiber_scores(result.network, truth).f1], true


def simulated(_, recipe, with_peers):
    rows, cases, peer_angles = [], [], []
    for depth, density, kind in product((1, 12), references.DENSITIES, (0, 1)):
        errors = []
        for seed in SEEDS[kind::2]:
            volume, truth = references.simulated(depth, density, seed)
            error, true = errors_against_truth(analyze(volume, recipe), truth)
            errors.append(error)
        cases.append((volume.read(), truth))
        if with_peers and depth == 1:
            peer_angles.append(abs(wrap_angle(peers.orientationpy_angle(volume.read())[0] - true["mean_angle_deg"])))
        length, median, junctions, angle, alignment, f1 = np.mean(errors, axis=0)
        name = f"{'2D' if depth == 1 else '3D'}, {density}, {('smooth', 'striated')[kind]}"
        rows.append(
            [
                name,
                f"{length:+.1%}",
                f"{median:+.0%}",
                f"{junctions:+.0%}",
                f"{angle:+.1f}",
                f"{alignment:+.3f}",
                f"{f1:.2f}",
            ]
        )
    header = ["Tissue", "Total length", "Median length", "Junctions", "Mean angle", "Alignment", "Fiber F1"]
    for name, scores in peer_rows(cases, fiber_scores) if with_peers else ():
        header.append(name)
        rows = [[*row, f"{score:.2f}"] for row, score in zip(rows, scores, strict=True)]
    table(header, rows)
    if with_peers:
        print(f"orientationpy's error in mean angle on the 2D rows: {np.round(peer_angles, 1)}\n")


def sizes(_, recipe, __):
    rows = []
    for width, period in ((1.2, None), (6, None), (12, None), (30, None), (3, 5), (9, 15), (24, 40)):
        zoom = max(width / 4, 1)
        look = {"fiber_width": width, "striation_period": period, "psf_sigma": 0.7 * zoom**0.5, "debris": 0.5 / zoom**2}
        look |= {"fiber_length": 130 * zoom, "bend_length": 150 * zoom, "shape": (1, *[round(400 * zoom)] * 2)}
        look["spacing"] = Spacing(1, *[2 / period if period else 0.3] * 2)
        volume, truth = references.simulated(1, "medium", SEEDS[0], **look)
        result = analyze(volume, recipe)
        (length, median, *_), _ = errors_against_truth(result, truth)
        pixel, summary = volume.spacing.x, result.summary
        measured = f"{summary['sarcomere_length_um'] / pixel:.1f}" if summary["sarcomere_length_um"] else ""
        widths = f"{volume.tissue.apparent_width:.1f}", f"{summary['mean_width_um'] / pixel:.1f}"
        rows.append([*widths, period or "", measured, f"{length:+.1%}", f"{median:+.0%}"])
    table(["Width (px)", "measured", "Period (px)", "measured", "Total length", "Median length"], rows)


def steep(_, recipe, __):
    rows = []
    for elevation in (20, 45, 70, 90):
        volume, truth = references.simulated(32, "sparse", SEEDS[0], mean_elevation=elevation, shape=(32, 256, 256))
        (length, median, *_, f1), _ = errors_against_truth(analyze(volume, recipe), truth)
        rows.append([elevation, f"{length:+.1%}", f"{median:+.0%}", f"{f1:.2f}"])
    table(["Elevation", "Total length", "Median length", "Fiber F1"], rows)


def main():
    real, parts = (heart, mosaics, collagen, axons, traced), (sheets, lenses, simulated, sizes, steep)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in real + parts))
    parser.add_argument("--data", type=Path, help="the folder of real files; without it their tables are left out")
    parser.add_argument("--model", default="default")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    for part in (real if options.data else ()) + parts:
        if not options.parts or part.__name__ in options.parts:
            part(options.data, Recipe(model=options.model), not options.no_peers)


if __name__ == "__main__":
    main()
