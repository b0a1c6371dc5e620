"""A project's light-field captures: their settings, grids, stored results and corrections."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fiberstudio.core.errors import FiberStudioError, InputError
from fiberstudio.core.model_file import MODEL_SUFFIX, read_card
from fiberstudio.core.result import Identity
from fiberstudio.lightfield.archive import load_prediction, read_arrays, save_prediction, write_arrays
from fiberstudio.lightfield.calibration import Calibration
from fiberstudio.lightfield.capture import Lenslets
from fiberstudio.lightfield.evidence import CHANNELS
from fiberstudio.lightfield.optics import Optics, Scale
from fiberstudio.lightfield.record import LightFieldRun, ObjectEdit
from fiberstudio.lightfield.result import Prediction
from fiberstudio.lightfield.settings import OF_ONE_CAPTURE, LightFieldSettings
from fiberstudio.project.document import CaptureEntry, StoredGrid, StoredPrediction
from fiberstudio.project.models import find_model
from fiberstudio.project.store import Project
from fiberstudio.results.captures import why_capture_out_of_date

IN_CHANNELS = {"volume": len(CHANNELS), "f": 1, "h": 1, "v": 1, "merge": 4}
_OPTICS = set(Optics.model_fields)


def network_name(model: str, network: str) -> str:
    """A model named NAME is the volume network; NAME-f, NAME-h, NAME-v and NAME-merge are the others."""
    return model if network == "volume" else f"{model.removesuffix(MODEL_SUFFIX)}-{network}"


def find_network(model: str, network: str) -> Path:
    path = find_model(network_name(model, network))
    card = read_card(path)
    if card.purpose != "lightfield" or card.in_channels != IN_CHANNELS[network]:
        raise InputError(f"{path}: this is not a light-field {network} network. The one that ships is 'lightfield'.")
    return path


def network_hashes(settings: LightFieldSettings) -> dict[str, str]:
    """Of the networks that these settings use. One that is absent is an error."""
    settings = settings.with_route()
    names = ["volume"] if settings.route == "volume" else ["f", "h", "v", *["merge"] * (settings.merge == "learned")]
    return {name: read_card(find_network(settings.model, name)).sha256 for name in names}


def wanted_run(
    settings: LightFieldSettings, calibration: Calibration | None, white: Identity | None, capture: Identity
) -> LightFieldRun:
    """What a result would be made from now."""
    hashes = {}
    with suppress(FiberStudioError, OSError):
        hashes = network_hashes(settings)
    return LightFieldRun(
        settings=settings,
        calibration=calibration,
        is_grid_given=calibration is not None,
        white_frame=white,
        input=capture,
        model_hashes=hashes,
    )


def settings_of(project: Project, entry: CaptureEntry | None) -> LightFieldSettings:
    return LightFieldSettings().changed(**project.document.capture_settings | (entry.settings if entry else {}))


def change_settings(project: Project, entry: CaptureEntry | None, **changes: object) -> None:
    """With a capture, the settings that describe one capture change for it alone.

    A scale does not reach captures whose calibration gives them another: they come from another microscope.
    """
    checked = settings_of(project, entry).changed(**changes).model_dump(mode="json", include=set(changes))
    own = {name: checked.pop(name) for name in changes if entry and (name in OF_ONE_CAPTURE or name in entry.settings)}
    if entry and checked.keys() & _OPTICS:
        alike = Scale(), _calibrated_scale(entry)
        _keep_scale(project, [other for other in project.captures if _calibrated_scale(other) not in alike])
    project.set_capture_defaults(capture_settings=project.document.capture_settings | checked)
    if entry and own:
        project.change_capture(entry.id, settings=entry.settings | own)


def _calibrated_scale(entry: CaptureEntry) -> Scale:
    calibration = calibration_of(entry.grid)
    return calibration.optics.scales() if calibration else Scale()


def _keep_scale(project: Project, entries: Iterable[CaptureEntry]) -> None:
    """Makes their scale their own, so that the shared one can change."""
    for entry in entries:
        project.change_capture(
            entry.id, settings=entry.settings | settings_of(project, entry).model_dump(include=_OPTICS)
        )


def _without_optics(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _OPTICS}


def use_calibration(project: Project, lenslets: Lenslets) -> None:
    """For every frame that it fits. There its scale replaces a typed one, which the other captures keep."""
    has_scale = any(lenslets.calibration.optics.scales())
    store_lenslets(project, lenslets, keep_scales=not has_scale)
    if not has_scale:
        return
    fitting = _fitting(project, lenslets)
    if settings_of(project, None).model_dump(include=_OPTICS, exclude_defaults=True):
        _keep_scale(project, [entry for entry in project.captures if entry not in fitting])
    project.set_capture_defaults(capture_settings=_without_optics(project.document.capture_settings))
    for entry in fitting:
        project.change_capture(entry.id, settings=_without_optics(entry.settings))


def stale_reasons(project: Project, entry: CaptureEntry) -> list[str]:
    """The titles of all that changed since the capture was segmented."""
    if not entry.result:
        return []
    grid, white = calibration_of(entry.grid), entry.grid.white_source if entry.grid else None
    wanted = wanted_run(settings_of(project, entry), grid, white, entry.identity)
    return why_capture_out_of_date(LightFieldRun.model_validate(entry.result.run), wanted, "tracing")


def calibration_of(grid: StoredGrid | None) -> Calibration | None:
    return Calibration.model_validate(grid.calibration) if grid else None


def store_lenslets(
    project: Project, lenslets: Lenslets, *, only_for: str | None = None, keep_scales: bool = True
) -> None:
    """For one capture, or else for every frame that they fit, now and later."""

    def use(token: str | None) -> None:
        calibration = lenslets.calibration.model_dump(mode="json")
        grid = StoredGrid(calibration=calibration, white=token, white_source=lenslets.white_source)
        if only_for:
            project.change_capture(only_for, grid=grid)
        else:
            use_grid(project, grid, keep_scales=keep_scales)

    if lenslets.white is None:
        use(None)
    else:
        project.store_file(lambda path: write_arrays(path, {"white": lenslets.white}), use)


def use_grid(project: Project, grid: StoredGrid, *, keep_scales: bool = True) -> None:
    """A new white frame or a moved grid says nothing of the scale, so that of the grid which it replaces stays."""
    new = Calibration.model_validate(grid.calibration)

    def replacing(former: StoredGrid | None) -> StoredGrid:
        old = calibration_of(former)
        if not (keep_scales and old and any(old.optics.scales())):
            return grid
        if old.frame_shape and new.frame_shape and old.frame_shape != new.frame_shape:
            return grid  # Another camera.
        return grid.model_copy(update={"calibration": new.changed(optics=old.optics).model_dump(mode="json")})

    project.set_capture_defaults(capture_grid=replacing(project.document.capture_grid))
    for entry in _fitting(project, Lenslets(new)):
        project.change_capture(entry.id, grid=replacing(entry.grid))


def _fitting(project: Project, lenslets: Lenslets) -> list[CaptureEntry]:
    return [entry for entry in project.captures if entry.frame_shape and lenslets.fits(entry.frame_shape)]


def load_grid(project: Project, grid: StoredGrid | None) -> Lenslets | None:
    if not grid:
        return None
    lenslets = Lenslets(Calibration.model_validate(grid.calibration))
    if not grid.white:
        return lenslets
    with read_arrays(project.file_of(grid.white)) as stored:
        return Lenslets(lenslets.calibration, stored["white"], grid.white_source)


def store_prediction(project: Project, entry_id: str, prediction: Prediction) -> None:
    """It replaces the stored one. The corrections stay, and find their objects by place."""
    run = prediction.run.model_dump(mode="json")
    project.store_file(
        lambda path: save_prediction(prediction, path),
        lambda token: project.change_capture(entry_id, result=StoredPrediction(token=token, run=run)),
    )


def stored_prediction(project: Project, entry: CaptureEntry) -> Prediction:
    """It does not need the capture's file."""
    if not entry.result:
        raise InputError(f"{entry.name} has not been segmented. Segment it first.")
    run = LightFieldRun.model_validate(entry.result.run)
    moved = run.input and run.input.model_copy(update={"path": str(project.path_of(entry.id))})
    return load_prediction(project.file_of(entry.result.token), entry.name, run.model_copy(update={"input": moved}))


def edits_of(entry: CaptureEntry) -> tuple[ObjectEdit, ...]:
    return tuple(map(ObjectEdit.model_validate, entry.edits))


def set_edits(project: Project, entry_id: str, edits: Iterable[ObjectEdit]) -> None:
    project.change_capture(entry_id, edits=tuple(edit.model_dump() for edit in edits))
