"""One group in a dot plot, the same in the report and in the window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

_SHIFTS = np.array([0, -0.24, 0.24, -0.12, 0.12])


@dataclass(frozen=True)
class Dots:
    name: str
    tissues: Sequence[str]
    values: np.ndarray
    batches: Sequence[str]
    pairs: Sequence[str]
    """Equal for a tissue and its partners in other groups; empty if it has none."""
    fields: np.ndarray
    """The values of the fields of tissues that have several."""
    field_tissues: np.ndarray
    """For each of those, the position of its tissue."""
    mean: float | None
    sd: float | None

    @property
    def shifts(self) -> np.ndarray:
        """Sideways, to keep tissues of similar value apart."""
        return np.asarray(_SHIFTS[np.argsort(np.argsort(self.values, kind="stable")) % len(_SHIFTS)])


def pair_lines(groups: Sequence[Dots]) -> Iterator[tuple[list[float], list[float]]]:
    """The x and y of a line through the dots of each pair, where group i stands at x = i."""
    lines: dict[str, tuple[list[float], list[float]]] = {}
    for place, group in enumerate(groups):
        for pair, shift, value in zip(group.pairs, group.shifts, group.values, strict=True):
            if pair:
                across, values = lines.setdefault(pair, ([], []))
                across.append(place + shift)
                values.append(value)
    return (line for line in lines.values() if len(line[0]) > 1)
