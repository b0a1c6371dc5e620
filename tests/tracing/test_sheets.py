import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.core import field
from fiberstudio.core.tiles import box_between, box_shape
from fiberstudio.tracing import sheets, stripes
from fiberstudio.tracing.lines import COLUMNS, STEP, Lines, X, Y, Z, line_lengths
from fiberstudio.tracing.muscle_field import DIRECTION, MuscleField
from fiberstudio.tracing.refinement import refined
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.sheets import with_sheets

SIDE = 144
NO_LINES = Lines(np.empty((0, COLUMNS), np.float32), np.zeros(1, np.int64))


def put(muscle, start, cells, plane=None):
    shape = np.multiply(cells.shape[1:], field.FIELD_CELL)
    plane = np.zeros(shape, np.uint8) if plane is None else plane
    muscle.put(start, cells, lambda _: plane, box_between(start, np.add(start, (1, *shape))))


def ring(centre, side=SIDE):
    """Its lines, and its directions."""
    y, x = np.mgrid[2:side:4, 2:side:4] - np.reshape(centre, (2, 1, 1))
    directions = np.exp(2j * (np.arctan2(y, x) + np.pi / 2))
    cells = np.zeros((field.FIELD_CHANNELS, *y.shape), np.float32)
    cells[field.SHARES], cells[field.COS], cells[field.SIN] = 1, directions.real, directions.imag
    muscle = MuscleField.over((slice(0, 1), slice(0, side), slice(0, side)), None)
    put(muscle, (0, 0, 0), cells)
    return with_sheets(NO_LINES, muscle, TraceSettings(planar=True)), directions


@pytest.mark.parametrize("seed", range(12))
def test_lines_cover_every_part_of_an_even_sheet_alike(seed):
    (rows, _), _ = ring(np.random.default_rng(seed).uniform(-200, 600, 2), 384)
    counts = np.histogram2d(rows[:, Y], rows[:, X], np.arange(24, 361, 48))[0]
    np.testing.assert_allclose(counts * STEP * field.MODEL_PERIOD / 48**2, 1, atol=0.3)


@pytest.mark.parametrize("angle", [0, 7, 30, 45, 80])
def test_the_lines_in_a_wide_sheet_stand_for_its_area(angle):
    cells, side = np.zeros((field.FIELD_CHANNELS, 250, 250), np.float32), 1000
    cells[field.SHARES], cells[field.COS], cells[field.SIN] = (
        1,
        np.cos(np.radians(2 * angle)),
        np.sin(np.radians(2 * angle)),
    )
    muscle = MuscleField.over((slice(0, 1), slice(0, side), slice(0, side)), None)
    put(muscle, (0, 0, 0), cells)
    length = line_lengths(*with_sheets(NO_LINES, muscle, TraceSettings(planar=True))).sum()
    assert length * field.MODEL_PERIOD == pytest.approx(side**2, rel=0.01)


def error_of_direction_in_a_small_ring(seed):
    (rows, offsets), directions = ring(np.random.default_rng(seed).uniform(20, SIDE - 20, 2))
    steps = np.delete(np.diff(rows[:, X] + 1j * rows[:, Y]), offsets[1:-1] - 1)
    return abs((steps**2 / np.abs(steps)).sum() / np.abs(steps).sum() - directions.mean())


def test_balancing_halves_the_chance_in_the_mean_direction_of_a_small_curved_sheet(monkeypatch):
    errors = [error_of_direction_in_a_small_ring(seed) for seed in range(12)]
    monkeypatch.setattr(sheets, "balanced", lambda lines, *_: lines)
    assert np.mean(errors) < np.mean([error_of_direction_in_a_small_ring(seed) for seed in range(12)]) / 2


@pytest.mark.parametrize(
    ("slices", "z_step"),
    [(3, 3.0), (4, 3.0), (5, 3.0), (7, 3.0), (12, 3.0), (3, 3.6), (5, 4.2), (2, 6.0), (3, 7.0), (7, 8.5)],
)
def test_the_lines_in_a_layer_stand_for_its_volume_however_thick_it_is(slices, z_step):
    cells = np.zeros((field.FIELD_CHANNELS, SIDE // 4, SIDE // 4), np.float32)
    cells[field.SHARES], cells[field.COS], cells[field.SIN] = 1, 0.6, 0.8
    muscle = MuscleField.over((slice(0, 16), slice(0, SIDE), slice(0, SIDE)), z_step)
    for z in range(2, 2 + slices):
        put(muscle, (z, 0, 0), cells)
    length = line_lengths(*with_sheets(NO_LINES, muscle, TraceSettings(planar=False))).sum()
    assert length * field.MODEL_PERIOD**2 == pytest.approx(SIDE**2 * z_step * slices, rel=0.05)


def test_a_speck_of_muscle_is_read_alone_and_has_the_sarcomeres_that_the_whole_block_gives(monkeypatch):
    block, boxes = (slice(0, 16), slice(0, 400), slice(0, 400)), []
    image = np.random.default_rng(0).normal(np.cos(2 * np.pi * np.arange(400) / 8.5), 0.1, box_shape(block))
    cells = np.zeros((field.FIELD_CHANNELS, 8, 20), np.float32)
    cells[field.SHARES], cells[field.COS] = 1, 1
    muscle = MuscleField.over(block, 3.0)
    for z in (7, 8):
        put(muscle, (z, 192, 160), cells)
    rows = np.zeros((2, 40, COLUMNS), np.float32)
    rows[..., Z], rows[..., Y], rows[..., X] = 22.0, [[40.0], [205.3]], 140 + 3 * np.arange(40)
    lines = Lines(rows.reshape(-1, COLUMNS), np.array([0, 40, 80]))

    def read(box):
        boxes.append(box)
        return image[box].astype(np.float32)

    alone = stripes.measure_stripes(lines, stripes.bounds_of(lines), muscle, read, block, block, 3.0)
    monkeypatch.setattr(stripes, "_VOXELS_PER_READ", image.size)
    whole = stripes.measure_stripes(lines, stripes.bounds_of(lines), muscle, read, block, block, 3.0)
    assert [image[box].size < image.size / 50 for box in boxes] == [True, False]
    assert alone[:, stripes.LENGTH].tolist() == pytest.approx([8.5] * 9, abs=0.2)
    np.testing.assert_array_equal(alone, whole)


def corrected_angle(angle, guess, offsets, z_step):
    """Of myofibrils 8 px wide, whose stripes have these offsets in periods, where the model says `guess`."""
    y, x = np.indices((SIDE, SIDE))
    place = (x + 1j * y) * np.exp(-1j * np.radians(angle))
    waves = np.cos(2 * np.pi * (place.real / field.MODEL_PERIOD + offsets[(place.imag // 8).astype(int)]))
    plane = np.random.default_rng(0).normal(60 + 40 * ndimage.gaussian_filter(waves, 0.8), 3).astype(np.uint8)
    cells = np.zeros((field.FIELD_CHANNELS, SIDE // 4, SIDE // 4), np.float32)
    cells[field.SHARES], cells[field.COS], cells[field.SIN] = (
        1,
        np.cos(np.radians(2 * guess)),
        np.sin(np.radians(2 * guess)),
    )
    muscle = MuscleField.over((slice(0, 1), slice(0, SIDE), slice(0, SIDE)), z_step)
    put(muscle, (0, 0, 0), cells, plane)
    return refined(muscle).cells[0, 6:-6, 6:-6, DIRECTION].mean() * 180 / 256


@pytest.mark.parametrize("z_step", [None, 3.0])
@pytest.mark.parametrize(("angle", "error"), [(20, 5), (45, -5), (90, 4), (160, -4)])
def test_a_sheet_runs_along_its_myofibrils_however_its_stripes_slant(angle, error, z_step):
    # Each is further on than the last, which slants the stripes by 12 degrees on average.
    offsets = np.random.default_rng(angle).normal(0.2, 0.25, 80).cumsum()
    assert corrected_angle(angle, angle + error, offsets, z_step) == pytest.approx(angle, abs=1)


@pytest.mark.parametrize("z_step", [None, 3.0])
def test_an_even_grating_runs_square_to_its_stripes(z_step):
    assert corrected_angle(30, 35, np.zeros(80), z_step) == pytest.approx(30, abs=1)
