"""Images with reference traces: other people's files, and simulated tissues that no model has seen."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import ndimage
from skimage.morphology import skeletonize

from fiberstudio import Recipe, open_volume
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.volume import Spacing
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.lens import image_through
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.simulate import true_fibers

AXON_SPACING = Spacing(1.0, 0.3296, 0.3296)
DENSITIES = {"sparse": 0.06, "medium": 0.15, "dense": 0.3}


def read_image(path: Path):
    with open_volume(path) as volume:
        return np.array(volume.read())


def pixel_network(skeleton, frame):
    """Each pair of neighbouring pixels as a line of its own: enough to score centerlines, and untouched by a tracer."""
    padded, pairs = np.pad(skeleton, 1), []
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        linked = padded & np.roll(padded, (-dy, -dx), (1, 2))
        if dy and dx:
            linked &= ~np.roll(padded, -dy, 1) & ~np.roll(padded, -dx, 2)
        starts = np.argwhere(linked) - 1
        pairs.append(np.stack([starts, starts + np.array([0, dy, dx])], 1))
    points = np.concatenate(pairs).reshape(-1, 3)
    return FiberNetwork.from_arrays(frame, points, np.arange(0, len(points) + 1, 2))


def collagen(data: Path, name: str):
    """The image, and the centerlines that Park et al. drew on it."""
    image = read_image(next((data / "collagen").glob(f"{name}.*")))
    return image, pixel_network(read_image(data / f"collagen/{name}_centerline.png") > 0, Frame(image.shape))


def collagen_lengths(data: Path):
    """Of each fiber that Park et al. traced on image a."""
    traces = pl.read_csv(data / "collagen/a_traces.csv")
    step = (pl.col("X").diff() ** 2 + pl.col("Y").diff() ** 2).sqrt()
    return traces.group_by("Polylines").agg(step.sum())["X"].to_numpy()


def axon(data: Path, name: str):
    """The stack, and the DIADEM challenge's reference trace."""
    image = read_image(data / f"stacks/{name}.tif")
    nodes = np.loadtxt(data / f"stacks/{name}.swc")
    place = {int(node[0]): node[[4, 3, 2]] for node in nodes}
    edges = [np.array([place[int(node[0])], place[int(node[6])]]) for node in nodes if node[6] > 0]
    return image, FiberNetwork.from_polylines(Frame.of(image.shape, AXON_SPACING), edges)


def traced(data: Path, name: str):
    """Each image of a set, and its authors' mask thinned to centerlines."""
    for path in sorted(data.glob(f"traced/{name}/images/*")):
        skeleton = skeletonize(read_image(path.parents[1] / "masks" / path.name)[0] > 0)[None]
        yield read_image(path), pixel_network(skeleton, Frame(skeleton.shape))


def through_a_lens(lens, count=10, side=224):
    """A stack of straight fibers with slices 3 pixels apart, and their total length."""
    random, sections, total = np.random.default_rng(5), np.zeros((28, side, side), np.float32), 0.0
    for _ in range(count):
        angle, length = random.uniform(0, np.pi), random.uniform(70, 110)
        along = np.arange(-length / 2, length / 2, 0.5)[:, None] * [0, np.sin(angle), np.cos(angle)]
        places = np.rint(along + random.uniform([8, 60, 60], [20, side - 60, side - 60])).astype(int)
        np.add.at(sections, tuple(places.T), random.lognormal(0, 0.4))
        total += length
    light = image_through(lens, ndimage.gaussian_filter(sections, (0.4, 1, 1)), 3, np.arange(len(sections)), 3)
    return random.poisson(2 + 2000 * light / np.quantile(light, 0.9995)), total


def calibrated(spacing):
    return Recipe(pixel_size=spacing.x, z_step=spacing.z)


def simulated(depth: int, density: str, seed: int, **changes):
    """Even seeds are smooth fibers, odd ones striated. The models train on seeds from a million up."""
    side = 768 if depth == 1 else 384
    look = {"striation_period": 7.5, "fiber_width": 4.5} if seed % 2 else {}
    settings = {"density": DENSITIES[density], "mean_angle": seed * 37 % 180, **look, **changes}
    volume = SimulatedVolume(Tissue(**{"shape": (depth, side, side), "seed": seed, **settings}))
    return volume, true_fibers(volume)
