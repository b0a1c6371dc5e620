"""The `fiberstudio` command: gathers the commands and turns failures into one line and an exit code."""

import atexit
import gc
import io
import logging
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from fiberstudio import __version__
from fiberstudio.cli.terminal import complain
from fiberstudio.core.compiling import COMPILING, NOTICE
from fiberstudio.core.errors import Cancelled, SettingError, describe

_MODULE_OF_COMMAND = {
    "window": "window",
    "demo": "demo",
    "info": "info",
    "analyze": "analyze",
    "compare": "compare",
    "simulate": "simulate",
    "train": "train",
    "evaluate": "evaluate",
    "sweep": "evaluate",
    "experiment": "experiment",
    "models": "models",
    "lightfield": "lightfield",
    "selftest": "selftest",
}
_SHORT_RUN_SECONDS, _OBJECTS_BETWEEN_COLLECTIONS = 5, 20_000


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"FiberStudio {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Trace and measure fibers in microscope volumes. Without a command, opens the window with the given files."""


def _build(command: str) -> typer.Typer:
    """Only the module of a known command is imported, to start quickly."""
    app = typer.Typer(callback=_root, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    modules = [_MODULE_OF_COMMAND[command]] if command in _MODULE_OF_COMMAND else _MODULE_OF_COMMAND.values()
    for module in dict.fromkeys(modules):
        app.add_typer(import_module(f"fiberstudio.cli.{module}").app)
    return app


def _names_a_file(word: str) -> bool:
    """A bare word that is no file is a mistyped command, and must not open a window."""
    path = Path(word)
    return word not in _MODULE_OF_COMMAND and (path.exists() or bool(path.suffix) or len(path.parts) > 1)


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit code."""
    if not arguments or _names_a_file(arguments[0]):
        arguments = ["window", *arguments]
    try:
        return int(_build(arguments[0])(arguments, prog_name="fiberstudio", standalone_mode=False) or 0)
    except typer.TyperException as error:
        complain(f"{error.format_message()}\nFor the options, add --help.")
        return error.exit_code
    except (Cancelled, typer.Abort):
        return 130
    except Exception as error:
        logging.getLogger(__name__).debug("command failed", exc_info=True)
        complain(describe(error))
        return 2 if isinstance(error, SettingError) else 1


def _collect_garbage_later() -> None:
    """Loading the libraries makes a million objects and no garbage, and a short run is over before any matters."""
    gc.set_threshold(0)
    timer = threading.Timer(_SHORT_RUN_SECONDS, gc.set_threshold, [_OBJECTS_BETWEEN_COLLECTIONS])
    timer.daemon = True
    timer.start()


def _leave_at_once(codes: list[int]) -> None:
    """Once threads and exit handlers have ended, Python would take every library apart, for a fifth of a second."""
    with suppress(OSError):  # Output that cannot be written is Python's to report.
        for code in codes:
            logging.shutdown()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)


def main() -> None:
    # A name that the terminal cannot show must not end a batch.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _collect_garbage_later()
    codes: list[int] = []
    if sys.argv[1:2] == ["analyze"] or sys.argv[1:3] == ["lightfield", "segment"]:
        atexit.register(_leave_at_once, codes)  # The first to be registered runs last.
    COMPILING.on_first = lambda: print(f"{NOTICE}.", flush=True)
    codes.append(run(sys.argv[1:]))
    gc.freeze()
    sys.exit(codes[0])
