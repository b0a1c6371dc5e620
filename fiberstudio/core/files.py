"""Writing files whole or not at all, locking them, and finding the ones that ship."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout
from platformdirs import user_data_dir

from fiberstudio.core.errors import InputError

PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
"""Seconds between attempts on a file that another program holds."""
_SHORT_PATH = 150
"""Characters. Windows stops at 260, and drafts and the chunks of a Zarr store may add a hundred."""
_RECLAIM_SECONDS = 0.2
"""The lock of a program that crashed is cleared at the first attempt, and taken at the next."""
_NO_LOCKS = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK)


def patiently(action: Callable[[], object]) -> None:
    """On Windows, a virus scanner or an indexer holds each new file for a moment."""
    for pause in PAUSES:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause)
    action()


def extended(absolute: str) -> str:
    """A path of Windows in the form that may have any length."""
    if absolute.startswith("\\\\?\\"):
        return absolute
    return "\\\\?\\UNC" + absolute[1:] if absolute.startswith("\\\\") else "\\\\?\\" + absolute


def long_path(path: Path) -> Path:
    """`path`, in a form below which files can be made however long it is."""
    absolute = os.path.abspath(path)  # noqa: PTH100  (`resolve` would turn a drive's letter into its server)
    return Path(extended(absolute)) if os.name == "nt" and len(absolute) > _SHORT_PATH else path


def move(source: Path, target: Path) -> None:
    """In one step, replacing the target."""
    patiently(lambda: long_path(source).replace(long_path(target)))


def _flush(file: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A path to write to, which replaces `target` only once it is complete and on disk."""
    draft = long_path(target).with_name(f".{uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield draft
        patiently(lambda: _flush(draft))
        move(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        draft.unlink(missing_ok=True)


def _acquired(lock: BaseFileLock, refusal: str) -> BaseFileLock:
    try:
        lock.acquire()
    except Timeout:
        raise InputError(refusal) from None
    return lock


def exclusive(lock_file: Path, refusal: str) -> BaseFileLock:
    """The acquired lock, for one program at a time. The system drops it when that ends, so a crash leaves none.

    On a share without locks, the file itself is the lock, and names its owner. Only that computer can tell a crash.
    """
    try:
        return _acquired(FileLock(lock_file, timeout=0, thread_local=False), refusal)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    with suppress(FileNotFoundError):
        if not lock_file.stat().st_size:  # Left by the attempt above.
            lock_file.unlink()
    lock = SoftFileLock(lock_file, timeout=_RECLAIM_SECONDS, thread_local=False)
    return _acquired(lock, f"{refusal} If none is running, delete {lock_file}.")


@contextmanager
def holding(lock_file: Path, refusal: str) -> Iterator[None]:
    lock = exclusive(lock_file, refusal)
    try:
        yield
    finally:
        lock.release()


def shipped(folder: str) -> Path:
    """`resources` or `docs`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def user_folder() -> Path:
    """Where the user's models, settings and log are kept."""
    return Path(os.environ.get("FIBERSTUDIO_HOME") or user_data_dir("FiberStudio", appauthor=False))
