"""Checks that prove an installation, offline. Each works in a given folder, and says what it saw or raises."""

from fiberstudio.core.errors import FiberStudioError


def expect(condition: object, failure: str) -> None:
    if not condition:
        raise FiberStudioError(failure)
