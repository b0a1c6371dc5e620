import json
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"


@pytest.fixture
def scripts(monkeypatch):
    """Imports a module of packaging/, as build.py does."""
    from importlib import import_module

    monkeypatch.syspath_prepend(PACKAGING)
    return import_module


@pytest.fixture
def build_for(scripts, tmp_path):
    """A build that is frozen already."""

    def make(system):
        build = scripts("product").Build(system, base=tmp_path)
        build.frozen.mkdir(parents=True)
        (build.work / "facts.json").write_text(json.dumps(scripts("descriptions").FACTS))
        return build

    return make
