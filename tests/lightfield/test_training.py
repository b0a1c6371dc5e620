import multiprocessing
import time
from functools import partial
from operator import truediv

import numpy as np
import pytest
import torch
from scipy import ndimage

from fiberstudio.core.progress import SILENT
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.metrics.mask_scores import mask_scores
from fiberstudio.nn.losses import dice
from fiberstudio.nn.volume_loss import windowed_dice
from fiberstudio.nn.volume_patches import Patches
from fiberstudio.simulate.lightfield_scenes import Scene, build_specimen
from fiberstudio.workflows.lightfield.reconstruct import reconstruct
from fiberstudio.workflows.lightfield.scenes import scene_and_camera, simulate_scene
from fiberstudio.workflows.lightfield.workers import Workers

BACKGROUND = 32


def ball(centre, radius):
    z, y, x = np.ogrid[:48, :64, :96]
    return (z - centre[0]) ** 2 + (y - centre[1]) ** 2 + (x - centre[2]) ** 2 <= radius**2


def test_a_particle_drawn_too_small_costs_several_times_what_dice_charges():
    cell = ball((24, 32, 24), 10)
    truth, drawn = (torch.tensor(cell | ball((24, 32, 72), radius))[None].float() for radius in (3, 2))
    assert windowed_dice(40 * truth - 20, truth) < 1e-6
    assert windowed_dice(40 * drawn - 20, truth) > 4 * dice(40 * drawn - 20, truth, torch.ones(1))


def example(path, level, shape=(20, 50, 70)):
    """Its first channel is `level` in objects and 10 elsewhere."""
    truth = ndimage.gaussian_filter(np.random.default_rng(level).normal(size=shape), 2) > 0.05
    np.save(path / f"{level}.npy", np.stack([np.where(truth, level, 10), truth], axis=1).astype(np.uint8))
    return path / f"{level}.npy"


@pytest.mark.parametrize(("axis", "count"), [(None, 3), (0, 4), (1, 100), (2, 256)])
def test_patches_keep_their_truth_and_take_examples_that_arrive_later(tmp_path, axis, count):
    files = [example(tmp_path, 100), example(tmp_path, 150)]
    patches, learned = Patches(files, "cpu", BACKGROUND), slice(1, None)
    batches = patches.volumes(learned, 0) if axis is None else patches.planes(learned, 0, axis, count, 64)

    def levels():
        found = set()
        for _ in range(6):
            inputs, truth, weight = next(batches)
            assert len(inputs) == len(weight) == count and inputs.shape == truth.shape
            assert set(inputs[truth == 0].unique().tolist()) == {10, BACKGROUND}
            found |= set(inputs[truth == 1].unique().tolist())
        return found

    assert levels() == {150}
    files.append(example(tmp_path, 200))
    assert levels() == {150, 200}


@pytest.mark.parametrize("count", [1, 2])
def test_workers_answer_in_order_raise_what_a_job_raised_and_end_the_rest(count):
    with Workers(count) as workers:
        jobs = [partial(truediv, 12, by) for by in (1, 2, 3, 4)]
        answers = workers.start(jobs)
        answers.wait(4, "Dividing", SILENT)
        assert list(answers) == [12, 6, 4, 3] and list(answers.every(2, 1)) == [6, 3]
        with pytest.raises(ZeroDivisionError):
            workers.start([partial(truediv, 1, 0), partial(time.sleep, 3600)]).wait(2, "Dividing", SILENT)
    assert not multiprocessing.active_children()


def test_the_three_networks_keep_a_wide_patchy_body_whole():
    body = {"kind": "embryos", "shape": (1, 112, 112), "fill": 1e-6, "flattening": 1.5, "thickness": 0.5, "inset": True}
    marks = {"texture": 0.7, "patchiness": 0.8, "hollowness": 0.7, "blur": 1.5}
    scene = simulate_scene(*scene_and_camera(body | marks), "hex7", "-8:7.75:0.25")
    result = reconstruct(scene.capture, scene.settings(LightFieldSettings(route="planes", binning=1)))
    assert result.objects.volumes.max() > 0.95 * result.objects.volumes.sum()
    assert mask_scores(result.mask, scene.truth)["dice"] > 0.5


def test_an_embryo_is_one_body_and_debris_adds_small_ones():
    embryo = Scene("embryos", (48, 160, 160), fill=1e-6, flattening=3, inset=True)
    assert ndimage.label(build_specimen(embryo).truth, np.ones((3, 3, 3)))[1] == 1
    labels, count = ndimage.label(build_specimen(Scene(fill=0, debris=5, irregularity=0, inset=True)).truth)
    radii = np.cbrt(np.bincount(labels.ravel())[1:] * 3 / (4 * np.pi))
    assert count == 5 and radii.min() > 1.8 and radii.max() < 6.2
