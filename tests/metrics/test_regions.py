import pytest

from fiberstudio.core.errors import SettingError
from fiberstudio.metrics.regions import axis_between
from tests.drawn import STACK


def test_an_axis_from_two_clicks_respects_the_pixel_shape():
    assert axis_between((40, 0), (0, 20), STACK) == axis_between((0, 20), (40, 0), STACK) == 45
    with pytest.raises(SettingError):
        axis_between((1, 1), (1, 1), STACK)
