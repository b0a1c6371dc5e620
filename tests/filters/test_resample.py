import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import block_reduce

from fiberstudio.core.grid import Grid
from fiberstudio.core.tiles import WHOLE, blocks, clip_box
from fiberstudio.filters.resample import cell_means, read_resampled

FACTORS = st.tuples(st.floats(1, 3), st.floats(0.6, 4), st.floats(0.6, 4))


@given(FACTORS)
def test_blocks_equal_the_whole(factors):
    array = np.random.default_rng(0).random((9, 40, 50), np.float32)
    grid = Grid.shrunk(array.shape, factors)
    whole = read_resampled(array.__getitem__, grid, clip_box(WHOLE, grid.shape))
    for block in blocks(grid.shape, (3, 17, 23)):
        np.testing.assert_array_equal(read_resampled(array.__getitem__, grid, block.core), whole[block.core])


@given(FACTORS)
def test_a_working_voxel_lies_where_the_grid_says(factors):
    shape = (30, 40, 50)
    grid = Grid.shrunk(shape, factors)
    centre = tuple(size // 2 for size in grid.shape)
    ramps = np.indices(shape, np.float32)
    found = [read_resampled(ramp.__getitem__, grid, clip_box(WHOLE, grid.shape))[centre] for ramp in ramps]
    np.testing.assert_allclose(found, grid.to_input(np.array(centre)), atol=0.05)
    np.testing.assert_allclose(grid.to_working(np.array(found)), centre, atol=0.1)


def test_cell_means_with_a_ragged_edge():
    plane = np.random.default_rng(0).random((21, 30), np.float32)
    np.testing.assert_allclose(cell_means(plane, 4), block_reduce(plane, 4, np.nanmean, np.nan), rtol=1e-5)
