import numpy as np
import pytest
from scipy import special

from fiberstudio.simulate.lens import Lens, image_through


def spot(lens):
    point = np.zeros((25, 96, 96), np.float32)
    point[12, 48, 48] = 1
    return image_through(lens, point, 2.0, np.arange(25), 3)


def test_a_perfect_widefield_lens_gives_the_airy_pattern():
    radii = np.arange(1, 20) * 2 * np.pi * 0.51 / 6
    profile = spot(Lens("widefield", resolution=6))[12, 48, 48:68]
    np.testing.assert_allclose(profile[1:] / profile[0], (2 * special.j1(radii) / radii) ** 2, atol=0.02)


def test_only_a_widefield_lens_keeps_its_light_out_of_focus():
    kept = [spot(Lens(name))[[8, 12]].sum((1, 2)) for name in ("widefield", "spinning-disk", "confocal", "two-photon")]
    widefield, disk, confocal, two_photon = (away / focused for away, focused in kept)
    assert widefield == pytest.approx(1, abs=0.05)
    assert 0.3 > disk > confocal and two_photon < 0.1


def test_spherical_aberration_makes_the_two_sides_of_the_focus_differ():
    perfect, aberrated = (spot(Lens("widefield", spherical=waves))[[8, 16]] for waves in (0, 1.5))
    assert np.abs(perfect[0] - perfect[1]).sum() < 0.01 * perfect[0].sum()
    assert np.abs(aberrated[0] - aberrated[1]).sum() > 0.3 * aberrated[0].sum()
