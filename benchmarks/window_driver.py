"""Works the window as a user does, for the benchmark and the manual's picture."""

import time

import psutil
from PySide6.QtCore import QEventLoop, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from fiberstudio.gui.jobs import JobQueue

LEFT = Qt.MouseButton.LeftButton


def drop(window, paths):
    """Sent to the native window, so that Qt looks for the widget that takes it, as it does for a user."""
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(path) for path in paths])
    rest = Qt.DropAction.CopyAction, content, LEFT, Qt.KeyboardModifier.NoModifier
    middle = window.rect().center()
    QApplication.sendEvent(window.windowHandle(), QDragEnterEvent(middle, *rest))
    QApplication.sendEvent(window.windowHandle(), QDropEvent(QPointF(middle), *rest))


def darken(window):
    """Turns the contrast down until only what is drawn over the image shows."""
    image = window.viewer.image
    image.set_tones([tone._replace(levels=(1e6, 2e6)) for tone in image.tones])


def is_idle(window):
    """No queue has work, and no timer is about to make some."""
    timers = [timer for timer in window.findChildren(QTimer) if timer.isSingleShot() and timer.interval() < 500]
    return not any(queue.busy for queue in window.findChildren(JobQueue)) and not any(map(QTimer.isActive, timers))


class Driver:
    def __init__(self, window, report=None):
        self.window, self.state, self.report = window, window.state, report
        self.peak_memory, self.stalls, self.errors = 0, [], []
        self.state.said.connect(lambda message: message.kind == "error" and self.errors.append(message.text))

    def wait(self, condition):
        """Runs the event loop until then, noting how long each turn of it took."""
        loop, timer, process = QEventLoop(), QTimer(interval=4), psutil.Process()
        timer.timeout.connect(loop.quit)
        timer.start()
        while not condition():
            if self.errors:
                raise RuntimeError(self.errors[0])
            before = time.perf_counter()
            loop.exec()
            self.stalls.append(time.perf_counter() - before)
            self.peak_memory = max(self.peak_memory, process.memory_info().rss)

    def pause(self, seconds):
        until = time.perf_counter() + seconds
        self.wait(lambda: time.perf_counter() > until)

    def settle(self):
        for _ in range(2):
            self.pause(0.05)
            self.wait(lambda: is_idle(self.window))

    def timed(self, act, *conditions):
        """The seconds from the act until each condition holds and the viewer is painted."""
        started, times = time.perf_counter(), []
        act()
        for condition in conditions:
            self.wait(condition)
            self.window.viewer.canvas.viewport().repaint()
            times.append(time.perf_counter() - started)
        return times

    def is_sharp(self):
        viewer, canvas = self.window.viewer, self.window.viewer.canvas
        scale = canvas.voxels_per_pixel / canvas.devicePixelRatioF()
        return viewer.image.sharp.cut == viewer.image.reader.cut(viewer.z, *canvas.visible(), scale)

    def step_through(self, where, keys):
        viewer, times = self.window.viewer, []
        for key in keys:
            painted = []
            link = viewer.image.painted.connect(lambda painted=painted: painted.append(True))
            times.append(self.timed(lambda key=key: QTest.keyClick(viewer.canvas, key), painted.__len__, self.is_sharp))
            viewer.image.painted.disconnect(link)
            self.pause(0.1)
        self.report(f"z step, {where}", [first for first, _ in times], 0.1)
        self.report("  until sharp", [sharp for _, sharp in times])

    def drag(self, widget, start, end):
        QTest.mousePress(widget, LEFT, pos=start)
        QTest.mouseMove(widget, end)
        QTest.mouseRelease(widget, LEFT, pos=end)

    def view(self, path):
        window = self.window
        first = self.timed(lambda: drop(window, [path]), lambda: window.viewer.image.coarse.image is not None)
        self.report("first picture, dropped as the window comes up", first, 2)
        viewer, (depth, height, width) = window.viewer, self.state.volume.shape
        onwards, back = (Qt.Key.Key_Right, Qt.Key.Key_Left)[:: 1 if viewer.z < depth / 2 else -1]
        count = min(20, depth // 2 - 1)
        self.step_through("whole slice", [onwards] * count)
        viewer.go_to(viewer.z, height / 2, width / 4, viewer.canvas.width())
        self.wait(self.is_sharp)
        self.step_through("at full resolution", [back] * count)
        surface = viewer.canvas.viewport()
        pans = [
            self.timed(lambda: self.drag(surface, QPoint(500, 200), QPoint(150, 200)), lambda: True, self.is_sharp)
            for _ in range(min(10, width // 700))
        ]
        self.report("pan", [first for first, _ in pans], 0.1)
        self.report("  until sharp", [sharp for _, sharp in pans])

    def spectrum(self):
        rings, image = self.window.show_side_panel("spectrum").rings, self.window.viewer.image
        self.settle()
        times, middle = [], rings.rect().center()
        QTest.mousePress(rings.viewport(), LEFT, pos=middle + QPoint(5, 0))
        for radius in range(12, 60, 4):
            before, place = image.sharp.image, middle + QPoint(radius, 0)
            times += self.timed(
                lambda place=place: QTest.mouseMove(rings.viewport(), place),
                lambda before=before: image.sharp.image is not before,
            )
        QTest.mouseMove(rings.viewport(), middle)
        QTest.mouseRelease(rings.viewport(), LEFT, pos=middle)
        self.window.show_side_panel("results")
        self.report("spectrum ring, until the image follows", times, 0.1)

    def memory(self):
        viewer = self.window.viewer
        view = viewer.canvas.box.viewRect()
        for button in (viewer.sections_button, viewer.projection_button):
            button.click()
        for width in (1000, 3000, 10_000):
            viewer.go_to(viewer.z, view.center().y(), view.center().x(), width)
            self.settle()
        for button in (viewer.sections_button, viewer.projection_button):
            button.click()
        viewer.go_to(viewer.z, view.center().y(), view.center().x(), view.width())
        self.settle()
        self.report("memory, with projections and sections", self.peak_memory / 1e9, 2, "GB")

    def preview(self):
        state, viewer, button = self.state, self.window.viewer, self.window.workspace.settings.preview_button

        def anew(act):
            before = state.analysis
            return self.timed(act, lambda: state.analysis is not before and viewer.fibers.look.scene is not None)

        self.report("first preview, which loads torch", anew(button.click))
        surface = viewer.canvas.viewport()
        times = [
            time
            for limit in (0.4, 0.6, 0.5)
            for time in anew(lambda limit=limit: state.change_settings(threshold=limit))
        ]
        times += anew(lambda: self.drag(surface, QPoint(100, 200), QPoint(600, 200)))
        self.report("preview after a change of setting or view", times, 2)
        button.click()
        self.settle()

    def analyse(self, *, to_the_end):
        state, workspace = self.state, self.window.workspace
        self.stalls.clear()
        if to_the_end:
            before = state.analysis
            seconds = self.timed(
                workspace.settings.analyse_button.click,
                lambda: state.analysis is not None and state.analysis is not before,
            )
            self.settle()
            self.report(f"whole analysis, {len(state.analysis.fibers):,} fibers on show", seconds)
            self.report("longest stall in it", max(self.stalls), 0.2)
            self.report("memory", self.peak_memory / 1e9, 4, "GB")
            return
        times = []
        for seconds in (0.3, 2, 5, 11):
            workspace.settings.analyse_button.click()
            self.pause(seconds)
            if state.jobs.busy:
                times += self.timed(self.window.job_bar.cancel_button.click, lambda: not state.jobs.busy)
        self.report("longest stall while a job runs", max(self.stalls), 0.2)
        self.report("Cancel", times, 1)

    def explore_result(self):
        viewer, table = self.window.viewer, self.window.show_side_panel("fibers").table
        viewer.fit()
        self.settle()
        self.stalls.clear()
        self.step_through("with all fibers", [Qt.Key.Key_Right, Qt.Key.Key_Left] * 3)
        sort = self.timed(lambda: table.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder), lambda: 1)
        self.report("sorting the table", sort)
        self.report("going to a fiber", self.timed(lambda: table.selectRow(0), self.is_sharp))
        before = self.state.analysis
        deleting = self.timed(self.window.workspace.toolbox.delete_selected, lambda: self.state.analysis is not before)
        self.settle()
        self.report("a correction, until the numbers follow", deleting)
        self.report("longest stall in these", max(self.stalls), 0.2)
