from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from fiberstudio.cli.app import run
from fiberstudio.core.recipe import Region
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.export.tables import read_csv
from fiberstudio.filters.thesis import hard_ring
from fiberstudio.project.recipes import load_recipe
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.workflows import thesis
from fiberstudio.workflows.analyze import analyze
from fiberstudio.workflows.measure import measure

THESIS = load_recipe("thesis")


def drawing():
    """Slice 0: a diagonal of 100 pixels. Slice 1: nothing. Slice 2: a cross of 120 and 61 pixels."""
    mask = np.zeros((3, 140, 300), np.uint8)
    mask[0, 119 - np.arange(100), 20 + np.arange(100)] = 1
    mask[2, 70, 170:290] = mask[2, 40:101, 230] = 1
    return mask


def analyse_drawing(**settings):
    return analyze(ArrayVolume(drawing(), Spacing(2, 0.5, 0.5)), THESIS.changed(from_mask=True, **settings))


@pytest.mark.parametrize("shape", [(32, 48), (31, 45), (1, 1)])
def test_the_ring_is_the_published_one(shape):
    image = np.random.default_rng(0).random(shape)
    y, x = np.ogrid[: shape[0], : shape[1]]
    radius = np.hypot(y - shape[0] // 2, x - shape[1] // 2)
    expected = np.fft.ifft2(np.fft.ifftshift(np.fft.fftshift(np.fft.fft2(image)) * ((radius >= 2) & (radius <= 10))))
    assert hard_ring(image, 2, 10) == pytest.approx(expected.real)


def test_its_own_measures_stand_beside_the_usual_ones():
    result = analyse_drawing()
    table = result.extra_tables["thesis"].select("thesis_length_um", "thesis_angle_deg", "thesis_connectivity", "z_px")
    assert table.rows() == [(50, 45, 0, 0), (90, 0, 1, 2)]
    assert (result.summary["thesis_fiber_count"], result.summary["fiber_count"]) == (2, 3)
    assert result.summary["thesis_mean_angle_deg"] == 22.5
    assert result.slices["thesis_total_length_um"].to_list() == [50, 0, 90]
    fibers = result.fibers.sort("length_um")
    assert fibers["length_um"].to_list() == pytest.approx([30, 59.5, 70], abs=1.5)
    assert fibers["thesis_length_um"].to_list() == [None, 90, 50]
    assert fibers["junction_count"].to_list() == [1, 1, 0]
    junctions = result.network.junctions
    assert result.network.points[junctions.member_points] == pytest.approx(np.array([[2, 70, 230]] * 2), abs=4)


def test_regions_and_slices_apply():
    assert analyse_drawing(first_slice=2).summary["thesis_total_length_um"] == 90
    left = Region(points=[(0, 0), (0, 150), (139, 150), (139, 0)])
    assert analyse_drawing(regions=[left]).summary["thesis_total_length_um"] == 50


def test_a_stored_result_keeps_the_measures(tmp_path):
    result = analyse_drawing()
    save_tracing(result.tracing, tmp_path / "a.npz")
    assert measure(load_tracing(tmp_path / "a.npz")).summary == result.summary


class Echo:
    """A model that answers with its input, and keeps what it was shown."""

    card, device = SimpleNamespace(in_channels=3, has_field=False, sha256=""), SimpleNamespace(name="cpu")
    precision = "float32"

    def __init__(self):
        self.seen = []

    def __call__(self, images):
        self.seen += list(images)
        return images[:, 1:2] ** 2


def test_slices_are_scaled_alone_and_cut_into_patches(monkeypatch):
    model = Echo()
    monkeypatch.setattr(thesis.Finder, "of", lambda source: thesis.Finder(source, model))
    plane = ndimage.gaussian_filter(drawing()[2].astype(np.float32), 1.5)
    result = analyze(np.stack([1000 * plane + 50, 3 * plane + 7]), THESIS.changed(threshold=0.25))
    assert np.shape(model.seen) == (4, 3, 256, 256)
    assert np.square(model.seen[:2]) == pytest.approx(np.square(model.seen[2:]), abs=1e-4)
    assert result.slices["thesis_total_length_px"].to_list() == pytest.approx([180, 180], abs=6)
    (fed,), (answer,) = (
        steps(ArrayVolume(plane), THESIS) for steps in (thesis.thesis_inputs, thesis.thesis_probabilities)
    )
    assert fed[:, :256].clip(0) == pytest.approx(model.seen[0][0, :140] ** 2, abs=1e-4)
    assert answer == pytest.approx(fed.clip(0), abs=1e-6)


@pytest.mark.parametrize("image", [np.zeros((2, 40, 40)), np.full((1, 1), 7), np.full((30, 30), np.nan)])
def test_nothing_gives_well_formed_tables(image):
    result = analyze(image, THESIS)
    assert (result.summary["thesis_fiber_count"], result.summary["thesis_mean_length_px"]) == (0, None)
    assert "thesis_length_px" in result.fibers.columns


def test_the_command_with_the_shipped_model(tmp_path):
    image = ndimage.gaussian_filter(drawing()[0] * 3000.0, 1.3) + 20
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).poisson(image).astype(np.uint16))
    assert run(["analyze", str(tmp_path / "a.tif"), "--recipe", "thesis", "--out", str(tmp_path / "out")]) == 0
    longest = read_csv(tmp_path / "out" / "a" / "thesis.csv").sort("thesis_length_px").row(-1, named=True)
    assert (longest["thesis_length_px"], longest["thesis_angle_deg"]) == pytest.approx((100, 45), rel=0.1)
    assert "thesis_mean_connectivity" in read_csv(tmp_path / "out" / "summary.csv").columns
