"""What a study compares, and how."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Test = Literal["welch", "anova", "permutation"]
GroupCase = Literal["ask", "keep", "ignore"]


class Review(BaseModel):
    """That a study was checked in blind mode."""

    model_config = ConfigDict(frozen=True)

    changed_unblinded: int = 0
    """The volumes that were also corrected, given regions or excluded while their names showed."""


class Design(BaseModel):
    """What to compare, and how.

    Parameters
    ----------
    reference : str, optional
        The group that the others are compared with. Default: the one named like a control, or else the first.
    test : {"welch", "anova", "permutation"}
        `welch` lets each group have its own spread. `anova` is the ordinary ANOVA and t test, which take one for all.
    metrics : tuple of str
        Columns of the summary to test, all as primary measures. Default: a few primary ones, and the rest exploratory.
    paired : bool
        Tissues of the same name in different groups are one tissue.
    group_case : {"ask", "keep", "ignore"}
        Whether groups such as Aa and aa are different. `ask` refuses them, and takes Control and control as one.

    Examples
    --------
    >>> design = fiberstudio.Design(reference="control", metrics=("alignment",))
    """

    model_config = ConfigDict(frozen=True)

    reference: str | None = None
    test: Test = "welch"
    metrics: tuple[str, ...] = ()
    paired: bool = False
    group_case: GroupCase = "ask"
