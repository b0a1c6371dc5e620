"""Lets one thread import torch while others use scipy.

scipy asks for `sys.modules["torch"].Tensor` as soon as that module exists, which is seconds before it has one. So the
module starts with a stand-in that no array is an instance of, and torch replaces it.
"""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Loader(Loader):
    def __init__(self, real: Loader) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = self._real.create_module(spec) or ModuleType(spec.name)
        vars(module)["Tensor"] = type("Tensor", (), {})
        spec.loader = self._real
        return module

    def exec_module(self, module: ModuleType) -> None:
        self._real.exec_module(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path if name == "torch" else ():
            if finder is not self and (spec := finder.find_spec(name, path, target)) and spec.loader:
                spec.loader = _Loader(spec.loader)
                return spec
        return None


_FINDER = _Finder()


def allow_importing_torch_in_the_background() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
