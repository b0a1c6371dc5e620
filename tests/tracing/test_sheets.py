import numpy as np
import pytest

from fiberstudio.core import field
from fiberstudio.tracing.lines import COLUMNS, Lines, X, Y
from fiberstudio.tracing.muscle_field import MuscleField
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.sheets import with_sheets

SIDE = 144


@pytest.mark.parametrize("seed", range(6))
def test_the_lines_of_a_small_curved_sheet_have_its_mean_direction(seed):
    y, x = np.mgrid[2:SIDE:4, 2:SIDE:4] - np.random.default_rng(seed).uniform(20, SIDE - 20, (2, 1, 1))
    directions = np.exp(2j * (np.arctan2(y, x) + np.pi / 2))
    cells = np.zeros((field.FIELD_CHANNELS, *y.shape), np.float32)
    cells[field.SHARES], cells[field.COS], cells[field.SIN] = 1, directions.real, directions.imag
    muscle = MuscleField.over((slice(0, 1), slice(0, SIDE), slice(0, SIDE)), None)
    muscle.put(0, 0, 0, cells, lambda _: np.zeros((SIDE, SIDE), np.uint8), (0, 0))
    none = Lines(np.empty((0, COLUMNS), np.float32), np.zeros(1, np.int64))
    rows, offsets = with_sheets(none, muscle, TraceSettings(planar=True))
    steps = np.delete(np.diff(rows[:, X] + 1j * rows[:, Y]), offsets[1:-1] - 1)
    assert abs((steps**2 / np.abs(steps)).sum() / np.abs(steps).sum() - directions.mean()) < 0.005
