"""Shapes whose measures are known exactly."""

import numpy as np

from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.trace import trace_whole


def trace_ridges(ridges, frame):
    """With no image, nothing has a width or intensity."""
    settings = TraceSettings(frame.planar, frame.voxel[0] / frame.voxel[2])
    return trace_whole(np.array(ridges, np.float32), np.full(frame.shape, np.nan, np.float32), frame, settings)


def tube(shape, start, stop, radius, z_step=1.0):
    scale = np.array([z_step, 1, 1])
    voxels = np.stack(np.indices(shape), -1) * scale
    start, along = np.multiply(start, scale), np.subtract(stop, start) * scale
    share = np.clip((voxels - start) @ along / (along @ along), 0, 1)
    return np.linalg.norm(voxels - start - share[..., None] * along, axis=-1) <= radius


def heading(angle):
    return np.array([0, -np.sin(np.radians(angle)), np.cos(np.radians(angle))])


def line(angle, length=200, radius=1.5, side=240):
    centre, half = np.array([0, side / 2 + 0.3, side / 2 - 0.2]), heading(angle) * length / 2
    return tube((1, side, side), centre - half, centre + half, radius)


def star(angles, length=80, radius=1.5, side=200):
    centre = np.array([0, side / 2, side / 2])
    return np.any([tube((1, side, side), centre, centre + heading(angle) * length, radius) for angle in angles], axis=0)
