"""Decks, solved by CalculiX as they are."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from fiberstudio.core.frame import Frame
from fiberstudio.export.deck import PLACEHOLDER_MODULUS, STRAIN, write_deck
from fiberstudio.metrics.boundary import stretch_axis, with_boundaries
from fiberstudio.metrics.graph import fiber_graph
from fiberstudio.tracing.connect import connect
from fiberstudio.workflows.measure import measure
from tests.drawn import STACK, at_angle, lattice, line, network_of, ring, scattered, tracing_of

pytestmark = pytest.mark.skipif(not shutil.which("ccx"), reason="needs CalculiX: apt-get install calculix-ccx")


def solved(network, folder, **settings):
    """The force along the stretch, and the stretch. Their work must be the strain energy."""
    result = measure(tracing_of(network, **settings))
    write_deck(with_boundaries(fiber_graph(result.network), result), stretch_axis(result), 1.0, folder / "network.inp")
    run = subprocess.run(["ccx", "network"], cwd=folder, capture_output=True, text=True, check=True)
    assert "Job finished" in run.stdout and "ERROR" not in run.stdout
    moved = np.float64(re.findall(r"END_2, [12], [12], (.*)", (folder / "network.inp").read_text()))
    *force, energy = np.float64(re.sub(".*time.*", "", (folder / "network.dat").read_text()).split())
    work, stretch = np.dot(force[:2], moved) if len(moved) else 0.0, np.linalg.norm(moved)
    assert work / 2 == pytest.approx(energy, rel=1e-4, abs=1e-12)
    return work / (stretch or 1), stretch


def with_width(network, width):
    return replace(network, widths=np.full(len(network), width, np.float32))


@pytest.mark.parametrize("angle", [0, 30, 90])
def test_one_straight_fiber_has_the_stiffness_ea_over_l(angle, tmp_path):
    force, stretch = solved(with_width(network_of([at_angle(angle, 150)]), 3), tmp_path)
    assert stretch == pytest.approx(STRAIN * 150, 1e-5)
    assert force / stretch == pytest.approx(PLACEHOLDER_MODULUS * np.pi * 1.5**2 / 150, 1e-3)


def test_a_bent_fiber_bends_as_beam_theory_says(tmp_path):
    """A right-angled roof, clamped at one foot and pinned at the other. A hinge at the top would carry nothing."""
    roof = np.concatenate([line((150, 20), (70, 100)), line((70, 100), (150, 180))[1:]])
    force, stretch = solved(with_width(network_of([roof]), 2.03), tmp_path, axis_angle=0)
    along = (np.arange(1000) + 0.5) / 1000 * 160
    levers = np.stack([80 - abs(along - 80), along])
    bending = PLACEHOLDER_MODULUS * (np.pi * 1.015**2) ** 2 / 12
    compliance = levers @ levers.T / 1000 * 160 * np.sqrt(2) / bending
    assert force / stretch == pytest.approx(np.linalg.inv(compliance)[0, 0], 0.05)


def test_an_aligned_tissue_is_stiffer_along_its_axis(tmp_path):
    random = np.random.default_rng(0)
    fibers = [at_angle(random.normal(0, 20), 90, random.uniform(46, 154, 2)) for _ in range(70)]
    network = connect(with_width(network_of(fibers), 2))
    (along, _), (across, _) = (solved(network, tmp_path, axis_angle=angle) for angle in (0, 90))
    assert along > 5 * across > 0


def test_pieces_that_span_nothing_add_no_force(tmp_path):
    whole, bits = line((20, 10), (20, 190)), [line((50, 10), (50, 60)), line((80, 150), (90, 190)), ring(15, (150, 99))]
    force, stretch = solved(network_of([whole, *bits, line((100, 80), (110, 120))]), tmp_path, axis_angle=0)
    assert force / stretch == pytest.approx(PLACEHOLDER_MODULUS * np.pi / 180, 1e-3)


@pytest.mark.parametrize(
    "network",
    [
        lattice(STACK),
        network_of([ring()]),
        network_of([line((0, 50, 50), (9, 50, 50)), line((5, 50, 20), (5, 50, 90))], STACK),
        scattered(Frame((4, 200, 200)), 30),
    ],
    ids=["lattice", "ring", "upright", "slices"],
)
def test_any_network_is_solved(network, tmp_path):
    assert solved(connect(network), tmp_path)[0] > -1e-12
