"""Nuclei in a second channel, whose number is known."""

from pathlib import Path

import numpy as np
import tifffile

from fiberstudio.core.recipe import Recipe
from fiberstudio.selftest import expect, phantom
from fiberstudio.workflows.analyze import analyze

CENTERS = ((40, 50), (40, 200), (170, 60), (184, 62), (180, 190))
"""(y, x) in the middle slice. The third and fourth touch."""
_SEMI_AXES = (3, 7, 12)


def _photons() -> np.ndarray:
    z, y, x = (axis / size for axis, size in zip(np.indices(phantom.SHAPE), _SEMI_AXES, strict=True))
    places = np.array([(phantom.SHAPE[0] // 2, *center) for center in CENTERS]) / _SEMI_AXES
    inside = np.any([(z - at[0]) ** 2 + (y - at[1]) ** 2 + (x - at[2]) ** 2 < 1 for at in places], axis=0)
    return np.random.default_rng(0).poisson(10 + 200 * inside).astype(np.uint16)


def count_nuclei(folder: Path) -> str:
    stack = np.stack([phantom.photons(), _photons()], axis=1)
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", phantom.SPACING, strict=True)}
    for axes, voxels in ("ZCYX", stack), ("CYX", stack[len(stack) // 2]):
        path = folder / f"{axes}.ome.tif"
        tifffile.imwrite(path, voxels, metadata={"axes": axes, "Channel": {"Name": ["Actinin", "DAPI"]}, **sizes})
        count = len(analyze(path, Recipe(channel=1)).extra_tables["nuclei"])
        expect(count == len(CENTERS), f"found {count} nuclei instead of {len(CENTERS)} in {path.name}")
    return f"{len(CENTERS)} nuclei, in a stack and in its middle slice"
