"""Sorting a file's own axes into slices, channels, time points and series."""

from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path

import numpy as np

from fiberstudio.io.limits import MAX_CHANNELS, MAX_SERIES, check_count

Z, CHANNEL, TIME, SERIES = "z", "c", "t", "s"


class Axes:
    """The axes of a file other than y and x, each with its role. Axes of one role count on like an odometer."""

    def __init__(self, path: Path, roles: Sequence[str], sizes: Sequence[int]) -> None:
        self._roles, self._sizes = list(roles), list(sizes)
        self._of_role = {
            wanted: [axis for axis, role in enumerate(roles) if role == wanted] for wanted in (Z, CHANNEL, TIME, SERIES)
        }
        check_count(path, self.count(CHANNEL), MAX_CHANNELS, "channels")
        check_count(path, self.count(SERIES), MAX_SERIES, "series")

    def count(self, role: str) -> int:
        return prod(self._sizes[axis] for axis in self._of_role[role])

    @property
    def order(self) -> str:
        """Time, channel and z, slowest first. Those that the file lacks come last, as the colours of a pixel do."""
        stored = [role for role, size in zip(self._roles, self._sizes, strict=True) if size > 1 and role != SERIES]
        return "".join(dict.fromkeys([*stored, TIME, Z, CHANNEL]))

    def position(self, z: int, channel: int, time: int, series: int) -> list[int]:
        """The index along each axis of the file."""
        position = [0] * len(self._sizes)
        for axes, index in zip(self._of_role.values(), (z, channel, time, series), strict=True):
            for axis in reversed(axes):
                index, position[axis] = divmod(index, self._sizes[axis])
        return position

    def flat_position(self, z: int, channel: int, time: int, series: int) -> int:
        """The number of a plane, where the last axis changes fastest."""
        return int(np.ravel_multi_index([0, *self.position(z, channel, time, series)], [1, *self._sizes]))

    def planes_at(self, time: int, series: int) -> Iterator[int]:
        """The numbers of all planes of one time point."""
        for z, channel in np.ndindex(self.count(Z), self.count(CHANNEL)):
            yield self.flat_position(z, channel, time, series)

    def series_names(self, name: str, kind: str = "tile") -> list[str]:
        count = self.count(SERIES)
        return [name] if count == 1 else [f"{name} {kind} {number}".strip() for number in range(1, count + 1)]
