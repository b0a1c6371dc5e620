"""Nuclei against drawn and simulated ones. The fibers come from a mask, so that no model has a say."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.measure import regionprops

import fiberstudio
from benchmarks.nuclei import counts, labelled
from fiberstudio import Recipe
from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import NucleusEdit, with_edit
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.metrics.definitions import define
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.workflows.channels import nuclei_channel
from fiberstudio.workflows.measure import measure
from fiberstudio.workflows.nuclei import nucleus_finder
from fiberstudio.workflows.prepare import choose_channel
from fiberstudio.workflows.projects import remeasure
from tests.drawn import box
from tests.stained import ellipsoid, nucleus_labels, photographed, write_channels

SHAPE, VOXEL = (1, 140, 200), (1.0, 0.5, 0.5)
CENTERS = [(0, 30, 40), (0, 30, 150), (0, 100, 60), (0, 110, 66), (0, 104, 160)]
"""The third and fourth touch."""
RECIPE = Recipe(from_mask=True, channel=1, nuclei="dapi")


def found_in(image, voxel=VOXEL, **options):
    volume = ArrayVolume(image, Spacing(*voxel))
    return nucleus_finder(volume, Recipe(), 0, Frame.of(volume.shape, volume.spacing)).find(**options)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    labels, mask = np.zeros(SHAPE, int), np.zeros(SHAPE)
    for number, center in enumerate(CENTERS, 1):
        around, inside = ellipsoid(SHAPE, VOXEL, center, (6, 3, 3), 30)
        labels[around][inside] = number
    mask[0, 64:67, 20:180] = 1
    channels = {"mask": mask, "DAPI": photographed(labels, VOXEL, 0, photons=300)}
    return write_channels(tmp_path_factory.mktemp("nuclei") / "cells.ome.tif", channels)


@pytest.fixture(scope="module")
def result(path):
    return fiberstudio.analyze(path, RECIPE)


def test_each_nucleus_has_its_place_size_shape_and_angle(result):
    table = result.extra_tables["nuclei"].sort("x_px")
    by_x = sorted(center[:0:-1] for center in CENTERS)
    assert table.select("x_px", "y_px").to_numpy() == pytest.approx(np.array(by_x), abs=1)
    assert table["size"].to_numpy() == pytest.approx(np.pi * 6 * 3, rel=0.12)
    assert table["elongation"].to_numpy()[[0, 3, 4]] == pytest.approx(2, rel=0.1)
    assert table["elongation"].to_numpy()[[1, 2]] == pytest.approx(2, rel=0.15)  # The two that were cut apart.
    assert table["angle_deg"].to_numpy() == pytest.approx(30, abs=4)
    summary = result.summary
    assert summary["nucleus_count"] == result.slices["nucleus_count"].item() == 5
    assert summary["nucleus_density_per_um2"] == pytest.approx(5 / (70 * 100))
    assert summary["length_per_nucleus_um"] == pytest.approx(summary["total_length_um"] / 5)
    assert summary["nucleus_alignment"] > 0.98
    (drawn,) = regionprops(ellipsoid(SHAPE, VOXEL, CENTERS[0], (6, 3, 3), 30)[1][0].astype(int))
    assert summary["nucleus_angle_to_fibers_deg"] == pytest.approx(np.degrees(drawn.orientation) + 90, abs=2)
    assert all(map(define, [*summary, *table.columns]))


def test_regions_and_clicks_change_the_count_and_keep_the_ids(result):
    def ids(**settings):
        changed = remeasure(result.tracing, [], RECIPE.changed(**settings))
        assert changed.summary["nucleus_count"] == len(changed.extra_tables["nuclei"]) == len(changed.nuclei)
        return changed.nuclei.ids.tolist()

    at = {center: result.nuclei.plane(0, SHAPE)[center[1:]] for center in CENTERS}
    assert ids(regions=[box(0, 100, 140, 200)]) == sorted([at[CENTERS[1]], at[CENTERS[4]]])
    clicks = with_edit(with_edit(None, NucleusEdit("delete", (0, 32, 42))), NucleusEdit("add", (0, 70, 100)))
    assert ids(nucleus_edits=clicks) == sorted({1, 2, 3, 4, 5, 6} - {at[CENTERS[0]]})
    assert ids(nucleus_edits="add 100,70; delete 101,71; delete 5,5; add 900,70") == [1, 2, 3, 4, 5]
    with pytest.raises(SettingError, match="neither 'add X,Y,Z'"):
        RECIPE.changed(nucleus_edits="move 1,2")


def test_they_are_stored_and_exported(result, tmp_path):
    save_tracing(result.tracing, tmp_path / "stored.npz")
    again = measure(load_tracing(tmp_path / "stored.npz"))
    assert again.summary == result.summary and again.extra_tables["nuclei"].equals(result.extra_tables["nuclei"])
    folder = again.save(tmp_path / "out", kinds=["nuclei"])
    assert (folder / "nuclei.csv").read_text().startswith("nucleus_id,x_px,y_px,z_px,size,elongation,angle_deg,")
    labels = tifffile.imread(folder / "nuclei.ome.tif").reshape(SHAPE)
    centers = ndimage.center_of_mass(labels > 0, labels, again.nuclei.ids)
    assert np.array(centers) == pytest.approx(again.nuclei.centers, abs=0.3)


def test_corrected_nuclei_are_kept_when_their_result_is_replaced(result, tmp_path):
    remeasure(result.tracing, [], RECIPE.changed(nucleus_edits="add 100,70")).save(tmp_path)
    result.save(tmp_path)
    (kept,) = tmp_path.glob("superseded/*/nuclei.csv")
    assert len(kept.read_text().splitlines()) == 1 + 6


@pytest.mark.parametrize(
    ("name", "is_used"),
    [("DAPI", True), ("Hoechst 33342", True), ("ch_nuclei", True), ("H2B-GFP", True), ("Nucleolin", False)],
)
def test_a_channel_that_is_named_like_a_nuclear_stain_is_used(name, is_used):
    volume = ArrayVolume(np.zeros((8, 8)))
    volume.channels = "Actinin", name
    assert nuclei_channel(volume, Recipe()) == (1 if is_used else None)
    assert nuclei_channel(volume, Recipe(nuclei="None")) is None
    with pytest.raises(InputError, match="no channel 3"):
        nuclei_channel(volume, Recipe(nuclei="3"))


def test_the_channel_of_nuclei_is_not_chosen_for_fibers():
    volume = ArrayVolume(np.zeros((8, 8)))
    volume.channels = "405", "488"
    assert [choose_channel(volume, Recipe(nuclei=number)) for number in (1, 2)] == [1, 0]


def test_a_stack_is_counted_whatever_its_blocks():
    voxel = 1.5, 0.6, 0.6
    labels = nucleus_labels((12, 110, 220), voxel, 40, 1)
    image = photographed(labels, voxel, 1)
    whole, in_blocks = found_in(image, voxel), found_in(image, voxel, block_side=110)
    assert len(whole) == pytest.approx(40, rel=0.03)
    assert np.median(whole.voxel_counts) == pytest.approx(np.median(np.bincount(labels.ravel())[1:]), rel=0.2)
    assert np.array_equal(whole.runs, in_blocks.runs)


@pytest.mark.parametrize("spots", [0, 150], ids=["grainy", "with spots of chromatin"])
def test_long_nuclei_stay_whole(spots):
    labels = np.zeros((1, 200, 200), int)
    for number, (y, x) in enumerate(np.ndindex(4, 4), 1):
        around, inside = ellipsoid(labels.shape, VOXEL, (0, 25 + 50 * y, 25 + 50 * x), (9, 2.5, 2.5), 11 * number)
        labels[around][inside] = number
    dots = (np.random.default_rng(0).random(labels.shape) < 0.015) & (labels > 0)
    image = photographed(labels, VOXEL, 0) + spots * ndimage.gaussian_filter(dots * 2 * np.pi, (0, 1, 1))
    assert len(found_in(image)) == 16


@pytest.mark.parametrize("shape", [(1, 200, 200), (6, 80, 80), (1, 1, 30)])
@pytest.mark.parametrize("photons", [0, 0.2, 50])
def test_a_channel_without_nuclei_has_none(shape, photons):
    count = len(found_in(np.random.default_rng(0).poisson(photons, shape).astype(np.uint16)))
    assert count == 0


def test_no_nuclei_give_a_count_of_0_and_no_ratios(result):
    summary = measure(replace(result.tracing, nuclei=result.nuclei.take(np.zeros(5, bool)))).summary
    assert (summary["nucleus_count"], summary["length_per_nucleus_um"], summary["nucleus_alignment"]) == (0, None, None)


def test_real_nuclei_are_outlined_as_people_did(real_data):
    found, true, matched = np.array([counts(*case) for case in list(labelled(real_data / "nuclei"))[::3]]).T
    assert np.mean(2 * matched / (found + true)) >= 0.85
