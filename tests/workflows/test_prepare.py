import numpy as np
import pytest
from scipy import ndimage

from fiberstudio import Recipe, analyze
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.results.checks import run_differences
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
    assert any(f"{depth} slices were averaged" in note for note in result.notes) == (merge is None)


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


@pytest.mark.parametrize("depth", [1, 3])
def test_dark_fibers_on_white_measure_like_bright_ones_on_black(depth):
    bright, dark = analyze(crossed(depth)), analyze((255 - crossed(depth)).astype(np.uint8))
    assert dark.summary["total_length_px"] == pytest.approx(bright.summary["total_length_px"], rel=0.01)
    assert dark.summary["mean_width_px"] == pytest.approx(bright.summary["mean_width_px"], rel=0.01)
    assert dark.summary["mean_intensity"] == pytest.approx(255 - bright.summary["mean_intensity"], rel=0.01)
    assert any("dark fibers on white" in note for note in dark.notes)
    assert "bright in a; dark in b" in run_differences({"a": bright.tracing.run, "b": dark.tracing.run})[0]


def test_bright_fibers_in_a_hazy_tissue_with_a_dark_rim_are_not_inverted():
    image = crossed() + 400
    image[..., :30] -= 398
    levels = prepare(ArrayVolume(image), Recipe()).levels
    assert levels.looks_inverted and levels.span > 0


@pytest.mark.parametrize("ceiling", [30, 60])
def test_saturated_fibers_keep_their_length_and_the_saturation_is_recorded(ceiling):
    result = analyze(crossed().clip(max=ceiling))
    assert result.fibers["length_px"].to_list() == pytest.approx([200, 200], rel=0.05)
    assert result.tracing.run.estimates.saturated_share == pytest.approx(np.mean(crossed() >= ceiling), rel=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_odd_values_and_tiny_sizes_gives_finite_numbers_and_saves(seed, tmp_path):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 3]), *random.choice([1, 2, 17, 60], 2)
    values = random.choice([np.nan, np.inf, -np.inf, -1e6, -1, 0, 255, 65535], 3)
    result = analyze(random.choice(values, shape, p=random.dirichlet([1, 1, 1])).astype(np.float32))
    assert all(np.isfinite(value) for value in result.summary.values() if isinstance(value, float))
    assert (result.save(tmp_path) / "run.json").exists()
