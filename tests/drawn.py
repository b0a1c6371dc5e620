"""Small tracings with exact answers."""

from dataclasses import replace

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork, Junctions, offsets_from_counts
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.workflows.measure import measure

FLAT = Frame((1, 200, 200))
STACK = Frame((10, 200, 200), (2.0, 0.25, 0.5), "um", planar=False)


def line(start, end, points=11):
    """Between two (y, x) or (z, y, x)."""
    return np.linspace((0, *start)[-3:], (0, *end)[-3:], points)


def at_angle(degrees, length=100, middle=(100, 100)):
    half = np.array([-np.sin(np.radians(degrees)), np.cos(np.radians(degrees))]) * length / 2
    return line(middle - half, middle + half)


def ring(radius=40, middle=(100, 100)):
    turns = np.arange(121) % 120 * np.pi / 60
    return np.column_stack([0 * turns, middle[0] + radius * np.sin(turns), middle[1] + radius * np.cos(turns)])


def box(top, left, bottom, right, exclude=False):
    return Region(points=[(top, left), (top, right), (bottom, right), (bottom, left)], exclude=exclude)


def network_of(polylines, frame=FLAT, meetings=()):
    """Each meeting lists the (fiber, point) pairs that lie at one junction."""
    network = FiberNetwork.from_polylines(frame, polylines)
    if not meetings:
        return network
    fibers, ranks = np.concatenate(meetings).T
    offsets = offsets_from_counts([len(meeting) for meeting in meetings])
    rows = network.offsets[fibers] + ranks
    passes = ((ranks > 0) & (rows < network.offsets[fibers + 1] - 1)).astype(int)
    degrees, through = np.add.reduceat(1 + passes, offsets[:-1]), np.add.reduceat(passes, offsets[:-1])
    junctions = Junctions(network.points[rows[offsets[:-1]]], degrees, through >= 2, offsets, fibers, rows)
    return replace(network, junctions=junctions)


def tracing_of(network, image=None, name="drawn", **settings):
    voxels = np.zeros(network.frame.shape, np.float32) if image is None else image
    step = tuple(np.divide(network.frame.shape, voxels.shape).tolist())
    return Tracing(name, network, Thumbnail(voxels, step), RunRecord(recipe=Recipe(**settings)))


def measured(polylines, frame=FLAT, meetings=(), **options):
    return measure(tracing_of(network_of(polylines, frame, meetings), **options))


def lattice(frame=FLAT):
    """A noughts-and-crosses board with a twig, and a ring beside it: 6 fibers, 4 crossings, 1 branch, 2 cycles."""
    rows = [line((y, 10), (y, 110)) for y in (40, 80)]
    columns = [line((10, x), (110, x)) for x in (40, 80)]
    crossings = [
        [(row, at_x), (2 + column, at_y)] for row, at_y in enumerate((3, 7)) for column, at_x in enumerate((3, 7))
    ]
    fibers = [*rows, *columns, line((40, 100), (10, 140)), ring(20, (160, 160))]
    network = network_of(fibers, frame, [*crossings, [(0, 9), (4, 0)]])
    return replace(network, widths=np.array([2, 2, 3, 3, 1, np.nan], np.float32))


def scattered(frame, count, inside=None, seed=0, length=60):
    """Straight fibers in all directions, level with the slices, wholly where `inside(z, y, x)` holds."""
    random = np.random.default_rng(seed)
    middles = random.uniform(-0.5, np.subtract(frame.shape, 0.5), (count, 3)) * (frame.shape[0] > 1, 1, 1)
    turns = random.uniform(0, np.pi, count)
    halves = np.column_stack([0 * turns, np.sin(turns), np.cos(turns)]) * length / 2
    lines = np.linspace(middles - halves, middles + halves, 9, axis=1).clip(0, np.subtract(frame.shape, 1))
    return network_of([one for one in lines if inside is None or inside(*one.T).all()], frame)
