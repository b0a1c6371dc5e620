"""A study's design in words: what the user confirms before it runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fiberstudio.core.design import Design, Test
from fiberstudio.core.group_names import ordered_groups
from fiberstudio.core.sample import Sample, cell_name

_NAMED = 8


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def fields_by_cell(samples: Sequence[Sample], reference: str | None = None) -> dict[str, Counter[str]]:
    """For each group, at each level of the second factor: how many fields each tissue has that are not excluded."""
    groups = ordered_groups([sample.group for sample in samples], reference)
    levels = ordered_groups([sample.factor for sample in samples])
    cells: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in sorted(samples, key=lambda one: (levels.index(one.factor), groups.index(one.group))):
        cells[cell_name(sample.group, sample.factor)].update([] if sample.excluded else [sample.tissue])
    return cells


def design_lines(samples: Sequence[Sample], design: Design, *, names: bool = True) -> list[str]:
    """Of samples that all have a group. Without `names`, no tissue is named."""
    cells = fields_by_cell(samples, design.reference)
    tissues, fields = sum(map(len, cells.values())), sum(own.total() for own in cells.values())
    excluded = f", and {len(samples) - fields} excluded" * (fields < len(samples))
    lines = [
        f"Design: {counted(len(cells), 'group')}, {counted(tissues, 'tissue')}, {counted(fields, 'field')}{excluded}."
    ]
    for place, (cell, own) in enumerate(cells.items()):
        is_even = len(set(own.values())) == 1 and own.total() > len(own) > 1
        listed = [name + f" ({count} fields)" * (count > 1 and not is_even) for name, count in own.items()]
        named = f": {', '.join(listed[:_NAMED])}{', …' * (len(listed) > _NAMED)}" * bool(names and listed)
        fields_text = f"{own.total() // len(own)} fields each" if is_even else counted(own.total(), "field")
        role = " (reference)" * (place == 0 and len(cells) > 1)
        lines.append(f"  {cell}{role}: n = {len(own)}, from {fields_text}{named}")
    if design.paired:
        lines.append("Tissues of the same name are paired.")
    elif any(sample.batch for sample in samples):
        lines.append("Groups are compared within batches.")
    elif len({tissue for own in cells.values() for tissue in own}) < tissues:
        lines.append("Tissues of the same name in different groups are taken as different, not as paired.")
    return lines


def title_of_test(test: Test, samples: Sequence[Sample], *, paired: bool) -> str:
    """What will run on these samples."""
    batches = Counter(batch for batch, *_ in {(one.batch, one.group, one.factor, one.tissue) for one in samples})
    cells = len({(sample.group, sample.factor) for sample in samples})
    paired = paired or (len(batches) > 1 and cells == 2 and max(batches.values()) <= 2)
    within = " within pairs" if paired else " within batches" * (len(batches) > 1)
    if test == "permutation":
        return f"Permutation{within}"
    if cells > 2:
        ways = "Two-way ANOVA" if len({sample.factor for sample in samples}) > 1 else "ANOVA, Dunnett"
        return f"{ways}{within}, {'equal' if test == 'anova' else 'unequal'} SDs"
    if paired:
        return "Paired t" + ", equal SDs" * (test == "anova")
    return ("Student's t" if test == "anova" else "Welch's t") + within
