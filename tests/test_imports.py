"""What a start-up may load. Each case is a new process, since this one has loaded everything."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import numpy as np
import pytest
import tifffile

QT = {"PySide6", "pyqtgraph"}
HEAVY = {"torch", "polars", "matplotlib", "numba", "scipy", "skimage", "zarr", *QT}


def loaded_by(code, *arguments):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def loaded_by_command(*arguments):
    return loaded_by("from fiberstudio.cli.app import run\nassert run(sys.argv[1:]) == 0", *arguments)


@pytest.fixture
def image(tmp_path):
    tifffile.imwrite(tmp_path / "image.tif", np.eye(64, dtype=np.uint8))
    return tmp_path / "image.tif"


def test_importing_the_package_loads_nothing_heavy():
    assert not loaded_by("import fiberstudio") & HEAVY


def test_help_loads_every_command_and_nothing_heavy():
    loaded = loaded_by_command("--help")
    assert "fiberstudio.cli.train" in loaded
    assert not loaded & HEAVY


def test_info_loads_neither_torch_nor_qt(image):
    loaded = loaded_by_command("info", image)
    assert "tifffile" in loaded
    assert not loaded & {"torch", *QT}


def test_analyze_loads_no_qt(image, tmp_path):
    loaded = loaded_by_command("analyze", image, "--out", tmp_path / "results")
    assert "polars" in loaded
    assert not loaded & {"skimage.morphology", *QT}


def test_analyze_leaves_quickly_but_with_its_output_its_code_and_every_exit_handler():
    script = """
import atexit
from fiberstudio.cli import app
class Library:
    def __del__(self): print("taken apart")
library = Library()
app.run = lambda _: atexit.register(print, "handler") and 3
app.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "analyze"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (3, "handler\n", "")


def test_the_window_loads_polars_before_any_thread_can_and_in_its_runtime_for_old_processors():
    loaded = loaded_by(
        "from PySide6.QtWidgets import QApplication\n"
        "from fiberstudio.gui import app\n"
        "application = QApplication([])\n"
        "app.MainWindow = lambda: sys.exit(print(*sys.modules))\n"
        "app.build_window()"
    )
    assert "_polars_runtime_compat" in loaded
    assert not loaded & {"torch", "_polars_runtime_32"}


def test_no_module_is_in_a_circle_even_for_its_types():
    """The package's own `__init__` is left out: all ask it for the version, and it names them for type checkers."""
    graph = grimp.build_graph("fiberstudio", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {"fiberstudio"} for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
