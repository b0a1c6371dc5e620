"""Whether a new model is better than the old, in words."""

from dataclasses import dataclass

from fiberstudio.export.score_plots import TITLES

_NOTICEABLE = 0.01
_FEW_FIBERS = 30
_FEWEST_FIBERS = 5
_LEAST_KEPT = 0.75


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
        return (
            self.true_fibers >= _FEWEST_FIBERS and self.after[self.deciding] > self.before[self.deciding] + _NOTICEABLE
        )

    def __str__(self) -> str:
        word = "WORSE than" if self.is_worse else "better than" if self.is_better else "about as good as"
        change = f"{self.after[self.deciding]:.3f} against {self.before[self.deciding]:.3f}"
        if self.true_fibers < _FEWEST_FIBERS:
            return (
                f"Too few fibers were held out to judge the new model ({self.true_fibers}): mark more. On those, "
                f"{TITLES[self.deciding]} is {change} for {self.old_name}."
            )
        doubt = " That is few: mark more to be sure." if self.true_fibers < _FEW_FIBERS else ""
        return (
            f"The new model is {word} {self.old_name}: {TITLES[self.deciding]} {change}, "
            f"on {self.true_fibers:,} held-out fibers.{doubt}"
        )


@dataclass(frozen=True)
class CorrectionVerdict:
    """Where the labels are the old model's own fibers but for the user's changes, those changes are what is scored."""

    old_name: str
    followed: float | None
    """The share of the changed length that the new model has as the user does. None if nothing was changed."""
    kept: float
    """The share of the old model's other fibers, around the marks, that the new one finds too."""
    gained: float
    """The share of the new model's fibers there that neither the old one nor the marks have."""

    @property
    def is_worse(self) -> bool:
        return self.kept < _LEAST_KEPT

    @property
    def after(self) -> dict[str, float]:
        """None of this was held out."""
        return {}

    def __str__(self) -> str:
        rest = f"keeps {self.kept:.0%} of the other fibers around them, where {self.gained:.0%} of its own are new."
        warning = f" That is WORSE than {self.old_name}." * self.is_worse
        if self.followed is None:
            return f"{self.old_name} agreed with your marks already. The new model {rest}{warning}"
        return f"The new model follows {self.followed:.0%} of your corrections to {self.old_name}, and {rest}{warning}"
