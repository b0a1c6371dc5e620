import numpy as np
import pytest

from fiberstudio.io import open_volume


@pytest.fixture(scope="session")
def read_all():
    """Every voxel of a series, as (t, c, z, y, x)."""

    def read(path, series=1):
        with open_volume(path, series) as volume:
            channels, times = range(len(volume.channels)), range(volume.timepoints)
            return np.array([[volume.read(channel=c, time=t) for c in channels] for t in times])

    return read
