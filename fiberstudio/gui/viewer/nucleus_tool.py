"""Deleting and adding nuclei with a click."""

import numpy as np
from PySide6.QtCore import Qt

from fiberstudio.core.nuclei import NucleusEdit
from fiberstudio.core.tiles import box_between
from fiberstudio.gui.viewer.fiber_tools import StateTool
from fiberstudio.gui.viewer.nucleus_marks import rows_in_view
from fiberstudio.gui.viewer.tools import Point


class NucleusTool(StateTool):
    hint = "Click a nucleus to delete it, or elsewhere to add one. Shift adds one inside another, which it splits."

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        result, voxel = self.state.analysis, np.round(point).astype(int)
        if not result or result.nuclei is None:
            return
        frame, (slices, *place) = result.network.frame, box_between(voxel, voxel + 1)
        if ((voxel < 0) | (voxel >= frame.shape)).any():
            return
        slices = slice(0, frame.shape[0]) if self.viewer.projected else slices
        rows, _ = rows_in_view(result.nuclei, frame, (slices, place[0], place[1]))
        if len(rows) and not modifiers & Qt.KeyboardModifier.ShiftModifier:
            self.state.correct_nuclei(NucleusEdit("delete", tuple(result.nuclei.centers[rows[-1]].tolist())))
        elif self.viewer.projected:
            self.state.say("A projection does not tell how deep a nucleus lies. Press M, and add it in its slice.")
        else:
            self.state.correct_nuclei(NucleusEdit("add", point))
