"""Light-field accuracy on simulated scenes that no network has seen: python -m benchmarks.lightfield [PART ...]

The parts are routes, paper, variants, spheres and dense.
"""

import argparse
from itertools import product

import numpy as np
import polars as pl
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator

from fiberstudio.lightfield.capture import Capture
from fiberstudio.lightfield.densify import densify
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import LightField, grid_positions
from fiberstudio.metrics.mask_scores import mask_scores
from fiberstudio.simulate.lightfield import Camera, render_views
from fiberstudio.simulate.lightfield_scenes import Scene, build_specimen
from fiberstudio.workflows.lightfield.reconstruct import reconstruct
from fiberstudio.workflows.lightfield.scenes import scene_and_camera, simulate_scene
from fiberstudio.workflows.lightfield.study import score_scene
from tests.lightfield.conftest import sphere_views

FIRST_SEED = 1_000_000
USUAL_RANGE = "-8:7.75:0.25"
CASES = [("cells", "5x5"), ("particles", "5x5"), ("bacteria", "5x5"), ("fibers", "5x5"), ("cells", "hex7")]
VARIANTS = {
    "as above": {},
    "opaque, lit from one side": {"opacity": 1, "shading": 0.7},
    "transparent": {"opacity": 0},
    "30 photons on a hazy background": {"photons": 30, "background": 0.3, "haze": 0.2},
    "blur of 2 px": {"blur": 2},
    "only the membrane stained": {"hollowness": 1},
    "radius 3 px": {"radius": 3},
    "radius 12 px": {"radius": 12, "fill": 0.02},
    "radius 26 px": {"radius": 26, "fill": 0.04, "shape": (1, 256, 256), "disparity": "-16:15.75:0.25", "inset": True},
    "step 0.1": {"disparity": "-3.2:3.1:0.1"},
    "step 1": {"disparity": "-32:31:1"},
    "planes 3 px deep": {"flattening": 3, "disparity": "-16:15.5:0.5"},
}


def scenes(count, grid, disparity=USUAL_RANGE, **settings):
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        scene, camera = scene_and_camera({"shape": (1, 160, 160), "seed": seed, **settings})
        yield simulate_scene(scene, camera, grid, disparity)


def cell(rows):
    return "{:.2f} ({:.2f}, {:.2f})".format(*pl.DataFrame(rows).select("dice", "precision", "recall").mean().row(0))


def volume_range(rows):
    shares = pl.DataFrame(rows).select(pl.col("recall") / pl.col("precision")).to_series()
    return f"{shares.min():.2f} to {shares.max():.2f}"


def scores_of(scene, settings):
    return mask_scores(reconstruct(scene.capture, scene.settings(settings)).mask, scene.truth)


def routes(settings, count):
    columns = []
    for kind, grid in CASES:
        made = list(scenes(count, grid, kind=kind))
        table = pl.concat([score_scene(scene, settings) for scene in made])
        column = {name: cell(rows) for (name,), rows in table.group_by("method", maintain_order=True)}
        columns.append(column | {"its volume over the truth": volume_range(table.filter(method="volume"))})
    print("| Dice (precision, recall) |", " | ".join(f"{kind}, {grid}" for kind, grid in CASES), "|")
    print("|---" * (len(CASES) + 1) + "|")
    for method in columns[0]:
        print(f"| {method} |", " | ".join(column[method] for column in columns), "|")


def paper(settings, count):
    settings = settings.changed(route="paper")
    for kind, grid in CASES:
        print(
            f"paper, {kind}, {grid}:",
            cell([scores_of(each, settings) for each in scenes(count, grid, kind=kind)]),
            flush=True,
        )


def variants(settings, count):
    print("| Cells: Dice (precision, recall); volume over the truth | 5x5 | hex7 |\n|---|---|---|")
    for name, changes in VARIANTS.items():
        row = ([scores_of(each, settings) for each in scenes(count, grid, **changes)] for grid in ("5x5", "hex7"))
        print(f"| {name} |", " | ".join(f"{cell(rows)}; {volume_range(rows)}" for rows in row), "|", flush=True)


def spheres(settings, _):
    """Volume over the truth for each radius. They are drawn from their equation, not by the simulator."""
    balls = [(20, 100, 40, 3), (12, 20, 20, 4), (33, 22, 66, 5), (24, 66, 22, 6), (28, 64, 66, 8), (22, 42, 110, 10)]
    for (grid, step), blur in product([("5x5", 0.25), ("hex7", 0.5)], (0, 0.8)):
        views = sphere_views(balls, grid_positions(grid), np.arange(-24, 24) * step, 128)[0]
        views = np.random.default_rng(0).poisson(100 + 60 * ndimage.gaussian_filter(views, (0, blur, blur)))
        own = settings.changed(grid=grid, disparity=f"{-24 * step}:{23 * step}:{step}")
        objects = reconstruct(Capture("spheres", views.astype(np.float32)), own).objects
        nearest = [np.linalg.norm(objects.centres[:, 1:] - ball[1:3], axis=1).argmin() for ball in balls]
        shares = objects.volumes[nearest] / step / [4 / 3 * np.pi * ball[3] ** 3 for ball in balls]
        print(f"| {grid}, blur {blur} px |", " | ".join(f"{share:.2f}" for share in shares), "|", flush=True)


def dense(_, count):
    """Without noise, which the reconstruction would remove and blending would not."""
    positions, disparities = grid_positions("5x5"), np.linspace(-12, 12, 64)
    print("| Scene | PSNR of dense views, dB | Linear blending | Gain |\n|---|---|---|---|")
    for kind, opacity in [
        ("cells", 0.05),
        ("particles", 0.05),
        ("bacteria", 0.05),
        ("fibers", 0.05),
        ("cells", 1),
        ("bacteria", 1),
    ]:
        ratios = []
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            specimen, camera = build_specimen(Scene(kind, (64, 160, 160), seed)), Camera(opacity=opacity)
            views = render_views(specimen, positions, disparities, camera)
            field = densify(LightField.of(views, positions), -12, 12)
            wanted = np.random.default_rng(seed).choice(field.positions, 24)
            truth = render_views(specimen, wanted, disparities, camera)
            blended = RegularGridInterpolator([np.arange(-2, 3)] * 2, views.reshape(5, 5, 160, 160))(wanted)
            ratios.append(
                [truth.max() ** 2 / np.mean((each - truth) ** 2) for each in (field.views(wanted).views, blended)]
            )
        ours, theirs = np.mean(10 * np.log10(ratios), axis=0)
        print(f"| {'opaque ' * (opacity == 1)}{kind} | {ours:.1f} | {theirs:.1f} | {ours - theirs:.1f} |", flush=True)


def main():
    parts = {"routes": routes, "paper": paper, "variants": variants, "spheres": spheres, "dense": dense}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default="lightfield")
    parser.add_argument("--scenes", type=int, default=3)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](LightFieldSettings(model=arguments.model), arguments.scenes)
        print()


if __name__ == "__main__":
    main()
