"""Muscle whose direction and period are known: real stills, simulated layers, and mosaics of real patches."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import ndimage

from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.lens import Lens, image_through
from fiberstudio.simulate.muscle import Muscle, draw_layer
from fiberstudio.simulate.variety import Dice

STILLS = ("tissue", "rod", "zlines_b", "zlines_c", "troponin", "noisy", "cell")


def reference_places(data: Path, name: str):
    """Rows of y, x, angle and period. They are model-labelled: the strongest wave in Fourier windows."""
    table = pl.read_csv(data / "cardiac/directions.csv").filter(pl.col("file") == f"{name}.tif")
    return table.select("y", "x", "angle_deg", "period_px").to_numpy()


def followed_and_across(network, places):
    """A place is followed if over a period of length lies within 1.5 periods, and most of it within 25 degrees."""
    inner = np.ones(len(network.points), bool)
    inner[network.offsets[1:] - 1] = False
    starts, steps = network.points[inner, 1:], np.diff(network.points[:, 1:], axis=0, append=[[0, 0]])[inner]
    lengths, angles = np.hypot(*steps.T), np.degrees(np.arctan2(-steps[:, 0], steps[:, 1]))
    followed = across = 0
    for y, x, angle, period in places:
        near = np.hypot(*(starts + steps / 2 - (y, x)).T) < 1.5 * period
        if (total := lengths[near].sum()) > period:
            is_along = lengths[near][np.abs(wrap_angle(angles[near] - angle)) < 25].sum() > total / 2
            followed, across = followed + is_along, across + (not is_along)
    return followed / len(places), across / len(places)


class Truth(NamedTuple):
    period: float
    angle: float
    alignment: float
    muscle: float
    """Pixels of area, or of volume in a stack."""
    length: float


def simulated_muscle(muscle: Muscle, side=384, depth=1, z_step=3.0, photons=80, seed=0, **optics):
    """A layer of muscle through a lens that resolves a quarter of its period, and what is true of it."""
    dice, period = Dice(seed), muscle.period
    layer = draw_layer(replace(muscle, depth=(depth - 1) * z_step / 2), side, dice, flat=depth == 1)
    each = 1 if depth == 1 else 3
    depths = np.arange((depth - 1) * each + 1) * z_step / each
    sections = np.zeros((len(depths), side, side), np.float32)
    layer.shine(sections, depths, z_step / each / 2 if depth > 1 else 0.1)
    padded = np.pad(sections, ((0, 0), (16, 16), (16, 16)), "edge")
    lens = Lens(resolution=max(period / 4.5, 1.2), **optics)
    light = image_through(lens, padded, z_step / each, np.arange(depth) * each, period)[:, 16:-16, 16:-16]
    image = dice.random.poisson(photons * (light / np.quantile(light, 0.995) + 0.05)).astype(np.uint16) + 100

    def inside(thickness):
        """How much of the layer's thickness the stack holds at each place."""
        top, bottom = (
            np.clip(layer.depth + way * thickness / 2, -z_step / 2, (depth - 0.5) * z_step) for way in (-1, 1)
        )
        return 1.0 if depth == 1 else bottom - top

    lengths = layer.territory * inside(max(layer.thickness, period)) / layer.period ** (1 if depth == 1 else 2)
    resultant = (lengths * np.exp(-2j * layer.direction)).sum() / lengths.sum()
    typical = np.quantile(layer.period, 0.5, weights=lengths / layer.period, method="inverted_cdf")
    amount = (layer.striated * inside(layer.thickness)).sum()
    return image, Truth(float(typical), np.degrees(np.angle(resultant)) / 2, abs(resultant), amount, lengths.sum())


def errors_of(summary, truth: Truth):
    """Of sarcomere length, mean angle, alignment, the amount of muscle and total length."""
    tissue = summary["tissue_volume_px3"] or summary["tissue_area_px2"]
    return (
        (summary["sarcomere_length_px"] or np.nan) / truth.period - 1,
        float(wrap_angle((summary["mean_angle_deg"] or 0) - truth.angle)),
        (summary["alignment"] or 0) - truth.alignment,
        summary["muscle_share"] * tissue / truth.muscle - 1,
        summary["total_length_px"] / truth.length - 1,
    )


def muscle_cases():
    """Names, and the arguments of `simulated_muscle`."""
    sheet = Muscle(cover=0.6, wave=0.08, angle=25)
    for period in (5, 8, 12, 20, 40):
        yield (
            f"Z-lines, period {period}",
            {"muscle": replace(sheet, period=period), "side": max(32 * period, 256) // 4 * 4},
        )
    yield "Doublets", {"muscle": replace(sheet, stain="doublets", period=16, line=0.05, second=0.3), "side": 512}
    yield "Broad bands", {"muscle": replace(sheet, stain="bands", floor=0.4, line=0.1, second=0.3, angle=-50)}
    yield "In register", {"muscle": Muscle(lane=30, gap=0, register=0, disorder=0, beading=0, wave=0, cover=0.5)}
    yield "Out of register", {"muscle": replace(sheet, register=0.4, disorder=0.6, beading=0.4, lane=0.7, angle=70)}
    yield "Fan", {"muscle": replace(sheet, layout="fan", cover=0.8)}
    yield "Ring", {"muscle": replace(sheet, layout="ring", cover=0.8)}
    for tilt, thickness in ((0, 0.7), (0, 4), (15, 3), (30, 1), (30, 5)):
        layer = replace(sheet, tilt=tilt, thickness=thickness, cover=0.8)
        yield f"Stack, {thickness} periods thick, tilted {tilt}°", {"muscle": layer, "side": 256, "depth": 24}
    for aperture in (0.9, 0.65):
        case = {"muscle": replace(sheet, cover=0.8), "side": 256, "depth": 12, "photons": 300}
        yield f"One layer, widefield at NA/n {aperture}", {**case, "microscope": "widefield", "aperture": aperture}


def mosaic(patch, angles, side):
    """A square of tiles cut from one patch, each turned by its angle, and the tiles. The patch is 1.5 sides wide."""
    rim = (len(patch) - side) // 2
    tiles = [ndimage.rotate(patch, angle, reshape=False)[rim : rim + side, rim : rim + side] for angle in angles]
    columns = int(np.ceil(np.sqrt(len(tiles))))
    return np.block([tiles[start : start + columns] for start in range(0, len(tiles), columns)]), tiles
