"""Which tissues of a study are compared with which, and on what measures."""

import re
from dataclasses import dataclass

import polars as pl

from fiberstudio.core.design import Design
from fiberstudio.core.errors import SettingError
from fiberstudio.core.group_names import doses_of, ordered_groups
from fiberstudio.core.sample import LABELS, cell_name
from fiberstudio.metrics.definitions import define

PRIMARY = (
    "alignment",
    "sarcomere_length_(um|px)",
    "muscle_share",
    "length_density_.*",
    "connectivity",
    "object_count",
    "median_object_volume_.*",
)
"""The measures that are tested as planned, unless the user names others."""
_ONLY_ON_REQUEST = re.compile(
    r"axis_angle_deg|border_share|mean_intensity.*|closed_count|cluster_count|largest_cluster_share|striated_share"
    r"|mean_elevation_deg|tissue_(area|volume)_.*"
)
"""They tell of the mounting and the microscope more than of the fibers."""
_NEXT = ("axis_alignment", "mean_angle_to_axis.*", "median_length.*", "mean_width.*")
KEYS = ("tissue", "group", "batch", "factor", "dose", "cell", "pair")
"""What tells tissues apart. A cell is a group at one level of the second factor. Paired tissues share their pair."""


@dataclass(frozen=True)
class Layout:
    fields: pl.DataFrame
    """A row a field, also for those that are excluded or have no result."""
    groups: list[str]
    levels: list[str]
    """Of the second factor: one empty name if there is none. The references come first, here and in `groups`."""
    doses: dict[str, float] | None

    @property
    def cells(self) -> list[str]:
        present = set(self.fields["cell"])
        return [cell for level in self.levels for group in self.groups if (cell := cell_name(group, level)) in present]

    @property
    def families(self) -> list[list[str]]:
        """Each is a reference and the cells that are compared with it."""
        across = [[cell_name(group, level) for group in self.groups] for level in self.levels]
        present = set(self.cells)
        families = [*across, *map(list, zip(*across, strict=True))]
        families = [[cell for cell in cells if cell in present] for cells in families if cells[0] in present]
        return [cells for cells in families if len(cells) > 1]


def checked_groups(groups: list[str], design: Design) -> list[str]:
    """As `ordered_groups`. Refuses a design that they cannot meet, before any work is done."""
    if design != Design() and not groups:
        raise SettingError("There are no two groups to compare. Give a sample sheet with a group column.")
    if unknown := [metric for metric in design.metrics if not define(metric)]:
        raise SettingError(f'There is no measure "{unknown[0]}". Name a column of summary.csv, such as alignment.')
    return ordered_groups(groups, design.reference) if groups else []


def layout_of(volumes: pl.DataFrame, design: Design, *, within_tissues: bool = False) -> Layout:
    """`volumes` is the summary with each row's labels. `within_tissues`: a tissue has all levels of the factor."""
    fields = volumes.with_columns(
        (pl.col(name).fill_null("") if name in volumes.columns else pl.lit("")).alias(name)
        for name in (*LABELS, "channel")
    )
    groups = ordered_groups(fields["group"].to_list(), design.reference)
    levels = ordered_groups(fields["factor"].to_list())
    pair = ["batch", "tissue"] if design.paired else ["batch", "group", "tissue"] if within_tissues else []
    fields = fields.with_columns(
        cell=pl.Series(list(map(cell_name, fields["group"], fields["factor"]))),
        pair=pl.concat_str(pair, separator="\n") if pair else pl.lit(""),
    )
    doses = _doses(fields, groups)
    groups[1:] = sorted(groups[1:], key=lambda group: doses[group] if doses else 0)
    return Layout(fields, groups, levels, doses)


def _doses(fields: pl.DataFrame, groups: list[str]) -> dict[str, float] | None:
    """From the dose column, or else from the groups' names."""
    written = dict(fields.select("group", "dose").unique(maintain_order=True).rows())
    if not all(written.values()):
        return doses_of(groups)
    amounts = doses_of(list(written.values()))
    return {group: amounts[dose] for group, dose in written.items()} if amounts else None


def chosen_metrics(volumes: pl.DataFrame, wanted: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The primary measures and the exploratory ones."""
    numeric = [column.name for column in volumes if column.dtype.is_numeric()]
    if unknown := [metric for metric in wanted if metric not in numeric]:
        raise SettingError(f'The summary has no measure "{unknown[0]}". Choose from: {", ".join(numeric)}.')
    if wanted:
        return list(dict.fromkeys(wanted)), []
    usual = [name for name in numeric if is_tested_by_default(name) and volumes[name].count()]
    # A tissue without stripes has no muscle to compare.
    usual = [name for name in usual if not name.startswith(("muscle", "sarcomere")) or volumes[name].fill_null(0).sum()]
    usual.sort(key=_rank)
    return list(filter(is_primary_by_default, usual)), [name for name in usual if not is_primary_by_default(name)]


def _rank(metric: str) -> int:
    patterns = (*PRIMARY, *_NEXT, ".*")
    return next(place for place, pattern in enumerate(patterns) if re.fullmatch(pattern, metric))


def is_tested_by_default(metric: str) -> bool:
    return not _ONLY_ON_REQUEST.fullmatch(metric)


def is_primary_by_default(metric: str) -> bool:
    return _rank(metric) < len(PRIMARY)


def is_angle(metric: str) -> bool:
    return "angle" in metric and metric.endswith("_deg")


def tissue_table(fields: pl.DataFrame, metrics: list[str]) -> pl.DataFrame:
    """The mean of each tissue's fields."""

    def mean(metric: str) -> pl.Expr:
        values = pl.col(metric).cast(pl.Float64).fill_nan(None)
        if not is_angle(metric):
            return values.mean()
        doubled = values.radians() * 2
        return (pl.arctan2(doubled.sin().mean(), doubled.cos().mean()).degrees() / 2).alias(metric)

    return fields.group_by(KEYS, maintain_order=True).agg(pl.len().alias("volume_count"), *map(mean, metrics))


def counted(fields: pl.DataFrame) -> pl.DataFrame:
    """The fields that have a result and are not excluded."""
    return fields.filter(pl.col("excluded") == "", pl.col("name").is_not_null())
