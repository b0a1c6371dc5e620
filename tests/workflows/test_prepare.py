import numpy as np
import pytest
from scipy import ndimage

from fiberstudio import Recipe, analyze
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.workflows.prepare import prepare
from tests.tracing.drawing import line


def crossed(depth=1):
    """Two fibers of 200 pixels, in every slice."""
    mask = np.repeat(line(20, radius=2) | line(100, radius=2), depth, axis=0)
    return np.random.default_rng(1).poisson(5 + 100 * ndimage.gaussian_filter(mask * 1.0, (0, 1, 1))).astype(np.uint16)


@pytest.mark.parametrize(("depth", "merge"), [(2, None), (2, 1), (7, 3.5)])
def test_a_stack_of_two_slices_keeps_its_fibers(depth, merge):
    result = analyze(crossed(depth), Recipe(merge_slices=merge))
    assert result.fibers["length_px"].to_list() == pytest.approx([200, 200], rel=0.05)
    assert any(f"{depth} slices were averaged" in note for note in result.tracing.run.notes)


def test_two_slices_traced_alone_stay_apart():
    assert prepare(ArrayVolume(crossed(2)), Recipe(mode="2d")).grid.shape[0] == 2


@pytest.mark.parametrize(
    ("spacing", "settings", "said", "is_said"),
    [
        (Spacing(), {"z_step": 2}, "taken as 2 pixels", True),
        (Spacing(), {"z_step": 2, "pixel_size": 0.5}, "taken as 2 pixels", False),
        (Spacing(1, 1, 0.5), {"pixel_size": 0.3}, "makes them square", True),
        (Spacing(1, 0.501, 0.5), {"pixel_size": 0.3}, "makes them square", False),
    ],
)
def test_a_given_size_that_may_mean_something_else_is_pointed_out(spacing, settings, said, is_said):
    recipe = Recipe(fiber_width=2, striation_period=0, **settings)
    assert any(said in note for note in prepare(ArrayVolume(crossed(3), spacing), recipe).notes) == is_said
