"""The viewer of the light-field page, and the choice of what it shows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.core.volume import ArrayVolume, Volume
from fiberstudio.gui.form import Choice
from fiberstudio.gui.lightfield.grid import GridOverlay, GridTool
from fiberstudio.gui.lightfield.overlays import CHOSEN_COLOR, MASK_COLOR, OPACITY, ObjectTool, SectionMask
from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import column, label
from fiberstudio.lightfield.capture import Capture, light_field
from fiberstudio.lightfield.densify import DenseField
from fiberstudio.workflows.lightfield import looks

_HINTS = {
    "Views": "The slider goes through the views, row by row.",
    "Dense views": "The slider goes through the filled-in views, row by row.",
    "Epipolar, horizontal": "One row of pixels from each view in a row. The slope of a line is its disparity.",
    "Epipolar, vertical": "One column of pixels from each view in a column. The slope of a line is its disparity.",
    "Mask in 3D": "The slider turns the mask.",
}
_WITH_LAYERS = ("Focal stack", "Deconvolved")


class Display(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._dense: dict[object, DenseField] = {}
        self._volumes: dict[str, Volume] = {}
        self._capture: Capture | None = None
        self.viewer, self.look, self.layer, self.grid = SliceViewer(), Choice(), Choice(), GridOverlay()
        self._tool, self._depth = GridTool(session, self.grid), label(role="muted")
        self._object_tool, self.sections = ObjectTool(session), [SectionMask(self.viewer, axis) for axis in (1, 2)]
        self.look.setMinimumContentsLength(15)
        self.layer.setMinimumContentsLength(10)
        self.viewer.view3d_button.hide()
        self.viewer.add_overlay(self.grid)
        for widget in (label("Show", "muted"), self.look, self.layer, self._depth):
            self.viewer.layer_bar.addWidget(widget)
        self.setLayout(column(self.viewer))
        self.look.currentIndexChanged.connect(self._show_look)
        self.layer.currentIndexChanged.connect(self._show_layer)
        self.viewer.view_changed.connect(self._show_depth)
        self.viewer.failed.connect(session.state.complain)
        session.capture_changed.connect(self._capture_changed)
        session.result_changed.connect(self._result_changed)
        session.objects_changed.connect(self._objects_changed)
        session.selection_changed.connect(self._show_chosen)
        session.threshold_tried.connect(self._try_threshold)

    def show_look(self, name: str) -> None:
        self.look.offer([(title, title) for title in self._makers()], name)
        self._show_look()

    def go_to(self, centre: np.ndarray) -> None:
        if self.look.currentData() not in _WITH_LAYERS:
            self.show_look("Focal stack")
        self.viewer.go_to(*centre)

    def _makers(self) -> dict[str, Callable[[Progress], Volume]]:
        capture, result, settings = self._session.capture, self._session.result, self._session.settings
        lenslets, cache = self._session.lenslets, self._dense

        def dense(progress: Progress) -> DenseField:
            assert capture
            if settings.disparity not in cache:
                field = light_field(capture, settings, lenslets)
                cache[settings.disparity] = looks.dense_field(field, settings, progress=progress)
            return cache[settings.disparity]

        makers: dict[str, Callable[[Progress], Volume]] = {}
        if capture:
            makers["Capture"] = lambda _: ArrayVolume(capture.planes)
        if capture and not settings.focal_stack:
            makers |= {
                "Views": lambda _: ArrayVolume(light_field(capture, settings, lenslets).views),
                "Dense views": lambda progress: looks.dense_views(dense(progress)),
                "Epipolar, horizontal": lambda progress: looks.epipolar_images(dense(progress)),
                "Epipolar, vertical": lambda progress: looks.epipolar_images(dense(progress), vertical=True),
            }
        if result:
            makers["Focal stack"] = lambda _: ArrayVolume(result.focal_stack, result.spacing)
            if result.field:
                makers["Deconvolved"] = lambda progress: ArrayVolume(
                    result.deconvolved(progress=progress), result.spacing
                )
            makers["Mask in 3D"] = lambda _: looks.turntable(result)
        return makers

    def _layer_names(self) -> list[str]:
        networks = self._session.result.networks if self._session.result else ()
        return ["Mask", "Probability", *(f"Network {name.upper()}" for name in networks)]

    def _layer(self, name: str) -> np.ndarray | None:
        if not ((result := self._session.result) and name):
            return None
        return (
            result.mask
            if name == "Mask"
            else result.probability
            if name == "Probability"
            else result.networks[name[-1].lower()]
        )

    def _show_usual(self) -> None:
        self.show_look("Focal stack" if self._session.result else "Capture")

    def _capture_changed(self) -> None:
        """While the grid of one capture is adjusted, its frame stays as it is on screen."""
        is_same, self._capture = self._session.capture is self._capture, self._session.capture
        kept = {"Focal stack", "Deconvolved", "Mask in 3D", *["Capture"] * is_same}
        self._dense, self._volumes = {}, {name: self._volumes[name] for name in kept & self._volumes.keys()}
        if is_same and self._capture:
            self.show_look("Capture")
        else:
            self._show_usual()

    def _result_changed(self) -> None:
        self._volumes = {}
        self.layer.offer([*((name, name) for name in self._layer_names()), ("No overlay", "")], "Mask")
        self._show_usual()

    def _objects_changed(self) -> None:
        self._volumes.pop("Mask in 3D", None)
        if self.look.currentData() == "Mask in 3D":
            self._show_look()
        self._show_layer()

    def _show_look(self) -> None:
        name, volumes, jobs = self.look.currentData(), self._volumes, self._session.state.jobs

        def take(volume: Volume) -> None:
            volumes[name] = volume
            if volumes is self._volumes and name == self.look.currentData():
                self._present(name)

        jobs.cancel("light-field look")
        if name in volumes:
            self._present(name)
        elif name not in self._makers():
            self._present(None)
        elif name in ("Capture", "Focal stack"):
            take(self._makers()[name](Progress()))
        else:
            self._present(None)
            jobs.submit(
                name, self._makers()[name], take, on_cancelled=partial(self._gave_up, name), key="light-field look"
            )

    def _gave_up(self, name: str) -> None:
        if name == self.look.currentData() and name not in self._volumes and not self._session.state.jobs.busy:
            self._show_usual()

    def _present(self, name: str | None) -> None:
        lenslets = self._session.lenslets if name == "Capture" else None
        self.viewer.set_volume(self._volumes[name] if name else None)
        self.grid.show_grid(lenslets.calibration if lenslets else None)
        self.viewer.set_tool(self._tool if lenslets else self._object_tool if name in _WITH_LAYERS else None)
        if name in _HINTS:
            self.viewer.show_hint(_HINTS[name])
        self.layer.setVisible(name in _WITH_LAYERS)
        self._show_layer()

    def _show_layer(self) -> None:
        name = self.layer.currentData()
        shown = self._layer(name) if self.viewer.volume and self.look.currentData() in _WITH_LAYERS else None
        volume = None if shown is None else ArrayVolume(shown)
        self.viewer.set_layer("result", volume, MASK_COLOR, OPACITY, (0, 1 if name == "Mask" else 255))
        self._show_chosen()

    def _show_chosen(self) -> None:
        result, rows = self._session.result, self._session.selection
        result = result if self.viewer.volume and self.look.currentData() in _WITH_LAYERS else None
        chosen = looks.chosen_objects(result, rows) if result and len(rows) else None
        self.viewer.set_layer("chosen", chosen, CHOSEN_COLOR, 0.7)
        for section in self.sections:
            section.labels, section.chosen = result.labels if result and self.layer.currentData() else None, rows + 1
            section.refresh()

    def _try_threshold(self, threshold: float) -> None:
        """Only the overlay's levels change, so it follows the mouse. Objects are numbered when it is let go."""
        if result := self._session.result:
            if self.look.currentData() not in _WITH_LAYERS:
                self.show_look("Focal stack")
            level = int(threshold * 255)
            self.viewer.set_layer("result", ArrayVolume(result.probability), MASK_COLOR, OPACITY, (level, level + 1))

    def _show_depth(self) -> None:
        result, text = self._session.result, ""
        if result and result.disparities is not None and self.look.currentData() in _WITH_LAYERS:
            text = f"Disparity {result.disparities[min(self.viewer.z, len(result.mask) - 1)]:.4g} px"
        self._depth.setText(text)
