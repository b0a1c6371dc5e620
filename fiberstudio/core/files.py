"""Writing files whole or not at all, and finding the ones that ship."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from platformdirs import user_data_dir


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


def shipped(folder: str) -> Path:
    """`resources` or `docs`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def user_folder() -> Path:
    """Where the user's models, settings and log are kept."""
    return Path(os.environ.get("FIBERSTUDIO_HOME") or user_data_dir("FiberStudio", appauthor=False))
