import numpy as np

from fiberstudio.core.memory import large_array, recycle_in_this_thread, sparse_zeros
from fiberstudio.core.tiles import parallel_map

SHAPE = 40, 512, 512


def test_memory_is_used_again_only_once_no_view_of_it_is_left():
    def work(_):
        recycle_in_this_thread()
        first = large_array(SHAPE, np.float32)
        address, view = first.ctypes.data, first[3:, ::2].T
        del first
        second = large_array(SHAPE, np.float32)
        assert not np.may_share_memory(second, view)
        view[:] = 7
        del view
        third = large_array(SHAPE, np.float32)
        return third.ctypes.data == address and third[3, 0, 0] == 7

    assert all(parallel_map(work, [0]))


def test_other_threads_keep_no_memory():
    assert large_array(SHAPE, np.float32).flags.owndata


def test_sparse_zeros_hold_what_is_written():
    zeros = sparse_zeros(SHAPE, np.float32)
    zeros[-1, -1, -1] = 1
    assert zeros.sum() == 1
