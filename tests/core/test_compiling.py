import runpy
import sys
from types import ModuleType

import pytest

from fiberstudio.cli import app
from fiberstudio.core.compiling import COMPILING, NOTICE

LOOPS = """
from fiberstudio.core.compiled import compiled

@compiled
def double(number):
    return 2 * number

@compiled
def fourfold(number):
    return double(double(number))
"""


def test_the_command_says_once_that_it_compiles_and_not_when_it_has_the_cache(tmp_path, monkeypatch, capsys):
    (tmp_path / "loops.py").write_text(LOOPS)
    monkeypatch.setitem(sys.modules, "loops", ModuleType("loops"))
    monkeypatch.setattr(app, "run", lambda _: runpy.run_path(tmp_path / "loops.py", run_name="loops")["fourfold"](3))
    monkeypatch.setattr(app, "gc", type("Unchanged", (), {"set_threshold": int, "freeze": int}))
    monkeypatch.setattr(COMPILING, "on_first", None)
    for said in f"{NOTICE}.\n", "":
        with pytest.raises(SystemExit, match="12"):
            app.main()
        assert capsys.readouterr().out == said and not COMPILING.is_running
