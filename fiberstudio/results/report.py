"""What a study's report says and shows."""

from collections import defaultdict
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fiberstudio import __version__
from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import Progress
from fiberstudio.export.canvas import readable
from fiberstudio.export.figures import Dots, angle_plot, dot_plot
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.overview import traced_picture
from fiberstudio.export.report import Report, card, plot
from fiberstudio.export.tables import read_csv
from fiberstudio.metrics.comparison import Comparison, plotted_values
from fiberstudio.metrics.definitions import define
from fiberstudio.metrics.histograms import ANGLE_EDGES
from fiberstudio.results.folder import FIGURES, REPORT, Writer
from fiberstudio.results.methods import methods_paragraph
from fiberstudio.results.overview import Findings
from fiberstudio.results.wording import (
    comparison_cells,
    is_significant,
    metric_title,
    p_text,
    quality_facts,
    verdicts,
)

_HEADLINES = ("fiber_count", "median_length_", "mean_angle_deg", "alignment", "axis_alignment", "length_density_")


def report_files(folder: Path, findings: Findings, progress: Progress) -> dict[str, Writer]:
    """The report and its figures, by their paths inside the folder."""
    report = Report(folder.resolve().name, f"Fiber analysis · FiberStudio {__version__} · {date.today():%d %B %Y}")
    figures: dict[str, str] = {}
    if comparison := findings.comparison:
        report.heading("Result")
        report.points(verdicts(comparison))
    if cautions := [*findings.missing, *findings.cautions]:
        report.heading("To check")
        report.points(cautions, caution=True)
    if comparison:
        figures |= _add_comparison(report, comparison, progress.part(0, 0.7))
    figures |= _add_angles(report, folder, findings)
    _add_volumes(report, folder, findings, progress.part(0.7, 1))
    report.heading("Methods")
    report.paragraph(methods_paragraph(findings))
    if comparison:
        report.heading("Definitions")
        known = filter(None, map(define, comparison.table["metric"].unique(maintain_order=True)))
        report.table(("Measure", "Unit", "Meaning"), known)
    texts = {f"{FIGURES}/{name}": svg for name, svg in figures.items()} | {REPORT: report.html()}
    return {name: partial(_write_text, text) for name, text in texts.items()}


def _write_text(text: str, path: Path) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _add_comparison(report: Report, comparison: Comparison, progress: Progress) -> dict[str, str]:
    report.heading("Comparison")
    rows = comparison.table.to_dicts()
    notes = comparison.table["note"].drop_nulls().unique(maintain_order=True).to_list()
    cells = [
        [*comparison_cells(row).values(), f"[{notes.index(row['note']) + 1}]" if row["note"] else ""] for row in rows
    ]
    marked = [number for number, row in enumerate(rows) if is_significant(row)]
    report.table([*comparison_cells(rows[0]), ""], cells, marked)
    for number, note in enumerate(notes, 1):
        report.paragraph(f"[{number}] {note}", muted=True)
    report.paragraph(
        f"Differences are from {comparison.groups[0]}; n counts tissues. A measure that does not stand out has not "
        "been shown to be equal: its interval says how large a difference remains possible.",
        muted=True,
    )

    report.heading("Figures")
    report.paragraph("A dot is a tissue and a bar the group's mean. The p values are adjusted.", muted=True)
    metrics = comparison.table["metric"].unique(maintain_order=True).to_list()
    figures, shown = {}, []
    for done, (metric, name) in enumerate(zip(metrics, safe_folder_names(metrics, ["angles"]), strict=True)):
        progress.update(done / len(metrics), "Drawing the figures")
        svg = figures[f"{name}.svg"] = dot_plot(metric_title(metric), _dots(comparison, metric))
        shown.append(plot(svg, metric_title(metric), f"{name}.svg", broad=len(comparison.groups) > 2))
    report.gallery(shown)
    return figures


def _dots(comparison: Comparison, metric: str) -> list[Dots]:
    rows = {row["group"]: row for row in comparison.table.filter(pl.col("metric") == metric).to_dicts()}
    groups = []
    for group, (tissues, mean) in plotted_values(comparison, metric).items():
        row = rows.get(group, {})
        interval = None if row.get("ci_low") is None else (row["ci_low"], row["ci_high"])
        p_value = row.get("p_adjusted")
        caption = "not tested" if p_value is None else f"p = {p_text(p_value)}".replace("= <", "<")
        values, batches = tissues[metric].to_numpy(), tissues["batch"].to_list()
        groups.append(Dots(group, values, batches, mean, row.get("difference"), interval, caption))
    return groups


def _add_angles(report: Report, folder: Path, findings: Findings) -> dict[str, str]:
    """Relative to the axis if all volumes have one. The bins are shifted by interpolation."""
    rows = [
        row
        for row in findings.rows
        if row.measures.get("fiber_count") and (folder / row.name / "histograms.csv").exists()
    ]
    has_axis = all(row.measures.get("axis_angle_deg") is not None for row in rows)
    middles = (ANGLE_EDGES[:-1] + ANGLE_EDGES[1:]) / 2
    of_tissue = defaultdict(list)
    for row in rows:
        bins = read_csv(folder / row.name / "histograms.csv").filter(pl.col("measure") == "local_angle_deg")
        if bins["length_share"].count() == len(middles):
            turned = middles + (row.measures["axis_angle_deg"] if has_axis else 0)
            shares = np.interp(turned, middles, bins["length_share"].to_numpy(), period=180)
            of_tissue[row.labels["group"], row.labels["tissue"] or row.name].append(shares)
    if not of_tissue:
        return {}
    groups = findings.comparison.groups if findings.comparison else dict.fromkeys(group for group, _ in of_tissue)
    shares_of = {
        group: np.reshape([np.mean(own, 0) for key, own in of_tissue.items() if key[0] == group], (-1, len(middles)))
        for group in groups
    }
    title = "Angle to the tissue's axis (°)" if has_axis else "Angle in the image (°)"
    svg = angle_plot(title, middles, shares_of)
    report.heading("Angles")
    report.gallery([plot(svg, f"{title}: a thin line is a tissue, a thick one the mean", "angles.svg", broad=True)])
    return {"angles.svg": svg}


def _add_volumes(report: Report, folder: Path, findings: Findings, progress: Progress) -> None:
    saved = [row for row in findings.rows if row.run and (folder / row.name / "overview.png").exists()]
    cards = []
    for done, row in enumerate(saved):
        progress.update(done / len(saved), "Making the contact sheet")
        assert row.run
        picture = traced_picture(folder / row.name / "overview.png")
        cards.append(card(picture, row.name, quality_facts(row.run, row.labels)))
    if cards:
        report.heading("Contact sheet")
        report.gallery(cards)

    report.heading("Volumes")
    summary = findings.summary
    texts = [column for column in ("name", "tissue", "group", "batch") if column in summary.columns]
    numbers = [c.name for c in summary if c.name.startswith(_HEADLINES) and c.dtype.is_numeric() and c.count()]
    report.table(
        [*map(str.title, texts), *map(metric_title, numbers)],
        ([*(row[c] for c in texts), *(readable(row[c]) for c in numbers)] for row in summary.iter_rows(named=True)),
    )
