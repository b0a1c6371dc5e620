"""A tissue's axis from two clicks."""

import numpy as np

from fiberstudio.core.errors import SettingError
from fiberstudio.core.frame import Frame
from fiberstudio.metrics.angles import wrap_angle


def axis_between(start: tuple[float, float], end: tuple[float, float], frame: Frame) -> float:
    """The angle of the line through two (y, x) voxel positions."""
    down, right = np.subtract(end, start) * frame.voxel[1:]
    if not down and not right:
        raise SettingError("An axis needs two different points.")
    return float(wrap_angle(np.degrees(np.arctan2(-down, right))))
