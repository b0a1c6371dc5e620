import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from fiberstudio.lightfield.labels import number_objects
from fiberstudio.lightfield.objects import measure_objects, object_columns
from fiberstudio.lightfield.optics import Scale
from fiberstudio.lightfield.record import ObjectEdit

PLANES = np.arange(24) / 2 - 3


def balls(*each):
    z, y, x = np.ogrid[:24, :40, :60]
    return np.any([(z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2 <= r**2 for a, b, c, r in each], axis=0)


def numbered(mask, split=True, edits=()):
    return number_objects(mask, PLANES, min_voxels=4, split=split, edits=edits)


def test_objects_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    mask, stack = ndimage.gaussian_filter(rng.normal(size=(24, 30, 40)), 1.2) > 0.2, rng.random((24, 30, 40))
    labels = numbered(mask, split=False)[0]
    objects = measure_objects(labels, PLANES, 0.5, np.ones((30, 40), bool))
    regions = [region for region in measure.regionprops(measure.label(mask), stack) if region.area >= 4]
    columns = object_columns(objects, labels, stack, PLANES, Scale(0.5, 4), has_disparity=True)
    centroids = np.array([region.centroid for region in regions])
    np.testing.assert_allclose(columns["volume_um3"], [region.area * 0.5 for region in regions])
    np.testing.assert_allclose(np.column_stack([columns[f"{axis}_px"] for axis in "zyx"]), centroids, atol=1e-3)
    np.testing.assert_allclose(columns["z_um"], 4 * (centroids[:, 0] / 2 - 3), atol=1e-3)
    np.testing.assert_allclose(columns["extent_z_um"], [2 * region.image.shape[0] for region in regions])
    for name in "mean", "max":
        expected = [region[f"intensity_{name}"] for region in regions]
        np.testing.assert_allclose(columns[f"{name}_intensity"], expected, atol=1e-4)
    at_border = [0 in region.bbox[:3] or (np.array(region.bbox[3:]) == mask.shape).any() for region in regions]
    assert columns["touches_border"].tolist() == at_border
    assert np.count_nonzero(labels) == columns["volume_voxels"].sum() < mask.sum()
    assert not [
        name for name in object_columns(objects, labels, stack, PLANES, Scale(), has_disparity=False) if "_um" in name
    ]


@pytest.mark.parametrize(
    "cells",
    [
        [(12, 20, 20, 6), (12, 20, 31, 6)],
        [(12, 20, 20, 7), (13, 24, 31, 7)],
        [(12, 20, 20, 8), (12, 20, 31, 4)],
        [(8, 14, 20, 5), (8, 14, 29, 5), (14, 20, 24, 5)],
    ],
)
def test_touching_cells_are_split(cells):
    assert numbered(balls(*cells), split=False)[0].max() == 1
    labels = numbered(balls(*cells))[0]
    assert labels.max() == len(cells)
    for cell in cells:
        assert np.sum(labels == labels[cell[:3]]) == pytest.approx(balls(cell).sum(), rel=0.12)


def test_flat_cells_are_split_like_round_ones():
    flat = balls((12, 20, 20, 9), (12, 20, 33, 9))[::3]
    assert np.bincount(numbered(flat)[0].ravel())[1:] == pytest.approx([flat.sum() / 2] * 2, rel=0.1)


@pytest.mark.parametrize("neck", [4, 2.5])
def test_a_bent_fiber_stays_whole_even_with_a_neck(neck):
    fiber = [(12, 20 + 9 * np.sin(x / 9), x, neck if 25 < x < 35 else 4) for x in range(5, 55)]
    assert numbered(balls(*fiber))[0].max() == 1


def test_corrections_find_their_objects_by_place_in_another_mask():
    places = {"delete": (3, 10, 10), "split": (3, 28, 30)}
    edits = [ObjectEdit(action=action, disparity=d, y=y, x=x) for action, (d, y, x) in places.items()]
    edits.append(ObjectEdit(action="delete", disparity=-40, y=5, x=50))
    for radius in 3, 5:
        rod = balls(*((12, 28, x, radius) for x in range(15, 46)))
        labels, lapsed = numbered(rod | balls((12, 10, 10, radius)), edits=edits)
        assert lapsed == 1
        assert np.array_equal(labels > 0, rod)
        assert np.bincount(labels.ravel())[1:] == pytest.approx([rod.sum() / 2] * 2, rel=0.05)
