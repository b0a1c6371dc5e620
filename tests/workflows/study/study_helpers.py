"""Small inputs for the tests of batches and studies. Masks need no model, so they are quick."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fiberstudio.cli.app import run
from fiberstudio.core.volume import Spacing
from fiberstudio.io.write_tiff import write_tiff


def write_mask(path, spread=5.0, seed=0, lines=3, pixel=0.5):
    """Separate straight fibers, at angles that are `spread` degrees either side of horizontal, give or take."""
    random, picture = np.random.default_rng(seed), Image.new("L", (64, 40 * lines))
    for line in range(lines):
        angle = np.radians((-1) ** line * spread + random.normal(0, 2))
        right, up = (17 + random.uniform(0, 3)) * np.array([np.cos(angle), np.sin(angle)])
        ImageDraw.Draw(picture).line((32 - right, 20 + 40 * line + up, 32 + right, 20 + 40 * line - up), 255, 3)
    path.parent.mkdir(parents=True, exist_ok=True)
    mask = np.asarray(picture)[None]
    write_tiff(path, mask, mask.shape, mask.dtype, Spacing(None, pixel, pixel))
    return path


def write_masks(folder, names=("a", "b", "c")):
    return [write_mask(folder / f"{name}.tif", seed=seed) for seed, name in enumerate(names)]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:900])


def analyze(*arguments):
    return run(["analyze", *map(str, arguments), "--from-mask"])


def rows_of(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def names_in(folder):
    return [row["name"] for row in rows_of(folder / "summary.csv")]


def contents(folder, pattern="*"):
    files = (file for file in Path(folder).rglob(pattern) if file.is_file() and not file.name.startswith("."))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
