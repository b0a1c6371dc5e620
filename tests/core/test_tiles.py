import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fiberstudio.core.tiles import blocks, parallel_map

SIZES = st.tuples(*[st.integers(1, 12)] * 3)


@given(SIZES, SIZES, SIZES)
def test_cores_cover_each_voxel_once(shape, size, margin):
    numbers, visits = np.arange(np.prod(shape)).reshape(shape), np.zeros(shape, int)
    for block in blocks(shape, size, margin):
        visits[block.core] += 1
        assert (numbers[block.padded][block.inner] == numbers[block.core]).all()
    assert (visits == 1).all()


def test_parallel_map_keeps_order_and_stops_at_a_failure():
    started = []

    def work(number):
        started.append(number)
        return 1 / (20 - number)

    answers = parallel_map(work, range(1000), 2)
    assert [next(answers) for _ in range(20)] == [1 / left for left in range(20, 0, -1)]
    with pytest.raises(ZeroDivisionError):
        next(answers)
    assert len(started) < 30
