import os
import subprocess
import sys

import pytest

from tests.installers.conftest import PACKAGING

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a crash in a box that waits")

NO_CORE_FILE = "import ctypes, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
DOUBLE_CLICK = """
import os, runpy, sys, fiberstudio.cli.app
sys.executable = "/opt/FiberStudio/fiberstudio-window"
def start():
    os.write(2, b"Qt could not load a plugin")
    ctypes.string_at(0)
fiberstudio.cli.app.main = start
runpy.run_path(sys.argv[1], run_name="__main__")
"""
WINDOW = """
from fiberstudio.gui.app import _start_log
def start():
    _start_log()
    ctypes.string_at(0)
start()
"""


@pytest.mark.parametrize(("script", "log"), [(DOUBLE_CLICK, "output.log"), (WINDOW, "fiberstudio.log")])
def test_a_native_crash_leaves_its_stack_in_the_log(tmp_path, script, log):
    command = [sys.executable, "-c", NO_CORE_FILE + script, PACKAGING / "frozen" / "launcher.py"]
    run = subprocess.run(command, env={**os.environ, "FIBERSTUDIO_HOME": str(tmp_path)}, capture_output=True)
    text = (tmp_path / log).read_text()
    assert run.returncode < 0 and "Segmentation fault" in text and " in start" in text
    assert ("could not load a plugin" in text) == (script == DOUBLE_CLICK)
