from dataclasses import replace
from itertools import islice

import numpy as np

from fiberstudio.nn.breaking import broken
from fiberstudio.nn.patches import Sheet, random_batches, tiled_batches


def stripes(height=70, width=150):
    ridges = np.exp(-0.5 * ((np.arange(height) % 14 - 7) / 1.2) ** 2)[None, :, None] * np.ones(width)
    ridges = ridges.astype(np.float16)
    return Sheet(ridges, np.zeros((1, 3), int), ridges, np.ones(ridges.shape, bool), depth_channels=3)


def take(sheet, first_step, count, **options):
    options = {"distort": True, "vary_light": False, **options}
    return list(islice(random_batches([sheet], 64, 4, 7, first_step, **options), count))


def test_image_and_target_are_distorted_together_in_every_direction():
    along_rows = []
    for inputs, target, weight in take(stripes(), 0, 10):
        assert inputs.shape == (4, 3, 64, 64) and weight.mean() > 0.5
        np.testing.assert_allclose(inputs[:, 1:2].clip(0, 1), target, atol=1e-5)
        along_rows += [np.abs(np.diff(one[0], axis=0)).sum() > np.abs(np.diff(one[0], axis=1)).sum() for one in target]
    assert 0.25 < np.mean(along_rows) < 0.75


def test_a_batch_depends_on_its_step_alone():
    straight, resumed = take(stripes(), 0, 3, vary_light=True), take(stripes(), 2, 1, vary_light=True)
    assert np.array_equal(straight[2][0], resumed[0][0])
    assert not np.array_equal(straight[1][0], resumed[0][0])


def test_relighting_keeps_the_background_and_the_plane_that_tells_the_z_step():
    sheet = stripes()
    images = np.stack([0.375 + sheet.images[0], np.full_like(sheet.images[0], 1.5)])
    sheet = replace(sheet, images=images, slices=np.array([[0, 1]]), depth_channels=1, background=0.375)
    ((inputs, target, _),) = take(sheet, 0, 1, distort=False, vary_light=True)
    empty, crests = (np.average(inputs[:, :1], (1, 2, 3), each) for each in (target < 0.01, target > 0.99))
    assert np.abs(empty - 0.375).max() < 0.01 < np.ptp(crests) and (inputs[:, 1] == 1.5).all()


def test_overlaid_patches_are_labelled_with_the_fibers_of_both():
    (plain,), (overlaid,) = (take(stripes(), 0, 1, overlay=overlay) for overlay in (False, True))
    np.testing.assert_allclose(overlaid[0][:, :1].clip(0, 1), overlaid[1], atol=1e-5)
    assert overlaid[1].mean() > 1.1 * plain[1].mean() and (overlaid[2] <= plain[2]).all()


def test_what_lies_beyond_a_small_sheet_is_unknown():
    (_, _, weight), *_ = take(stripes(1, 20), 0, 1, distort=False)
    assert weight.sum(axis=(1, 2, 3)).tolist() == [20] * 4


def test_validation_tiles_count_each_pixel_once():
    assert sum(weight.sum() for _, _, weight in tiled_batches([stripes()], 64, 4, most=100)) == 70 * 150


def test_broken_truth_has_gaps_that_the_target_lacks():
    (batch,) = take(stripes(), 0, 1, distort=False)
    inputs, target, _ = broken(batch, np.random.default_rng(0), truth_share=1)
    crest = target[:, 0] > 0.9
    assert 0.01 < (inputs[:, 0][crest] < 0.5).mean() < 0.3
    assert np.array_equal(inputs[:, 1:], batch[0][:, 1:]) and np.array_equal(target, batch[1])
