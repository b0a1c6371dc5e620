"""Checking and correcting a study without knowing which volume is which, and the record of it."""

import hashlib
import re
from pathlib import Path

from pydantic import BaseModel

from fiberstudio.core.design import Review
from fiberstudio.project.document import VolumeEntry
from fiberstudio.project.store import Project

_KEY = "blinding"


class _Blinding(BaseModel):
    is_on: bool = False
    states: dict[str, str] = {}
    """By the volume's id: what had been done to it when blind mode last ended."""
    seen: set[str] = set()
    """The volumes that were changed while their names showed."""


def _stored(project: Project) -> _Blinding:
    return _Blinding.model_validate(project.extra(_KEY) or {})


def is_blind(project: Project) -> bool:
    return bool((project.extra(_KEY) or {}).get("is_on"))


def _states(project: Project) -> dict[str, str]:
    """Of the volumes that have corrections, regions or a reason to be excluded."""
    labels, states = (project.extra("study") or {}).get("labels", {}), {}
    for entry in project.volumes:
        corrections = len(entry.result.edits) if entry.result else 0
        done = corrections, project.recipe_for(entry.id).regions, labels.get(entry.id, {}).get("excluded", "")
        if any(done):
            states[entry.id] = hashlib.sha256(repr(done).encode()).hexdigest()
    return states


def _seen(project: Project) -> set[str]:
    record, now = _stored(project), _states(project)
    changed = {entry.id for entry in project.volumes if now.get(entry.id) != record.states.get(entry.id)}
    return (record.seen | (set() if record.is_on else changed)) & {entry.id for entry in project.volumes}


def set_blind(project: Project, *, is_on: bool) -> None:
    record = _Blinding(is_on=is_on, states=_states(project), seen=_seen(project))
    project.set_extra(_KEY, record.model_dump(mode="json") | {"seen": sorted(record.seen)})


def review_of(project: Project) -> Review | None:
    """None if blind mode was never used."""
    return Review(changed_unblinded=len(_seen(project))) if project.extra(_KEY) else None


def shown_volumes(project: Project) -> list[VolumeEntry]:
    """In blind mode they are in the order of their random ids, which hides that of their files."""
    return sorted(project.volumes, key=lambda entry: entry.id) if is_blind(project) else list(project.volumes)


def codes(project: Project) -> dict[str, str]:
    """By id, what each volume is called in blind mode. Empty outside it."""
    if not is_blind(project):
        return {}
    return {entry.id: f"Volume {number}" for number, entry in enumerate(shown_volumes(project), 1)}


def masked(project: Project, text: str) -> str:
    """In blind mode, a message without the paths and names of volumes."""
    if not (code_of := codes(project)):
        return text
    hidden: dict[str, str] = {}
    for entry in project.volumes:
        for name in str(project.path_of(entry.id)), entry.identity.path, entry.name, Path(entry.name).stem:
            hidden[name] = code_of[entry.id] if hidden.get(name, code_of[entry.id]) == code_of[entry.id] else "a volume"
    names = "|".join(re.escape(name) for name in sorted(hidden, key=len, reverse=True) if len(name) > 2)
    return re.sub(rf"(?<!\w)(?:{names})(?!\w)", lambda found: hidden[found[0]], text)
