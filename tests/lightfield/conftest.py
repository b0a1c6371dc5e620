import numpy as np
import pytest


def sphere_views(balls, positions, disparities, side):
    """Views of transparent spheres from their equation, which shares no code with the simulator or the shifts.

    A sphere is (plane, y, x, radius) in voxels. Returns the views and the true volume.
    """
    step = disparities[1] - disparities[0]
    z, y, x = np.ogrid[: len(disparities), :side, :side]
    views, truth = np.zeros((len(positions), side, side)), np.zeros((len(disparities), side, side), bool)
    for plane, row, column, radius in balls:
        truth |= (z - plane) ** 2 + (y - row) ** 2 + (x - column) ** 2 <= radius**2
        for view, position in zip(views, positions, strict=True):
            down, right = (disparities[0] + plane * step) * position
            a, b = y[0] - row - down, x[0] - column - right
            slope = step * position
            norm = 1 + slope @ slope
            miss = a**2 + b**2 - (a * slope[0] + b * slope[1]) ** 2 / norm
            view += 2 * np.sqrt(np.maximum(radius**2 - miss, 0) / norm)
    return views, truth


@pytest.fixture(scope="session")
def spheres():
    return sphere_views
