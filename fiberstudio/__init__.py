"""Trace and measure fibers in microscope volumes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fiberstudio.core.errors import FiberStudioError
    from fiberstudio.core.recipe import Recipe
    from fiberstudio.io import open_volume
    from fiberstudio.workflows.analyze import analyze

__version__ = "0.1.0"
__all__ = ["FiberStudioError", "Recipe", "__version__", "analyze", "open_volume"]

_HOMES = {
    "FiberStudioError": "core.errors",
    "Recipe": "core.recipe",
    "open_volume": "io",
    "analyze": "workflows.analyze",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fiberstudio' has no attribute {name!r}")
    return getattr(import_module(f"fiberstudio.{_HOMES[name]}"), name)
