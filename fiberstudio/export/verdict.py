"""Whether a new model is better than the old, in words."""

from dataclasses import dataclass

from fiberstudio.export.score_plots import TITLES

_NOTICEABLE = 0.01
_FEW_FIBERS = 30


@dataclass(frozen=True)
class Verdict:
    old_name: str
    before: dict[str, float]
    after: dict[str, float]
    true_fibers: int
    deciding: str
    """The measure that says whether the new model is better."""

    @property
    def is_worse(self) -> bool:
        return self.after[self.deciding] < self.before[self.deciding] - _NOTICEABLE

    @property
    def is_better(self) -> bool:
        return self.after[self.deciding] > self.before[self.deciding] + _NOTICEABLE

    def __str__(self) -> str:
        word = "WORSE than" if self.is_worse else "better than" if self.is_better else "about as good as"
        change = f"{self.after[self.deciding]:.3f} against {self.before[self.deciding]:.3f}"
        doubt = " That is few: mark more to be sure." if self.true_fibers < _FEW_FIBERS else ""
        return (
            f"The new model is {word} {self.old_name}: {TITLES[self.deciding]} {change}, "
            f"on {self.true_fibers:,} held-out fibers.{doubt}"
        )
