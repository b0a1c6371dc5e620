"""Segmenting a simulated light field."""

from pathlib import Path

import numpy as np

from fiberstudio.lightfield.capture import Capture
from fiberstudio.lightfield.settings import LightFieldSettings, parse_disparities
from fiberstudio.lightfield.views import grid_positions
from fiberstudio.metrics.agreement import pixel_scores
from fiberstudio.selftest import expect
from fiberstudio.simulate.lightfield import Camera, expose, render_views
from fiberstudio.simulate.lightfield_scenes import Scene, build_specimen
from fiberstudio.workflows.lightfield.reconstruct import reconstruct

_GRID, _DISPARITY = "5x5", "-4:4:0.25"


def segment_light_field(_: Path) -> str:
    positions, disparities, camera = grid_positions(_GRID), parse_disparities(_DISPARITY), Camera()
    specimen = build_specimen(Scene(shape=(len(disparities), 64, 64), fill=0.01, inset=True))
    views = expose(render_views(specimen, positions, disparities, camera), positions, camera)
    capture, dice = Capture("cells", views.astype(np.float32)), {}
    for route in ("volume", "planes", "paper"):
        settings = LightFieldSettings(grid=_GRID, disparity=_DISPARITY, route=route)
        dice[route] = pixel_scores(reconstruct(capture, settings).mask, specimen.truth).dice
    seen = "Dice " + ", ".join(f"{score:.2f} ({route})" for route, score in dice.items())
    expect(dice["volume"] > 0.6, seen)
    return seen
