import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fiberstudio.core.movie import Pieces
from fiberstudio.metrics.beats import find_beats
from fiberstudio.metrics.times import _curve
from fiberstudio.tracing.following import Follower
from tests.stained import myofibrils, squeezed, twitches


@given(st.floats(0.02, 0.15), st.integers(0, 1000))
def test_each_beat_has_its_peak_depth_and_times(shortening, seed):
    lengths = 2 * (1 - shortening * twitches(120, [20, 60, 100], rise=8, fall=12))
    beats = find_beats(lengths + np.random.default_rng(seed).normal(0, 3e-4, 120), 3e-4)
    assert [beat.peak for beat in beats] == pytest.approx([20, 60, 100], abs=1)
    for beat in beats:
        assert 1 - beat.shortest / beat.resting == pytest.approx(shortening, rel=0.05)
        assert beat.time_to_peak == pytest.approx(8 * np.arccos(-0.8) / np.pi, abs=0.8)
        assert beat.time_to_half_relaxation == pytest.approx(6, abs=0.8)


def test_a_beat_that_the_movie_cuts_short_has_no_times_there():
    first, last = find_beats(1 - 0.1 * twitches(45, [3, 39], rise=8, fall=12), 0)
    assert (first.resting, first.shortest) == (last.resting, last.shortest) == pytest.approx((1, 0.9))
    assert np.isnan([first.time_to_peak, last.time_to_half_relaxation]).all()


@pytest.mark.parametrize(
    "lengths",
    [
        np.random.default_rng(0).normal(1, 0.002, 5000),
        np.linspace(1, 1.2, 50),
        np.where(np.arange(50) == 20, 0.9, 1),
        np.full(50, np.nan),
    ],
    ids=["noise", "growth", "a spoiled frame", "lost"],
)
def test_what_is_no_beat(lengths):
    assert not find_beats(lengths, 0.002)


@pytest.mark.parametrize("shortening", [0, 0.02, 0.15])
def test_squares_are_followed_through_fast_moves_noise_and_bleaching(shortening):
    still, random = myofibrils((200, 400), period=8), np.random.default_rng(0)
    centers = np.stack(np.meshgrid(np.arange(52.0, 150, 20), np.arange(40.0, 360, 20)), -1).reshape(-1, 2)

    def picture(time, share):
        return random.poisson(5 + 100 * 0.8**time * squeezed(still, share * shortening, drift=(time, 3 * time)))

    follower = Follower(picture(0, 0).astype(np.float32), centers)
    for time, share in enumerate([0.3, 1, 0.5], 1):
        along = follower.deformations(picture(time, share).astype(np.float32))[:, 1, 1]
        assert np.median(along) == pytest.approx(1 - share * shortening, abs=0.001)
        assert along == pytest.approx(1 - share * shortening, abs=0.02)


def test_noise_does_not_draw_the_median_towards_pieces_that_shorten_less():
    amounts = np.where(np.arange(900) % 5 < 2, 0.0, 0.02)
    strains = -twitches(100, [20, 50, 80], rise=8, fall=12)[:, None] * amounts
    strains += np.random.default_rng(0).normal(0, 0.003, strains.shape)
    pieces = Pieces(lengths=np.ones(900), strains=strains.astype(np.float16))
    lengths, _ = _curve(pieces, np.arange(900), np.ones(100, bool))
    assert 1 - lengths[[20, 50, 80]] == pytest.approx(0.02, rel=0.07)
