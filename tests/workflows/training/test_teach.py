from dataclasses import replace

import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

from fiberstudio import analyze
from fiberstudio.core.edits import Delete, Draw, Join
from fiberstudio.core.frame import Frame
from fiberstudio.core.model_file import read_model
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Estimates, RunRecord, Tracing
from fiberstudio.io import open_volume
from fiberstudio.io.identity import identify
from fiberstudio.metrics.likeness import Places
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke, annotation_key, save_annotations
from fiberstudio.project.models import find_model
from fiberstudio.project.store import Project
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.corrections import filled
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.projects import trace_entry
from fiberstudio.workflows.training import teach as teaching
from fiberstudio.workflows.training.careless import without_careless_regions
from fiberstudio.workflows.training.corrected import correction_strokes
from fiberstudio.workflows.training.examples import examples_for
from fiberstudio.workflows.training.followed import compare_on_corrections
from fiberstudio.workflows.training.labels import project_dataset
from fiberstudio.workflows.training.snapping import snapped
from fiberstudio.workflows.training.suggestions import suggested_strokes
from fiberstudio.workflows.training.unsure import least_sure_places

WHOLE_IMAGE = CompleteRegion(z=0, top=0, left=0, bottom=96, right=160)
STEPS_OF_A_ROUND = 170  # On one core.


def network(*lines, depth=1):
    made = FiberNetwork.from_polylines(
        Frame((depth, 96, 160), planar=depth == 1), [filled(np.array(line, float)) for line in lines]
    )
    return connect(replace(made, widths=np.full(len(made), 3, np.float32)))


def rows(*ys):
    return network(*([(0, y, 8), (0, y, 151)] for y in ys))


def strokes_of(found, *edits):
    return correction_strokes(Tracing("a", found, None, RunRecord(recipe=Recipe(), estimates=Estimates())), edits, ())


@pytest.fixture
def project():
    with Project.new() as made:
        yield made


def test_a_deleted_fiber_is_no_fiber_except_where_another_crosses_it():
    found = network([(0, 40, 8), (0, 40, 151)], [(0, 5, 80), (0, 90, 80)])
    left, right = strokes_of(found, Delete(fibers=(1,)))
    assert {left.kind, right.kind} == {"background"}
    assert [left.points[0], left.points[-1], right.points[0]] == [(40, 8), (40, 75), (40, 85)]


def test_drawn_fibers_and_joins_are_traces_in_their_slices():
    found = network([(0, 40, 8), (0, 40, 60)], [(0, 40, 80), (0, 40, 151)], depth=3)
    bridge, *drawn = strokes_of(found, Join(fibers=(1, 2)), Draw(points=((0, 10, 10), (2, 10, 90))))
    assert (bridge.kind, bridge.points[0], bridge.points[-1]) == ("trace", (40, 60), (40, 80))
    assert [stroke.z for stroke in drawn] == [0, 1, 2]


def test_the_lines_of_sheets_do_not_become_labels():
    found = replace(rows(12, 36), in_sheet=np.array([True, False]))
    (stroke,) = suggested_strokes(found, Recipe(), [WHOLE_IMAGE], SILENT)
    assert stroke.points[0][0] == 36 and stroke.from_model


@pytest.mark.parametrize(
    ("new", "followed", "kept"), [((12, 36, 84), 1, 1), ((12, 36, 60), 0, 1), ((12, 36), 0.5, 1), ((12, 84), 1, 0.5)]
)
def test_after_starting_from_the_models_fibers_the_changes_are_scored(
    labelled, project, monkeypatch, new, followed, kept
):
    answers = {"default": rows(12, 36, 60), "new": rows(*new)}
    monkeypatch.setattr(Feed, "fibers", lambda feed, boxes: [answers[feed.prepared.recipe.model]] * len(boxes))
    strokes = [
        *suggested_strokes(rows(12, 36), Recipe(), [WHOLE_IMAGE], SILENT),
        Stroke(z=0, points=((84, 8), (84, 151))),
    ]
    entry = project.add_volume(identify(labelled() / "images" / "a.png"))
    save_annotations(project, annotation_key(project, entry.id), Annotations(strokes=strokes, regions=[WHOLE_IMAGE]))
    dataset = project_dataset(project)
    verdict = compare_on_corrections(dataset, Recipe(), Recipe(model="new"), SILENT)
    assert dataset.is_corrections and verdict.is_worse == (kept < 1)
    assert (verdict.followed, verdict.kept) == pytest.approx((followed, kept), abs=0.02)


@pytest.mark.parametrize("from_model", [False, True])
def test_teach_does_not_take_overlooked_fibers_as_background(labelled, project, from_model):
    marks = Annotations(
        strokes=[Stroke(z=0, points=((12, 8), (12, 151)), from_model=from_model)], regions=[WHOLE_IMAGE]
    )
    entry = project.add_volume(identify(labelled() / "images" / "a.png"))
    save_annotations(project, annotation_key(project, entry.id), marks)
    dataset = project_dataset(project, corrections_only=True)
    with dataset.images[0].open(Recipe()) as labels:
        assert dataset.is_corrections and (len(labels.areas), len(labels.truth)) == (from_model, 1)


def test_marks_are_learned_on_the_channel_that_they_were_drawn_on(project, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((2, 32, 32), np.uint8), imagej=True, metadata={"axes": "CYX"})
    entry = project.add_volume(identify(tmp_path / "a.tif"))
    marks = Annotations(strokes=[Stroke(z=0, points=((1, 1), (9, 9)))])
    save_annotations(project, annotation_key(project, entry.id, 2), marks)
    project.change_settings(entry.id, channel=1)
    (image,) = project_dataset(project).images
    with image.open(project.recipe) as labels:
        assert labels.recipe.channel == 2


def test_marks_without_a_channel_are_learned_together_with_the_corrections(labelled, project):
    entry = project.add_volume(identify(next(labelled().glob("images/*"))))
    project.set_edits(entry.id, [Delete(fibers=(int(trace_entry(project, entry.id).tracing.network.ids[0]),))])
    marks = Annotations(strokes=[Stroke(z=0, points=((1, 1), (1, 30)))])
    save_annotations(project, annotation_key(project, entry.id), marks)
    (image,) = project_dataset(project).images
    with image.open(project.recipe) as labels:
        assert {stroke.kind for stroke in labels.strokes} == {"background", marks.strokes[0].kind}


def test_traces_teach_faint_fibers_and_leave_the_layers_that_draw_ridges_alone(project, tmp_path):
    lines = np.zeros((192, 160))
    lines[12::48, 8:-8], lines[36::48, 8:-8] = 1, 0.035
    image = np.random.default_rng(0).poisson(20 + 300 * ndimage.gaussian_filter(lines, 1))
    entry = added(project, tmp_path / "a.tif", image)
    project.change_settings(None, fiber_width=4)
    traces = [Stroke(z=0, points=((y, 8), (y, 151))) for y in (36, 132)]
    save_annotations(project, annotation_key(project, entry.id, 1), Annotations(strokes=traces))
    taught = some_steps(project, entry, np.s_[0:1, 0:192, 0:160], 80)
    assert taught.verdict.kept > 0.9 and 84 in taught.changes.gained[:, 0].round()
    before, after = read_model(find_model("default"))[0], taught.weights
    changed = {name.partition(".")[0] for name in before if not np.array_equal(before[name], after[name])}
    assert "deep" in changed and not changed & {"stem", "fine_up", "head"}


def test_around_traces_the_former_answers_are_the_best_ones(project, tmp_path):
    """Otherwise any mark, even one that says nothing new, would change how readily the model draws elsewhere."""
    entry = added(project, tmp_path / "a.tif", np.random.default_rng(0).poisson(20, (96, 160)))
    traces = [Stroke(z=0, points=((36, 8), (36, 151)))]
    save_annotations(project, annotation_key(project, entry.id, 1), Annotations(strokes=traces))
    card, settings = read_model(find_model("default"))[1], teaching.ROUND.changed(validation_share=0)
    loss = examples_for(project_dataset(project), card, None, settings, project.recipe, SILENT).batches.loss
    former = torch.linspace(-4, 2, 64, requires_grad=True)
    target = former.detach().sigmoid()
    target[-8:] = 0  # What it has not yet unlearned.
    loss(former, target, torch.ones(64)).backward()
    assert former.grad[:-8].abs().max() < 1e-4 * former.grad[-8:].min()


def test_deletions_teach_that_wide_fibers_are_none_and_the_thin_ones_stay(project, tmp_path):
    lines = np.zeros((96, 160))
    lines[12::48, 8:-8] = 1
    light = ndimage.gaussian_filter(lines, 0.9) + 2 * ndimage.gaussian_filter(np.roll(lines, 24, 0), 2.2)
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).poisson(4 + 600 * light).astype(np.uint16))
    entry = project.add_volume(identify(tmp_path / "a.tif"))
    project.change_settings(None, fiber_width=4)
    found = trace_entry(project, entry.id).tracing.network
    wide = np.abs(found.points[found.offsets[:-1], 1] % 48 - 36) < 3
    project.set_edits(entry.id, [Delete(fibers=tuple(found.ids[wide].tolist()))])
    taught = teaching.teach(
        project, entry.id, WHOLE_IMAGE.box, teaching.ROUND.changed(minutes=None, epochs=STEPS_OF_A_ROUND)
    )
    assert taught.verdict.followed > 0.8 and taught.verdict.kept > 0.9
    assert 36 in taught.changes.lost[:, 0].round() and {12, 60} <= set(taught.changes.same[:, 0].round())
    assert (taught.keep(), taught.keep()) == ("taught", "taught 2")


@pytest.mark.parametrize("is_dark", [False, True])
def test_a_shaky_trace_snaps_to_a_curved_fiber(tmp_path, is_dark):
    y, x = np.mgrid[:64, :128]
    middle = lambda x: 32 + 10 * np.sin(x / 20)  # noqa: E731
    image = np.random.default_rng(0).poisson(10 + 60 * np.exp(-((y - middle(x)) ** 2) / 5))
    tifffile.imwrite(tmp_path / "a.tif", (200 - image if is_dark else image).astype(np.uint8))
    along = np.arange(10, 120, 10)
    drawn = Stroke(z=0, points=np.column_stack([middle(along) + 2.5 * np.cos(along), along]).tolist())
    with open_volume(tmp_path / "a.tif") as volume:
        points = np.array(snapped(drawn, volume, 0, 0, 4, is_dark=is_dark).points)
    assert np.abs(points[:, 0] - middle(points[:, 1])).mean() < 0.4


def added(project, path, image):
    tifffile.imwrite(path, image.astype(np.uint16), imagej=True, metadata={"axes": "ZYX"[-image.ndim :]})
    return project.add_volume(identify(path))


def some_steps(project, entry, view, steps):
    """An epoch of a few strokes is one step. A real round has more, and larger ones."""
    return teaching.teach(project, entry.id, view, teaching.ROUND.changed(minutes=None, epochs=steps, batch_size=4))


def test_a_deleted_fiber_of_a_stack_is_no_fiber_in_the_slices_that_its_ridge_reaches():
    found = network([(0, 40, 8), (0, 40, 151)], [(3, 60, 8), (3, 60, 151)], depth=6)
    assert [stroke.z for stroke in strokes_of(found, Delete(fibers=(1, 2)))] == [0, 1, 2, 3, 4]


def test_deletions_in_a_stack_carry_over_to_other_depths(project, tmp_path):
    thin, wide = np.zeros((2, 11, 96, 128))
    thin[2, 12, 8:-8] = thin[5, 60, 8:-8] = thin[8, 12, 8:-8] = wide[2, 36, 8:-8] = wide[8, 84, 8:-8] = 1
    light = ndimage.gaussian_filter(thin, (0.7, 0.9, 0.9)) + 2 * ndimage.gaussian_filter(wide, (0.7, 2.2, 2.2))
    entry = added(project, tmp_path / "a.tif", np.random.default_rng(0).poisson(4 + 1200 * light))
    project.change_settings(None, fiber_width=4, merge_slices=1)
    found = trace_entry(project, entry.id).tracing.network
    starts = found.points[found.offsets[:-1]]
    assert not found.frame.planar and (np.abs(starts[:, 1] - 84) < 3).any()
    project.set_edits(entry.id, [Delete(fibers=tuple(found.ids[np.abs(starts[:, 1] - 36) < 3].tolist()))])
    taught = some_steps(project, entry, np.s_[8:9, 0:96, 0:128], 60)
    assert taught.verdict.followed > 0.8 and taught.verdict.kept > 0.9
    assert 84 in taught.changes.lost[:, 0].round() and 12 in taught.changes.same[:, 0].round()
    project.change_settings(None, model=taught.keep())
    again = trace_entry(project, entry.id).tracing.network
    assert {(2, 12), (5, 60), (8, 12)} <= set(map(tuple, again.points[:, :2].round().tolist()))


@pytest.fixture
def two_muscles(project, tmp_path):
    """Sheets whose myofibrils run along x: thin Z-lines above, and broad bands of a longer period below."""
    x, light = np.arange(128), np.zeros((160, 128))
    light[8:72], light[88:152] = np.exp(3 * (np.cos(2 * np.pi * x / 8) - 1)), 0.6 + 0.4 * np.cos(2 * np.pi * x / 11)
    image = np.random.default_rng(0).poisson(5 + 120 * ndimage.gaussian_filter(light, 0.7))
    entry = added(project, tmp_path / "a.tif", image)
    project.change_settings(None, striation_period=9)
    return entry, trace_entry(project, entry.id).tracing.network


def test_deleting_the_lines_of_a_sheet_teaches_that_it_is_no_muscle(project, two_muscles):
    entry, found = two_muscles
    below = found.points[found.offsets[:-1], 1] > 80
    assert found.in_sheet[below].any() and found.in_sheet[~below].any()
    project.set_edits(entry.id, [Delete(fibers=tuple(found.ids[below].tolist()))])
    taught = some_steps(project, entry, np.s_[0:1, 0:160, 0:128], 100)
    assert taught.verdict.followed > 0.9 and taught.verdict.kept > 0.9
    assert np.mean(taught.changes.lost[:, 0] > 80) > 0.9 and np.mean(taught.changes.same[:, 0] < 80) > 0.9
    result = analyze(project.entry(entry.id).identity.path, project.recipe.changed(model=taught.keep()))
    assert result.summary["sarcomere_length_px"] == pytest.approx(8, rel=0.015)


def test_traces_across_a_sheet_replace_it_and_traces_along_one_change_nothing(project, two_muscles):
    entry, _ = two_muscles
    across = [Stroke(z=0, points=((90, x), (150, x))) for x in range(11, 122, 11)]
    along = [Stroke(z=0, points=((y, 10), (y, 118))) for y in (25, 50)]
    save_annotations(project, annotation_key(project, entry.id), Annotations(strokes=across + along))
    taught = some_steps(project, entry, np.s_[0:1, 0:160, 0:128], 60)
    assert taught.verdict.followed > 0.8 and not taught.verdict.is_worse
    project.change_settings(None, model=taught.keep())
    places = Places.along(trace_entry(project, entry.id).tracing.network)
    above, below = (places[np.abs(places.points[:, 1] - y) < 24] for y in (40, 120))
    assert above.in_sheet.mean() > 0.9 and above.directions[:, 0].mean() > 0.9 and below.directions[:, 0].mean() < -0.8


@pytest.mark.parametrize(
    ("traced", "denied", "is_kept"), [((12, 36, 60, 84), (), True), ((12,), (), False), ((12,), (36, 60, 84), True)]
)
def test_a_region_with_plain_fibers_left_unmarked_counts_only_by_its_marks(labelled, project, traced, denied, is_kept):
    strokes = [Stroke(z=0, points=((y + 2, 8), (y + 2, 151))) for y in traced]
    strokes += [Stroke(kind="background", z=0, points=((y, 0), (y, 159)), radius=3) for y in denied]
    entry, warnings = project.add_volume(identify(labelled() / "images" / "a.png")), []
    save_annotations(project, annotation_key(project, entry.id), Annotations(strokes=strokes, regions=[WHOLE_IMAGE]))
    dataset = without_careless_regions(project_dataset(project), Recipe(), Progress(on_warning=warnings.append))
    with dataset.images[0].open(Recipe()) as labels:
        assert bool(labels.areas) == (not warnings) == (not dataset.is_corrections) == is_kept


@pytest.mark.parametrize("depth", [1, 7])
def test_the_least_sure_place_is_where_a_fiber_fades_until_that_is_marked(project, tmp_path, depth):
    lines = np.zeros((depth, 256, 256))
    lines[depth // 2, 20:110:24, 8:-8] = 1
    lines[depth // 2, 180:225:14, 130:250] = np.geomspace(0.02, 0.3, 120)
    light = ndimage.gaussian_filter(lines, (0.7, 1.4, 1.4))
    entry = added(
        project, tmp_path / "a.tif", np.random.default_rng(0).poisson(20 + 200 * light / light.max()).squeeze()
    )
    project.change_settings(None, fiber_width=4, striation_period=0)
    z, y, x = least_sure_places(project, entry.id, 1)[0]
    assert abs(z.start - depth // 2) <= 1 and y.start < 200 < y.stop and x.start < 190 < x.stop
    region = CompleteRegion(z=depth // 2, top=150, left=110, bottom=256, right=256)
    save_annotations(project, annotation_key(project, entry.id, 1), Annotations(regions=[region]))
    assert not any(
        y.start < 200 < y.stop and x.start < 190 < x.stop for _, y, x in least_sure_places(project, entry.id, 1)
    )
