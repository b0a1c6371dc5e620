"""An open project: its volumes and captures, with their settings, results and corrections."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fiberstudio.core.edits import Edit, PlacedEdit
from fiberstudio.core.errors import InputError
from fiberstudio.core.recipe import VOLUME_SETTINGS, Recipe, spelled_out
from fiberstudio.core.result import Identity, Tracing
from fiberstudio.project.document import CaptureEntry, Document, StoredResult, VolumeEntry, new_token
from fiberstudio.project.file import ProjectFile
from fiberstudio.project.folder import RESULTS
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.project.staleness import why_stale


class Project(ProjectFile):
    """Any thread may change it."""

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

    def recipe_for(self, entry_id: str) -> Recipe:
        return self.recipe.changed(**self.entry(entry_id).settings)

    def stale_settings(self, entry_id: str) -> list[str]:
        """The titles of all that changed since the volume was traced."""
        result = self.entry(entry_id).result
        return why_stale(result, self.recipe_for(entry_id)) if result else []

    def is_stale(self, entry_id: str) -> bool:
        return bool(self.stale_settings(entry_id))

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
            save_tracing(tracing, self.file_of(result.token))
            self._change_entry(entry_id, result=result, identity=identity or self.entry(entry_id).identity)

    def load_result(self, result: StoredResult) -> Tracing:
        """As it was found: without its corrections."""
        with self._writing:
            tracing = load_tracing(self.file_of(result.token))
        recipe = tracing.run.recipe.changed(series=result.recipe.series)  # An upgrade may have renumbered it.
        return replace(tracing, run=tracing.run.model_copy(update={"recipe": recipe}))

    def set_edits(self, entry_id: str, edits: Iterable[Edit]) -> None:
        with self._changing:
            if result := self.entry(entry_id).result:
                self._change_entry(entry_id, result=result.model_copy(update={"edits": tuple(edits)}))

    def _change_entry(self, entry_id: str, **changes: object) -> None:
        with self._changing:
            changed = self.entry(entry_id).model_copy(update=changes)
            self._change(volumes=tuple(changed if entry.id == entry_id else entry for entry in self.volumes))
