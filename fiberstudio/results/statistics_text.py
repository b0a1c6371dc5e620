"""The statistics of a study, for its methods."""

from collections.abc import Iterable, Iterator

from fiberstudio.metrics.comparison import Comparison
from fiberstudio.metrics.definitions import define

_TESTS = {
    "Welch": "Welch's t test",
    "blocked Welch": "a linear model with batch as a fixed effect and a variance for each group",
    "paired t": "the paired t test",
    "pooled t": "t tests with the variance pooled over the groups",
    "exact permutation": "exact permutation tests",
    "sampled permutation": "permutation tests with sampled relabellings",
}


def listed(words: Iterable[str], joint: str = "or") -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} {joint} {last}" if others else last


def _names(metrics: list[str]) -> str:
    return listed((own.title.lower() if (own := define(metric)) else metric for metric in metrics), "and")


def statistics_sentences(comparison: Comparison) -> Iterator[str]:
    tissues = comparison.tissues
    counts = ", ".join(f"{cell}: n = {(tissues['cell'] == cell).sum()}" for cell in comparison.groups)
    fields = (
        f"; {tissues['volume_count'].sum()} images were averaged within tissues" * (tissues["volume_count"] > 1).any()
    )
    yield f"The tissue was the unit of analysis ({counts}){fields}."
    yield "Values are given as mean and standard deviation (SD), with the standard error of the mean (SEM)."
    if comparison.design.paired:
        yield "Measurements of the same tissue were paired."
    yield from _tests(comparison, "Groups")


def region_sentences(comparison: Comparison) -> Iterator[str]:
    names = listed(comparison.layout.levels, "and")
    yield f"The regions {names} were also measured apart and compared within tissues, as a family of their own."
    yield from _tests(comparison, "Regions")


def _tests(comparison: Comparison, subject: str) -> Iterator[str]:
    tests = comparison.table.drop_nulls("p_value")["test"].to_list()
    if not tests:
        yield "No test was possible with these tissues."
        return
    yield from _across_groups(comparison)
    references = comparison.table["reference"].unique()
    against = f" with {references[0]}" if len(references) == 1 else " at each level of the other factor"
    if linear := [_TESTS[test.removeprefix("bounded ")] for test in tests if not test.startswith("circular")]:
        yield f"{subject} were compared{against} by {listed(linear)}, two-sided."
    if any(test.startswith("bounded") for test in tests):
        yield "Where groups differed in size, the larger of the permutation test's and Welch's p value was taken."
    if any(test.startswith("circular") for test in tests):
        yield "Mean angles were compared by a t test on the mean directions of the doubled angles."
    if comparison.tissues["batch"].n_unique() > 1 and {"pooled t", *(t for t in tests if "permutation" in t)} & {
        *tests
    }:
        yield "All comparisons were made within batches."
    yield from _corrections(comparison)


def _across_groups(comparison: Comparison) -> Iterator[str]:
    tests = set(comparison.anova.drop_nulls("p_value")["test"])
    is_pooled = comparison.design.test == "anova"
    if "one-way ANOVA" in tests:
        kind = (
            "ordinary one-way ANOVA" if is_pooled else "one-way ANOVA for unequal variances (Brown-Forsythe-Mehrotra)"
        )
        yield f"All groups were tested together by {kind}."
    if "two-way ANOVA" in tests:
        spread = "" if is_pooled else ", with a variance for each group"
        yield f"The two factors and their interaction were tested by two-way ANOVA (type III{spread})."
    if "linear trend" in tests:
        yield "A trend was tested as the linear contrast over the doses, in order and equally spaced."


def _corrections(comparison: Comparison) -> Iterator[str]:
    primary, steps = comparison.primary, []
    if any(len(family) > 2 for family in comparison.layout.families):
        method = "Bonferroni's" if comparison.design.test == "permutation" else "Dunnett's"
        steps.append(f"for the comparisons with one reference by {method} method")
    if len(primary) * len(comparison.layout.families) > 1:
        over = "the primary measures" + " and the factors' levels" * (len(comparison.layout.families) > 1)
        steps.append(f"across {over} by Holm's method")
    if primary:
        yield f"The primary measure{'s were' if len(primary) > 1 else ' was'} {_names(primary)}."
    if steps:
        yield f"P values were adjusted {listed(steps, 'and then')}."
    if comparison.exploratory:
        yield (
            f"The other {len(comparison.exploratory)} measures were exploratory, "
            f"and adjusted across all {len(comparison.metrics)}."
        )
    yield "Confidence intervals are 95% and not adjusted."
