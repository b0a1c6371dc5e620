"""What the menus and the main buttons do, with the questions that they must ask first."""

from pathlib import Path

from PySide6.QtCore import QEventLoop, QObject, Signal
from PySide6.QtWidgets import QWidget

from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.files import user_folder
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import VOLUME_SETTINGS, Recipe, Region
from fiberstudio.gui import dialogs, preferences
from fiberstudio.gui.adding import AddingQuestions
from fiberstudio.gui.dialogs import CANCEL
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.state import State
from fiberstudio.gui.tasks import new_project
from fiberstudio.gui.widgets import finish_typing
from fiberstudio.gui.wording import count
from fiberstudio.project.blinding import masked
from fiberstudio.project.document import SUFFIX, VolumeEntry
from fiberstudio.project.store import Project

_PROJECTS = f"FiberStudio projects (*{SUFFIX})"
_RECIPES = "Settings (*.json)"


def _wait_for(queue: JobQueue) -> None:
    """The window keeps drawing, but takes no input."""
    loop = QEventLoop()
    queue.changed.connect(loop.quit)
    while queue.busy:
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)


class Commands(QObject):
    page_wanted = Signal(str)
    paths_chosen = Signal(list, bool)
    """Files to open, and whether to analyse them."""
    message_outdated = Signal()

    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state = window, state
        AddingQuestions(window, state)

    def new_project(self) -> None:
        if self.may_leave_project():
            self._state.set_project(new_project())

    def open_project(self, path: Path | None = None) -> None:
        path = path or dialogs.open_file(self._window, "Open a project", _PROJECTS)
        if not path or path.resolve() == self._state.project.path.resolve():
            return
        try:
            project = Project.open(path)
        except (FiberStudioError, OSError) as error:
            self._state.complain(describe(error))
            return
        if not self.may_leave_project():
            project.close(keep_unsaved=True)
            return
        self._state.set_project(project)
        preferences.remember_project(project.path)
        self.page_wanted.emit("image")
        self.announce_recovery()
        self._list_missing()

    def announce_recovery(self) -> None:
        if self._state.project.modified:
            text = "FiberStudio did not close properly last time. Your unsaved work has been recovered."
            self._state.say(text, "warning", ("Save", self.save))

    def save(self) -> bool:
        return self.save_as() if self._state.project.untitled else self._save_to(None)

    def save_as(self) -> bool:
        project = self._state.project
        name = (
            Path(project.volumes[0].name).stem + SUFFIX if project.untitled and project.volumes else project.path.name
        )
        path = dialogs.save_file(self._window, "Save the project", name, _PROJECTS)
        return path is not None and self._save_to(path)

    def may_leave_project(self) -> bool:
        """Asks about running jobs and unsaved changes. If the answer is yes, no job is running."""
        state = self._state
        finish_typing()
        if lasting := [job for job in state.jobs.pending if job.key != "preview"]:
            detail = f"{lasting[0].title} is not finished. Results that are finished are kept."
            if dialogs.ask(self._window, "Stop the running job?", detail, ["Stop", "Keep running"]) != "Stop":
                return False
        state.jobs.cancel()
        _wait_for(state.jobs)
        if not state.project.modified:
            return True
        detail = "Its settings, results and corrections are lost otherwise. Exported files stay."
        answer = dialogs.ask(self._window, "Save this project?", detail, ["Save", "Don't save", CANCEL])
        return self.save() if answer == "Save" else answer != CANCEL

    def add_files(self) -> None:
        self.paths_chosen.emit(dialogs.open_files(self._window, "Open images"), False)

    def add_folder(self) -> None:
        if folder := dialogs.choose_folder(self._window, "Open a folder of images or slices"):
            self.paths_chosen.emit([folder], False)

    def remove_volume(self) -> None:
        self.remove_volumes([self._state.entry] if self._state.entry else [])

    def remove_volumes(self, entries: list[VolumeEntry]) -> None:
        if not (entries and self._state.may_change()):
            return
        named = entries[0].name if len(entries) == 1 else count(len(entries), "volume")
        detail = "Results, corrections, regions and annotations are removed too. Image files stay where they are."
        if (
            dialogs.ask(self._window, masked(self._state.project, f"Remove {named}?"), detail, ["Remove", CANCEL])
            != CANCEL
        ):
            for entry in entries:
                self._state.project.remove_volume(entry.id)

    def try_sample(self) -> None:
        def simulate(progress: Progress) -> Path:
            from fiberstudio.workflows.simulate import sample_volume

            return sample_volume(user_folder() / "sample", progress=progress)

        def show(path: Path) -> None:
            self.page_wanted.emit("image")  # Another page would claim the file as its own kind of input.
            self.paths_chosen.emit([path], True)

        self._state.jobs.submit("Simulating a tissue", simulate, show, key="sample")

    def find_missing(self) -> None:
        def search(progress: Progress) -> tuple[int, int]:
            from fiberstudio.project.relink import relink

            return relink(project, place, progress=progress)

        def report(answer: tuple[int, int]) -> None:
            found, missing = answer
            self._list_missing(announce=False)
            if entry := self._state.entry:
                self._state.select_volume(entry.id)
            self._state.files_found.emit()
            rest = f" {count(missing, 'file')} not found: no file there has the same content." if missing else ""
            self._state.say(f"Found {count(found, 'file')}.{rest}", "warning" if missing else "success")

        project = self._state.project
        if chosen := dialogs.choose_folder(self._window, "Choose a folder that holds the missing files"):
            place = chosen
            self._state.jobs.submit("Looking for the missing files", search, report)

    def analyse(self) -> None:
        finish_typing()
        self._analyse([self._state.entry] if self._state.entry else [])

    def analyse_all(self) -> None:
        finish_typing()
        project = self._state.project
        if due := [entry for entry in project.volumes if not entry.result or project.is_stale(entry.id)]:
            self._analyse(due)
        else:
            self._state.say("Every volume has an up-to-date result.")

    def load_regions(self, paths: list[Path]) -> bool:
        """False unless the files are Fiji's regions and there is a volume for them."""

        def read(_: Progress) -> list[Region]:
            from fiberstudio.io.rois import read_regions

            return [region for path in paths for region in read_regions(path)]

        def add(regions: list[Region]) -> None:
            if entry and state.entry and state.entry.id == entry.id:
                state.change_undoably("Load Regions", "regions", (*state.recipe.regions, *regions))

        state, entry = self._state, self._state.entry
        if not entry or any(path.suffix.lower() not in (".roi", ".zip") for path in paths):
            return False
        state.quick.submit("Reading regions", read, add)
        return True

    def load_settings(self) -> None:
        from fiberstudio.project.recipes import load_recipe

        def take(recipe: Recipe) -> None:
            """A volume keeps its own channel, voxel size and regions, unless the file has some."""
            own = [name for name, value in recipe if name in VOLUME_SETTINGS and value != getattr(Recipe(), name)]
            settings = {name: value for name, value in recipe if name in own or name not in VOLUME_SETTINGS}
            if self._state.change_settings(**settings) and own:
                titles = ", ".join(str(Recipe.model_fields[name].title).lower() for name in own)
                self._state.say(f"The file also set these, which describe one image: {titles}. Check them.", "warning")

        if path := dialogs.open_file(self._window, "Load settings, or an earlier run.json", _RECIPES):
            self._state.quick.submit("Loading settings", lambda _: load_recipe(str(path)), take)

    def save_settings(self) -> None:
        from fiberstudio.project.recipes import save_recipe

        recipe = self._state.recipe
        if path := dialogs.save_file(self._window, "Save the settings", "recipe.json", _RECIPES):
            self._state.quick.submit("Saving settings", lambda _: save_recipe(recipe, path))

    def reset_settings(self) -> None:
        """The shared ones: each volume keeps its channel, voxel size and regions."""
        self._state.change_settings(**{name: value for name, value in Recipe() if name not in VOLUME_SETTINGS})

    def _list_missing(self, *, announce: bool = True) -> None:
        def listed(missing: set[str]) -> None:
            state.missing = missing
            state.project_changed.emit()
            if missing and announce:
                text = f"Missing from where the project last saw them: {count(len(missing), 'volume')}."
                state.say(text, "warning", ("Find them…", self.find_missing))

        state, project = self._state, self._state.project
        state.quick.submit(
            "Looking for the volumes",
            lambda _: {entry.id for entry in project.volumes if not project.path_of(entry.id).exists()},
            listed,
        )

    def _analyse(self, entries: list[VolumeEntry]) -> None:
        self.message_outdated.emit()
        self._state.analyse([entry.id for entry in entries])

    def _save_to(self, path: Path | None) -> bool:
        finish_typing()
        state = self._state
        saved: list[None] = []
        state.quick.submit("Saving", lambda _: state.project.save(path), saved.append)
        _wait_for(state.quick)
        if saved:
            preferences.remember_project(state.project.path)
            self.message_outdated.emit()
        return bool(saved)
