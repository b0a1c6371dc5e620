import numpy as np
import pytest
import tifffile

from fiberstudio.core.contrast import compress
from fiberstudio.core.errors import InputError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import SILENT
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import WHOLE
from fiberstudio.filters.scale import WORKING_WIDTH
from fiberstudio.io import open_volume
from fiberstudio.io.identity import identify
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke, annotation_key, save_annotations
from fiberstudio.project.store import Project
from fiberstudio.workflows.prepare import prepare
from fiberstudio.workflows.training import labels
from fiberstudio.workflows.training.data import split_dataset

THIN = Recipe(fiber_width=WORKING_WIDTH)
FIVE_SLICES = ModelCard(name="new", architecture="compact", in_channels=5)


def split(dataset, share=0.0, recipe=THIN):
    return split_dataset(dataset, recipe, FIVE_SLICES, share, 0, SILENT)


def annotated(image, annotations):
    with Project.new() as project:
        entry = project.add_volume(identify(image))
        save_annotations(project, annotation_key(project, entry.id), annotations)
        return labels.project_dataset(project)


@pytest.mark.parametrize("thickness", [1, 5])
def test_a_thick_mask_gives_the_same_ridges_as_a_thin_one(labelled, thickness):
    (sheet,) = split(labels.folder_dataset(labelled(thickness=thickness))).training
    expected = np.exp(-0.5 * (np.arange(-4, 5) / 1.2) ** 2)
    np.testing.assert_allclose(sheet.target[0, 32:41, 80], expected, atol=0.02)


def test_labels_lie_on_their_fibers_from_afar_too(labelled):
    found = split_dataset(labels.folder_dataset(labelled()), THIN, FIVE_SLICES, 0, 0, SILENT, from_afar=True)
    assert [sheet.target.shape[1] for sheet in found.training] == [96, 48, 24]
    for sheet in found.training:
        assert np.corrcoef(sheet.target.ravel(), sheet.images.ravel())[0, 1] > 0.8


def test_training_sees_what_analysis_sees_at_any_scale(labelled):
    folder, recipe = labelled(), Recipe(fiber_width=2 * WORKING_WIDTH, low_cut=40)
    (sheet,) = split(labels.folder_dataset(folder), recipe=recipe).training
    with open_volume(folder / "images" / "a.png") as volume:
        np.testing.assert_allclose(sheet.images, compress(prepare(volume, recipe).filtered(WHOLE)), atol=2e-3)
    assert sheet.target.shape == (1, 48, 80)
    assert sheet.target[0, 12:24, 40].argmax() == sheet.images[0, 12:24, 40].argmax() == 6


def test_a_lone_image_is_cut_in_two_with_no_pixel_on_both_sides(labelled):
    parts = split(labels.folder_dataset(labelled()), share=0.25)
    (learned,), (held,) = parts.training, parts.validation
    assert learned.images.shape[2] + held.images.shape[2] == 160
    assert held.target.sum(dtype=float) / learned.target.sum(dtype=float) == pytest.approx(1 / 3, abs=0.03)
    assert parts.held_out[0].part[2].start == learned.images.shape[2]


def test_of_many_images_whole_ones_are_held_out_together_with_their_copies(labelled):
    for number in range(10):
        folder = labelled(f"a{number}", (48, 48), seed=number // 2)
    parts = split(labels.folder_dataset(folder), share=0.2)
    assert (len(parts.training), len(parts.validation)) == (8, 2)
    assert not {piece.image.digest for piece in parts.held_out} & set(parts.learned)


def test_a_stack_is_fed_with_its_neighbouring_slices(tmp_path):
    mask = np.zeros((6, 40, 60), np.uint8)
    mask[2, 20, 5:55] = 1
    tifffile.imwrite(tmp_path / "a.tif", 10 + 90 * mask, photometric="minisblack")
    tifffile.imwrite(tmp_path / "a_mask.tif", mask, photometric="minisblack")
    (sheet,) = split(labels.folder_dataset(tmp_path)).training
    assert sheet.slices[[0, 3]].tolist() == [[0, 0, 0, 1, 2], [1, 2, 3, 4, 5]]
    assert sheet.target[:, 20, 30].argmax() == 2


def test_only_what_is_marked_has_weight(labelled):
    strokes = [
        Stroke(z=0, points=((12, 8), (12, 100))),
        Stroke(kind="brush", z=0, points=((35, 10), (35, 55), (37, 55), (37, 10)), radius=2),
        Stroke(kind="background", z=0, points=((70, 120), (70, 140)), radius=4),
    ]
    region = CompleteRegion(z=0, top=0, left=0, bottom=48, right=60)
    dataset = annotated(labelled() / "images" / "a.png", Annotations(strokes=strokes, regions=[region]))
    (sheet,) = split(dataset).training
    weight, target = sheet.weight[0], sheet.target[0]
    assert weight[:48, :60].all() and weight[10:15, 90].all() and weight[70, 130]
    assert not weight[20:60, 62:].any() and not weight[50:, :110].any()
    assert target[12, 90] > 0.99 and target[70, 130] == 0
    assert target[24:48, 30].argmax() == 12 and (target[24:48, 30] > 0.5).sum() == 3


def test_strokes_need_no_region_and_nothing_at_all_says_what_to_do(labelled):
    image = labelled() / "images" / "a.png"
    dataset = annotated(image, Annotations(strokes=[Stroke(kind="background", z=0, points=((1, 1), (9, 9)))]))
    assert dataset.is_corrections and dataset.has_lone_strokes and split(dataset).training
    with pytest.raises(InputError, match="use Trace or No Fiber in the Annotate tab"):
        annotated(image, Annotations())


def test_labels_beyond_the_limit_are_refused(labelled, monkeypatch):
    monkeypatch.setattr(labels, "MOST_VOXELS", 1000)
    with pytest.raises(InputError, match="160 x 96 pixels is more than"):
        split(labels.folder_dataset(labelled()))
