import numpy as np
import pytest
import torch
from torch.nn import functional

from fiberstudio.filters.affine import add_bicubic, add_bilinear


@pytest.mark.parametrize("seed", range(3))
def test_resampling_agrees_with_torch(seed):
    random = np.random.default_rng(seed)
    planes, turn = random.random((2, 60, 60), np.float32), random.uniform(0, 1.5)
    affine = np.array([[np.cos(turn), -np.sin(turn), 25.3], [np.sin(turn), np.cos(turn), 10.8]])
    y, x = np.indices((12, 20)) + 0.5
    grid = torch.from_numpy(np.stack([x, y, np.ones_like(x)], -1) @ affine.T / 30 - 1).float()[None]
    cubic, linear = np.zeros((12, 20), np.float32), np.zeros((2, 12, 20), np.float32)
    add_bicubic(planes[0], affine, cubic)
    add_bilinear(planes, affine, linear)
    for mode, found in (("bicubic", cubic[None]), ("bilinear", linear)):
        expected = functional.grid_sample(torch.from_numpy(planes)[None], grid, mode, align_corners=False)[0]
        np.testing.assert_allclose(found, expected[: len(found)], atol=1e-4)
