import numpy as np
import pytest
from PIL import Image
from scipy import ndimage


@pytest.fixture
def labelled(tmp_path):
    """Writes a pair in which the fibers are the rows 12, 36, 60 ..., and returns the folder."""

    def write(name="a", shape=(96, 160), thickness=1, seed=0, mask_shift=0, folder="data"):
        lines = np.zeros(shape, bool)
        lines[12::24, 8:-8] = True
        light = 4 + 300 * ndimage.gaussian_filter(lines * 1.0, 1.4)
        mask = ndimage.maximum_filter1d(lines, thickness, axis=0)
        mask = np.any([np.roll(mask, shift, axis=0) for shift in np.atleast_1d(mask_shift)], axis=0)
        for kind, pixels in ("images", np.random.default_rng(seed).poisson(light)), ("masks", mask * 255):
            (tmp_path / folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / folder / kind / f"{name}.png")
        return tmp_path / folder

    return write
