"""Failures whose message is written for the user."""

from pydantic import ValidationError


class FiberStudioError(Exception):
    """One or two lines that name the file, the cause and the remedy."""


class InputError(FiberStudioError):
    """A file or array that cannot be used."""


class SheetError(InputError):
    """A fault inside a table that is a sample sheet."""


class AmbiguityError(SheetError):
    """Only the user can tell what is meant. The window asks `question`, and offers the `answers`."""

    def __init__(self, question: str, remedy: str, answers: dict[str, str]) -> None:
        super().__init__(f"{question} {remedy}")
        self.question, self.answers = question, answers


class SettingError(FiberStudioError):
    """A setting that is wrong whatever the input."""


class Cancelled(Exception):  # noqa: N818
    """The user stopped the job. It is not a failure."""


def describe(error: BaseException) -> str:
    """The line that a user is shown for any failure."""
    match error:
        case FiberStudioError():
            return str(error)
        case ValidationError():
            return "; ".join(
                ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
                for fault in error.errors()[:3]
            )
        case MemoryError():
            return "Out of memory. Close other programs, or choose a smaller block size."
        case OSError(strerror=str(cause), filename=filename):
            return f"{filename}: {cause}." if filename else f"{cause}."
    return f"Unexpected {type(error).__name__}: {error}"
