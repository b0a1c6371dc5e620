"""Writing files whole or not at all, locking them, and finding the ones that ship."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_data_dir

from fiberstudio.core.errors import InputError


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A path to write to, which replaces `target` only once it is complete and on disk."""
    draft = target.with_name(f".{uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        draft.unlink(missing_ok=True)


def exclusive(lock_file: Path, refusal: str) -> BaseFileLock:
    """The acquired lock, for one program at a time. The system drops it when that ends, so a crash leaves none."""
    lock = FileLock(lock_file, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(refusal) from None
    return lock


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
