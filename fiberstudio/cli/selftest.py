"""`fiberstudio selftest`: proves an installation, offline."""

import platform
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from fiberstudio import __version__
from fiberstudio.core.errors import FiberStudioError, describe

app = typer.Typer()

# Each check is imported as it runs, so that a broken library fails only the checks that need it.
# The window comes first: users load torch after Qt, and that order has its own ways to fail.
CHECKS = {
    "Window": "selftest.window.run_job_from_window",
    "Device": "selftest.computer.name_device",
    "Libraries": "selftest.computer.load_everything",
    "Formats": "selftest.formats.read_formats",
    "Phantom": "selftest.analysis.analyse_phantom",
    "Tissue": "selftest.analysis.analyse_tissue",
    "Muscle": "selftest.muscle.analyse_sheet",
    "Muscle in depth": "selftest.muscle.analyse_layer",
    "Nuclei": "selftest.nuclei.count_nuclei",
    "Movie": "selftest.muscle.follow_beat",
    "Exports": "selftest.analysis.export_results",
    "Statistics": "selftest.study.compare_groups",
    "Training": "selftest.training.train_each_architecture",
    "Light field": "selftest.lightfield.segment_light_field",
}


def _passes(title: str, folder: Path, **options: int) -> bool:
    module, function = CHECKS[title].rsplit(".", 1)
    started = time.perf_counter()
    try:
        folder.mkdir()
        seen = getattr(import_module(f"fiberstudio.{module}"), function)(folder, **options)
    except Exception as error:
        print(f"{title:<12} FAILED  {describe(error)}", flush=True)
        if not isinstance(error, FiberStudioError):
            traceback.print_exc(file=sys.stdout)  # This output is the bug report.
        return False
    print(f"{title:<12} ok {time.perf_counter() - started:5.1f} s  {seen}", flush=True)
    return True


@app.command("selftest")
def selftest(
    rounds: Annotated[int, typer.Option(min=1, help="How many analyses to make and export in the one window.")] = 1,
) -> None:
    """Check this installation, offline, and print its device and versions for a bug report."""
    print(f"FiberStudio {__version__}, Python {platform.python_version()}, {platform.platform()}", flush=True)
    with tempfile.TemporaryDirectory(prefix="FiberStudio é ", ignore_cleanup_errors=True) as scratch:
        options = {"Window": {"rounds": rounds}}
        failed = [title for title in CHECKS if not _passes(title, Path(scratch, title), **options.get(title, {}))]
    if failed:
        raise FiberStudioError(
            f"The self-test failed: {', '.join(failed)}. Install FiberStudio again, or report the lines above."
        )
    print(f"All {len(CHECKS)} checks passed.")
