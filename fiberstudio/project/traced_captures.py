"""Upgrading the volumes that Trace Fibers added to a project of format 1."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.result import Identity

_AS_A_MASK = {"from_mask": True, "method": "fiberstudio", "mode": "3d"}


def point_to_masks(content: dict[str, Any], path: Path) -> None:
    """They were a focal stack with the fibers of its mask, so a new analysis replaced those by the blur's."""
    for entry in content.get("volumes", ()):
        result, known = entry.get("result"), Identity.model_validate(entry["identity"])
        is_of_a_mask = result and not result.get("model_hash") and not result["recipe"].get("from_mask")
        if not (is_of_a_mask and entry["name"] == "focal_stack.tif"):
            continue
        from fiberstudio.io.identity import identify, is_same_input

        for stack in path.parent / (entry.get("relative_path") or known.path), Path(known.path):
            with suppress(FiberStudioError, OSError):
                if is_same_input(stack, known):
                    mask = identify(stack.with_name("mask.tif")).model_dump()
                    settings = entry.get("settings", {}) | _AS_A_MASK
                    entry |= {"name": "mask.tif", "identity": mask, "relative_path": None, "settings": settings}
                    result["recipe"] |= _AS_A_MASK
                    break
