"""A project's document on disk: opening, recovering and saving it so that nothing is lost."""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from filelock import BaseFileLock

from fiberstudio import __version__
from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path, user_folder
from fiberstudio.project.document import (
    MAX_BYTES,
    SUFFIX,
    CaptureEntry,
    Document,
    OutputFolder,
    VolumeEntry,
    new_token,
    read_document,
)
from fiberstudio.project.folder import AUTOSAVE, RESULTS, copy_content, folder_of, lock_project, remove_unused_results

_Entry = TypeVar("_Entry", VolumeEntry, CaptureEntry)


def _untitled_home() -> Path:
    return user_folder().absolute() / "untitled"


class ProjectFile:
    """Result files are never overwritten, so the last saved state always stays whole."""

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
    def results_folder(self) -> Path | None:
        """Where its study writes; None until one is chosen, also in a copy of the project."""
        return self.document.out.seen_from(self.path) if self.document.out else None

    def set_results_folder(self, folder: Path) -> None:
        with self._changing:
            self._change(out=OutputFolder.of(folder.absolute(), self.path))

    def store_file(self, write: Callable[[Path], None], use: Callable[[str], None]) -> None:
        """Write a new file of arrays, and `use` its token in the document before it can be taken for a leftover."""
        with self._writing:
            (self.folder / RESULTS).mkdir(exist_ok=True)
            write(self.file_of(token := new_token()))
            use(token)

    def file_of(self, token: str) -> Path:
        return self.folder / RESULTS / f"{token}.npz"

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
                former = ProjectFile(self.path, self._saved, self._lock)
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

    def _places(self, entry: VolumeEntry | CaptureEntry) -> list[Path]:
        beside = [Path(os.path.normpath(self.path.parent / entry.relative_path))] if entry.relative_path else []
        return list(dict.fromkeys([*beside, Path(entry.identity.path)]))

    def _change(self, **changes: object) -> None:
        self.document = self.document.model_copy(update=changes)
        self.on_change()


def _write(document: Document, path: Path) -> None:
    content = document.model_dump_json(indent=1).encode()
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} would be too large to open again. Undo the largest deletions, or remove volumes.")
    with atomic_path(path) as draft:
        draft.write_bytes(content)
