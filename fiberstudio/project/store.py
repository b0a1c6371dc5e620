"""An open project: its document, its stored results, and saving them so that nothing is lost."""

import os
import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from filelock import BaseFileLock

from fiberstudio import __version__
from fiberstudio.core.edits import Edit, PlacedEdit
from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path, user_folder
from fiberstudio.core.recipe import VOLUME_SETTINGS, Recipe, spelled_out
from fiberstudio.core.result import Identity, Tracing
from fiberstudio.project.document import (
    MAX_BYTES,
    SUFFIX,
    CaptureEntry,
    Document,
    OutputFolder,
    StoredResult,
    VolumeEntry,
    new_token,
    read_document,
)
from fiberstudio.project.folder import AUTOSAVE, RESULTS, copy_content, folder_of, lock_project, remove_unused_results
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.project.staleness import why_stale

_Entry = TypeVar("_Entry", VolumeEntry, CaptureEntry)


def _untitled_home() -> Path:
    return user_folder().absolute() / "untitled"


class Project:
    """Any thread may change it. Result files are never overwritten, so the last saved state always stays whole."""

    def __init__(self, path: Path, document: Document, lock: BaseFileLock) -> None:
        self.path = path
        self.document = document
        self.on_change: Callable[[], None] = lambda: None
        self._saved = document
        self._lock = lock
        self._changing = threading.RLock()
        self._writing = threading.RLock()

    @classmethod
    def new(cls) -> Self:
        """An untitled project, kept in the user's folder until it is saved elsewhere."""
        path = _untitled_home() / new_token() / f"Untitled{SUFFIX}"
        path.parent.mkdir(parents=True)
        return cls(path, Document(), lock_project(path))

    @classmethod
    def open(cls, path: Path) -> Self:
        """Changes that a crash left unsaved come back: the project is then `modified` from the start."""
        path = path.absolute()
        read_document(path)  # Leave nothing beside a file that is no project.
        copied_or_renamed = not folder_of(path).exists()
        lock = lock_project(path)
        try:
            project = cls(path, read_document(path), lock)
            former = path.parent / Path(project.document.folder).name
            if copied_or_renamed and former.suffix == ".files" and former.is_dir():
                copy_content(former, project.folder)
            project._recover()
        except BaseException:
            lock.release()
            raise
        return project

    @classmethod
    def abandoned(cls) -> Self | None:
        """The latest untitled project that a crash left behind."""
        for home in sorted(_untitled_home().glob("*/Untitled.files"), key=lambda folder: -folder.stat().st_mtime):
            path = home.with_suffix(SUFFIX)
            with suppress(InputError):
                project = cls(path, Document(), lock_project(path))
                project._recover()
                if project.modified:
                    return project
                project.close()
        return None

    def _recover(self) -> None:
        autosave = self.folder / AUTOSAVE
        if autosave.exists() and (self.untitled or autosave.stat().st_mtime_ns >= self.path.stat().st_mtime_ns):
            with suppress(InputError):  # The saved state is still good.
                self.document = read_document(autosave)

    @property
    def folder(self) -> Path:
        return folder_of(self.path)

    @property
    def untitled(self) -> bool:
        return self.path.is_relative_to(_untitled_home())

    @property
    def modified(self) -> bool:
        return self.document is not self._saved and self.document != self._saved

    @property
    def recipe(self) -> Recipe:
        return self.document.recipe

    @property
    def volumes(self) -> tuple[VolumeEntry, ...]:
        return self.document.volumes

    def find(self, entry_id: str | None) -> VolumeEntry | None:
        return next((entry for entry in self.volumes if entry.id == entry_id), None)

    def entry(self, entry_id: str) -> VolumeEntry:
        if entry := self.find(entry_id):
            return entry
        raise InputError("The volume has been removed from the project. Add it again.")

    def path_of(self, entry_id: str) -> Path:
        """Where the volume should be. `relink.locate` also checks that it is the same file."""
        places = self.places_of(entry_id)
        return next((place for place in places if place.exists()), places[-1])

    def places_of(self, entry_id: str) -> list[Path]:
        return self._places(self.input_of(entry_id))

    def input_of(self, entry_id: str) -> VolumeEntry | CaptureEntry:
        return self.find_capture(entry_id) or self.entry(entry_id)

    def _places(self, entry: VolumeEntry | CaptureEntry) -> list[Path]:
        beside = [Path(os.path.normpath(self.path.parent / entry.relative_path))] if entry.relative_path else []
        return list(dict.fromkeys([*beside, Path(entry.identity.path)]))

    def recipe_for(self, entry_id: str) -> Recipe:
        return self.recipe.changed(**self.entry(entry_id).settings)

    def stale_settings(self, entry_id: str) -> list[str]:
        """The titles of all that changed since the volume was traced."""
        result = self.entry(entry_id).result
        return why_stale(result, self.recipe_for(entry_id)) if result else []

    def is_stale(self, entry_id: str) -> bool:
        return bool(self.stale_settings(entry_id))

    @property
    def results_folder(self) -> Path | None:
        """Where its study writes; None until one is chosen, also in a copy of the project."""
        return self.document.out.seen_from(self.path) if self.document.out else None

    def set_results_folder(self, folder: Path) -> None:
        with self._changing:
            self._change(out=OutputFolder.of(folder.absolute(), self.path))

    def extra(self, key: str) -> Any:
        return self.document.extras.get(key)

    def set_extra(self, key: str, value: Any) -> None:
        with self._changing:
            self._change(extras=Document(extras={**self.document.extras, key: value}).extras)

    def add_volume(self, identity: Identity, *, again: bool = False) -> VolumeEntry:
        """A file that is already here, or was missing, keeps its entry, unless it is wanted `again`."""
        with self._changing:
            for entry in self.volumes:
                if again or (entry.identity.size, entry.identity.digest) != (identity.size, identity.digest):
                    continue
                if not self.path_of(entry.id).exists():
                    self.relink(entry.id, identity)
                if Path(identity.path) in self.places_of(entry.id):
                    return self.entry(entry.id)
            entry = VolumeEntry(id=new_token(), name=Path(identity.path).name, identity=identity)
            self._change(volumes=(*self.volumes, entry))
            return entry

    def remove_volume(self, entry_id: str) -> None:
        with self._changing:
            self._change(volumes=tuple(entry for entry in self.volumes if entry.id != entry_id))

    def relink(self, entry_id: str, identity: Identity) -> None:
        """A result stays only with the content that it was found in."""
        with self._changing:
            entry = self.input_of(entry_id)
            result = entry.result if entry.identity.digest == identity.digest else None
            change = self.change_capture if isinstance(entry, CaptureEntry) else self._change_entry
            change(entry_id, identity=identity, relative_path=None, result=result)

    def change_settings(self, entry_id: str | None, **settings: object) -> None:
        """With a volume, the settings that describe one volume change for it alone."""
        settings = spelled_out(settings)
        with self._changing:
            own = VOLUME_SETTINGS.intersection(settings) if entry_id else frozenset()
            shared = self.recipe.changed(**{name: settings[name] for name in settings.keys() - own})
            volumes = []
            for entry in self.volumes:
                changes = {name: settings[name] for name in own} if entry.id == entry_id else {}
                wanted = {**entry.settings, **changes}
                checked = shared.changed(**wanted).model_dump(mode="json", include=set(wanted))
                volumes.append(entry.model_copy(update={"settings": checked}))
            self._change(recipe=shared, volumes=tuple(volumes))

    def pin_settings(self, entry_id: str, name: str, **settings: object) -> None:
        """Name a volume, and give it settings that hold for it whatever the shared ones are."""
        with self._changing:
            wanted = {**self.entry(entry_id).settings, **spelled_out(settings)}
            checked = self.recipe.changed(**wanted).model_dump(mode="json", include=set(wanted))
            self._change_entry(entry_id, name=name, settings=checked)

    @property
    def captures(self) -> tuple[CaptureEntry, ...]:
        return self.document.captures

    def find_capture(self, entry_id: str | None) -> CaptureEntry | None:
        return next((entry for entry in self.captures if entry.id == entry_id), None)

    def capture(self, entry_id: str) -> CaptureEntry:
        if entry := self.find_capture(entry_id):
            return entry
        raise InputError("The capture has been removed from the project. Add it again.")

    def add_capture(
        self, name: str, identity: Identity, *, time: int, again: bool = False, **fields: Any
    ) -> CaptureEntry:
        """A time point that is already here, or was missing, keeps its entry, unless it is wanted `again`."""
        with self._changing:
            for entry in () if again else self.captures:
                if (entry.identity.digest, entry.settings.get("time")) == (identity.digest, time):
                    if not self.path_of(entry.id).exists():
                        self.relink(entry.id, identity)
                    if Path(identity.path) in self.places_of(entry.id):
                        return self.capture(entry.id)
            entry = CaptureEntry(id=new_token(), name=name, identity=identity, settings={"time": time}, **fields)
            self._change(captures=(*self.captures, entry))
            return entry

    def change_capture(self, entry_id: str, **changes: object) -> None:
        with self._changing:
            changed = self.capture(entry_id).model_copy(update=changes)
            self._change(captures=tuple(changed if entry.id == entry_id else entry for entry in self.captures))

    def remove_capture(self, entry_id: str) -> None:
        with self._changing:
            self._change(captures=tuple(entry for entry in self.captures if entry.id != entry_id))

    def set_capture_defaults(self, **fields: object) -> None:
        """The document's `capture_settings` or `capture_grid`."""
        with self._changing:
            self._change(**fields)

    def store_file(self, write: Callable[[Path], None], use: Callable[[str], None]) -> None:
        """Write a new file of arrays, and `use` its token in the document before it can be taken for a leftover."""
        with self._writing:
            (self.folder / RESULTS).mkdir(exist_ok=True)
            write(self.file_of(token := new_token()))
            use(token)

    def file_of(self, token: str) -> Path:
        return self.folder / RESULTS / f"{token}.npz"

    def store_result(
        self,
        entry_id: str,
        tracing: Tracing,
        recipe: Recipe | None = None,
        *,
        edits: Iterable[Edit] = (),
        lapsed: Iterable[PlacedEdit] = (),
        identity: Identity | None = None,
    ) -> None:
        """`recipe` is the one that was asked for, if the volume's settings may have changed since.

        `identity` is that of the volume's file, if it now has other content.
        """
        recipe = recipe or self.recipe_for(entry_id)
        facts = tracing.run.model_dump(include={"version", "model_hash", "refiner_hash"})
        result = StoredResult(token=new_token(), recipe=recipe, edits=tuple(edits), lapsed=tuple(lapsed), **facts)
        with self._writing:
            (self.folder / RESULTS).mkdir(exist_ok=True)
            save_tracing(tracing, self._result_file(result))
            self._change_entry(entry_id, result=result, identity=identity or self.entry(entry_id).identity)

    def load_result(self, result: StoredResult) -> Tracing:
        """As it was found: without its corrections."""
        with self._writing:
            tracing = load_tracing(self._result_file(result))
        recipe = tracing.run.recipe.changed(series=result.recipe.series)  # An upgrade may have renumbered it.
        return replace(tracing, run=tracing.run.model_copy(update={"recipe": recipe}))

    def set_edits(self, entry_id: str, edits: Iterable[Edit]) -> None:
        with self._changing:
            if result := self.entry(entry_id).result:
                self._change_entry(entry_id, result=result.model_copy(update={"edits": tuple(edits)}))

    def autosave(self) -> None:
        with self._writing:
            if not self._lock.is_locked:
                return
            document = self.document
            if self.modified:
                _write(document, self.folder / AUTOSAVE)
            else:
                (self.folder / AUTOSAVE).unlink(missing_ok=True)
            self._remove_results_unused_by(document)

    def save(self, path: Path | None = None) -> None:
        """With a path: Save As. The former file stays as it was last saved."""
        path = path.absolute() if path else self.path
        with self._writing:
            moving = folder_of(path).resolve() != self.folder.resolve()
            lock = lock_project(path) if moving else self._lock
            try:
                if moving:
                    copy_content(self.folder, folder_of(path))
                before = self.document
                saved = self._as_saved_at(before, path)
                _write(saved, path)
            except BaseException:
                if moving:
                    lock.release()
                raise
            with self._changing:
                current = saved if self.document is before else self._as_saved_at(self.document, path)
                former = Project(self.path, self._saved, self._lock)
                self.path, self._lock, self._saved, self.document = path, lock, saved, current
            if moving:
                former.close()
            self._tidy()
        self.on_change()

    def close(self, *, keep_unsaved: bool = False) -> None:
        """Unsaved changes are discarded, or kept for the next time that the project is opened."""
        with self._writing:
            if not self._lock.is_locked:
                return
            try:
                if keep_unsaved:
                    self.autosave()
                else:
                    self.document = self._saved
                    self._tidy()
            finally:
                self._lock.release()
            if self.untitled and not self.modified:
                shutil.rmtree(self.path.parent, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close(keep_unsaved=True)

    def _tidy(self) -> None:
        with suppress(OSError):  # An autosave that is older than the file is never used.
            (self.folder / AUTOSAVE).unlink(missing_ok=True)
        self._remove_results_unused_by(self.document)

    def _remove_results_unused_by(self, document: Document) -> None:
        used = self._saved.tokens | document.tokens
        with suppress(OSError):  # Leftovers harm nobody, and go at the next save.
            remove_unused_results(self.folder, used)

    def _seen_from(self, path: Path, entry: _Entry) -> _Entry:
        place = next((place for place in self._places(entry) if place.exists()), None)
        if not place:
            return entry
        relative = Path(os.path.relpath(place, path.parent)).as_posix() if place.drive == path.drive else None
        identity = entry.identity.model_copy(update={"path": str(place)})
        return entry.model_copy(update={"identity": identity, "relative_path": relative})

    def _as_saved_at(self, document: Document, path: Path) -> Document:
        changes = {
            "volumes": tuple(self._seen_from(path, entry) for entry in document.volumes),
            "captures": tuple(self._seen_from(path, entry) for entry in document.captures),
            "folder": folder_of(path).name,
            "version": __version__,
        }
        folder = self.results_folder if self.untitled or path == self.path else None
        return document.model_copy(update={**changes, "out": OutputFolder.of(folder, path) if folder else None})

    def _result_file(self, result: StoredResult) -> Path:
        return self.file_of(result.token)

    def _change_entry(self, entry_id: str, **changes: object) -> None:
        with self._changing:
            changed = self.entry(entry_id).model_copy(update=changes)
            self._change(volumes=tuple(changed if entry.id == entry_id else entry for entry in self.volumes))

    def _change(self, **changes: object) -> None:
        self.document = self.document.model_copy(update=changes)
        self.on_change()


def _write(document: Document, path: Path) -> None:
    content = document.model_dump_json(indent=1).encode()
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} would be too large to open again. Undo the largest deletions, or remove volumes.")
    with atomic_path(path) as draft:
        draft.write_bytes(content)
