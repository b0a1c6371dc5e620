"""The same tissue, imaged worse or otherwise: python -m benchmarks.robustness --data DIR [--only WORD ...]

Every flaw in benchmarks/flaws.py is applied to every image, and the measures are compared with those of the plain one.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import muscle, references
from benchmarks.accuracy import table
from benchmarks.flaws import Trial, trials
from fiberstudio import Recipe, analyze, open_volume
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.workflows.measure import measure

LIMITS = {"length": 0.05, "density": 0.05, "alignment": 0.03, "angle": 1.0, "sarcomere": 0.02}
SARCOMERE_UM = 2.0


def images(data: Path | None):
    """Group, name, (z, y, x) image and its z step in pixels."""
    sheet = Muscle(cover=0.6, wave=0.1, register=0.2, disorder=0.4, beading=0.3)
    yield "simulated muscle", "still", muscle.simulated_muscle(sheet, 512, photons=300)[0], 3.0
    stack = muscle.simulated_muscle(replace(sheet, thickness=3, tilt=5), 256, 16, photons=300)[0]
    yield "simulated muscle", "stack", stack, 3.0
    if data is None:
        return
    for name in muscle.STILLS:
        yield "heart", name, references.read_image(data / f"cardiac/{name}.tif"), 3.0
    stills = [data / "collagen" / name for name in ("a.tif", "b.png", "c.tif", "stress_fibers.tif")]
    for path in stills + sorted(data.glob("traced/*/images/*")):
        group = path.parent.name if path in stills else path.parents[1].name
        yield group, path.stem, references.read_image(path), 3.0
    for name, z_step in (("OP_1", 3.03), ("OP_4", 3.03), ("collagen_gel", 2.0)):
        yield "stacks", name, references.read_image(data / f"stacks/{name}.tif"), z_step
    for name, channel in (("PtK2Cell", 1), ("PyramidalCell", 0)):
        with open_volume(data / f"imaris/{name}.ims") as volume:
            yield "stacks", name, np.array(volume.read(channel=channel)), volume.spacing.z / volume.spacing.x


def analysed(image, z_step, pixel=(1.0, 1.0), um=0.25):
    """Only oblong pixels need a calibration: `um` is then the size of one of the plain image's."""
    if pixel == (1.0, 1.0):
        return analyze(image, Recipe(z_step=z_step))
    return analyze(ArrayVolume(image, Spacing(z_step * um, pixel[0] * um, pixel[1] * um)))


def measures(summary, unit_px=1.0):
    """Lengths are in pixels of the plain image, of which the summary's unit has `unit_px`."""
    unit, power = "um" if "total_length_um" in summary else "px", 2 if summary["mode"] == "2d" else 3
    density, sarcomere = summary[f"length_density_{unit}_per_{unit}{power}"], summary[f"sarcomere_length_{unit}"]
    return {
        "length": (summary[f"total_length_{unit}"] or 0) * unit_px,
        "density": (density or 0) / unit_px ** (power - 1),
        "alignment": summary["alignment"] or 0.0,
        "angle": summary["mean_angle_deg"] or 0.0,
        "sarcomere": sarcomere and sarcomere * unit_px,
        "junctions": summary["junction_count"] or 0,
    }


def errors(plain, trial: Trial, z_step):
    """Shares for lengths and counts, and differences for alignment and angle. A measure left empty is all lost."""
    run = plain.tracing.run
    if trial.lost:
        limited = run.model_copy(update={"recipe": run.recipe.changed(regions=trial.lost)})
        plain = measure(replace(plain.tracing, run=limited))
    want = measures(plain.summary)
    um = SARCOMERE_UM / (want["sarcomere"] or 8)
    result = analysed(np.ascontiguousarray(trial.image), z_step * trial.zoom, trial.pixel, um)
    got = measures(result.summary, 1 / um if trial.pixel != (1.0, 1.0) else 1 / trial.zoom)
    angle = -want["angle"] if trial.mirrored else want["angle"] + trial.turn
    both = want["sarcomere"], got["sarcomere"]
    return {
        **{
            name: got[name] / want[name] - 1 if want[name] else float(got[name] > 0)
            for name in ("length", "density", "junctions")
        },
        "alignment": got["alignment"] - want["alignment"],
        "angle": float(wrap_angle(got["angle"] - angle)),
        "sarcomere": both[1] / both[0] - 1 if all(both) else float(any(both)),
        "plain_alignment": want["alignment"],
        "empty_because": result.summary["empty_because"] or "",
    }


def all_errors(data, only=(), kinds=(), most=None):
    rows, seen = [], {}
    for group, name, image, z_step in images(data):
        seen[group] = seen.get(group, 0) + 1
        if (only and not {group, name} & set(only)) or seen[group] > (most or np.inf):
            continue
        plain = analysed(image, z_step)
        for trial in trials(image, largest_zoom=3 if image.size < 4e6 else 2):
            if not kinds or trial.kind in kinds:
                facts = {"group": group, "image": name, "flaw": trial.kind, "strength": trial.strength}
                rows.append(facts | errors(plain, trial, z_step))
    return pl.DataFrame(rows)


def report(rows: pl.DataFrame, by: str):
    """The share of trials within each limit, within all of them, and beyond three times any."""
    excess = {name: pl.col(name).abs() / limit for name, limit in LIMITS.items()}
    worst = pl.max_horizontal(excess.values())
    shares = [pl.len().alias("trials"), *((each <= 1).mean() for each in excess.values())]
    shares += [(worst <= 1).mean().alias("all five"), (worst > 3).mean().alias("three times off")]
    whole = rows.select(pl.lit("all").alias(by), *shares)
    summary = pl.concat([rows.group_by(by, maintain_order=True).agg(shares), whole])
    table(summary.columns, [[*row[:2], *(f"{share:.0%}" for share in row[2:])] for row in summary.rows()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real files")
    parser.add_argument("--only", nargs="*", default=(), help="groups or names of images")
    parser.add_argument("--flaws", nargs="*", default=())
    parser.add_argument("--most", type=int, help="images of each group")
    parser.add_argument("--out", type=Path, help="a CSV file for every trial")
    options = parser.parse_args()
    rows = all_errors(options.data, options.only, options.flaws, options.most)
    if options.out:
        rows.write_csv(options.out)
    report(rows, "group")
    report(rows, "flaw")


if __name__ == "__main__":
    main()
