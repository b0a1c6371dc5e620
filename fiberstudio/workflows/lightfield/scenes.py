"""Scenes with a known truth, as folders: views.tif, truth.tif and scene.json."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from fiberstudio.core.errors import InputError, SettingError, describe
from fiberstudio.core.volume import UNKNOWN_SPACING
from fiberstudio.lightfield.capture import Capture
from fiberstudio.lightfield.settings import LightFieldSettings, parse_disparities
from fiberstudio.lightfield.views import grid_positions
from fiberstudio.results.ownership import report_folder
from fiberstudio.simulate.lightfield import Camera, frame_and_white
from fiberstudio.simulate.lightfield_scenes import Scene, build_specimen
from fiberstudio.simulate.lightfield_variety import photograph
from fiberstudio.workflows.lightfield.captures import read_capture
from fiberstudio.workflows.lightfield.results import read_truth, write_stack

_MOST_VOXELS = 120_000_000


class SceneFile(BaseModel):
    """The content of scene.json."""

    format_version: Literal[1] = 1
    grid: str
    disparity: str
    simulation: dict[str, Any] = {}


@dataclass(frozen=True)
class KnownScene:
    capture: Capture
    truth: np.ndarray
    description: SceneFile

    def settings(self, base: LightFieldSettings) -> LightFieldSettings:
        return base.changed(grid=self.description.grid, disparity=self.description.disparity, shade="bright")


def scene_and_camera(given: Mapping[str, Any]) -> tuple[Scene, Camera]:
    """From the names and values of any of their settings."""
    of_camera = {field.name for field in fields(Camera)}
    if unknown := given.keys() - of_camera - {field.name for field in fields(Scene)}:
        raise SettingError(f"The simulator has no setting {min(unknown)!r}. A scene.json lists them all.")
    try:
        return TypeAdapter(Scene).validate_python(given), TypeAdapter(Camera).validate_python(given)
    except ValidationError as error:
        raise SettingError(describe(error)) from None


def simulate_scene(scene: Scene, camera: Camera, grid: str, disparity: str) -> KnownScene:
    """The scene gets a plane for each disparity."""
    disparities = parse_disparities(disparity)
    scene = replace(scene, shape=(len(disparities), *scene.shape[1:]))
    if min(scene.shape) < 8 or np.prod(scene.shape, dtype=float) > _MOST_VOXELS:
        raise SettingError(f"A scene needs 8 voxels a side, and at most {_MOST_VOXELS:,} in all.")
    taken = photograph(build_specimen(scene), grid_positions(grid), disparities, camera, scene.seed)
    description = SceneFile(grid=grid, disparity=disparity, simulation=asdict(scene) | asdict(camera))
    return KnownScene(Capture(f"{scene.kind}-{scene.seed}", taken.views.astype(np.float32)), taken.truth, description)


def save_scene(scene: KnownScene, folder: Path) -> None:
    """Also frame.tif and white.tif: the same views as a camera records them."""
    views = scene.capture.planes
    dark = scene.description.simulation.get("offset", 0)
    frame, white = frame_and_white(views, grid_positions(scene.description.grid), dark)
    with report_folder(folder, "scene") as new:
        for name, volume in {"views": views, "frame": frame[None], "white": white[None]}.items():
            write_stack(new / f"{name}.tif", volume.round().clip(0, 65535).astype(np.uint16), UNKNOWN_SPACING)
        write_stack(new / "truth.tif", scene.truth, UNKNOWN_SPACING)
        (new / "scene.json").write_text(scene.description.model_dump_json(indent=2), "utf-8")


def scene_folders(data: Path) -> list[Path]:
    folders = [path.parent for pattern in ("scene.json", "*/scene.json") for path in sorted(data.glob(pattern))]
    if not folders:
        raise InputError(f"{data}: no scenes here. Each is a folder with views.tif, truth.tif and scene.json.")
    return folders


def load_scene(folder: Path) -> KnownScene:
    try:
        description = SceneFile.model_validate_json((folder / "scene.json").read_text("utf-8-sig", "replace"))
        settings = LightFieldSettings(grid=description.grid, disparity=description.disparity)
    except ValidationError as error:
        raise InputError(f"{folder / 'scene.json'}: {describe(error)}. It must name a grid and a disparity.") from None
    capture = replace(read_capture(folder / "views.tif", settings), name=folder.resolve().name)
    shape = (len(parse_disparities(description.disparity)), *capture.planes.shape[1:])
    return KnownScene(capture, read_truth(folder / "truth.tif", shape), description)
