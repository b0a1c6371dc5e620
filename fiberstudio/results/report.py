"""What a study's report says and shows."""

import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fiberstudio import __version__
from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import LABELS, cell_name
from fiberstudio.export.canvas import readable
from fiberstudio.export.document import Block, Card, Cards, Document, Heading, Plots, Points, Table, Text
from fiberstudio.export.figures import angle_plot
from fiberstudio.export.overview import traced_picture
from fiberstudio.export.pdf import write_pdf
from fiberstudio.export.report import report_html
from fiberstudio.export.tables import read_csv
from fiberstudio.metrics.definitions import define
from fiberstudio.metrics.histograms import ANGLE_EDGES
from fiberstudio.results.design_text import design_lines
from fiberstudio.results.folder import FIGURES, PDF, REPORT, Writer
from fiberstudio.results.methods import methods_paragraphs
from fiberstudio.results.overview import Findings
from fiberstudio.results.report_tests import comparison_blocks
from fiberstudio.results.wording import metric_title, quality_facts, verdicts

_HEADLINES = ("fiber_count", "median_length_", "mean_angle_deg", "alignment", "sarcomere_length_u", "length_density_")


def report_files(folder: Path, findings: Findings, progress: Progress) -> dict[str, Writer]:
    """The report and its figures, by their paths inside the folder."""
    subtitle = f"Fiber analysis · FiberStudio {__version__} · {date.today():%d %B %Y}"
    document = Document(_title(folder, findings), subtitle, list(_blocks(folder, findings, progress)))
    plots = (plot for block in document.blocks if isinstance(block, Plots) for plot in block.plots)
    texts = {f"{FIGURES}/{plot.file_name}": plot.svg for plot in plots} | {REPORT: report_html(document)}
    return {name: partial(_write_text, text) for name, text in texts.items()} | {PDF: partial(write_pdf, document)}


def _write_text(text: str, path: Path) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _title(folder: Path, findings: Findings) -> str:
    """The study's own, or else the name of the folder that holds its images."""
    homes = [Path(row.run.input.path).parent for row in findings.rows if row.run and row.run.input]
    shared = Path(os.path.commonpath(homes)).name if len({home.anchor for home in homes}) == 1 else ""
    return findings.record.title or shared or folder.resolve().name


def _blocks(folder: Path, findings: Findings, progress: Progress) -> Iterator[Block]:
    comparison, regions = findings.comparison, findings.regions
    if lines := [*(verdicts(comparison) if comparison else ()), *(verdicts(regions) if regions else ())]:
        yield from (Heading("Result"), Points(lines))
    if cautions := [*findings.missing, *findings.cautions]:
        yield from (Heading("To check"), Points(cautions, caution=True))
    if samples := [row.sample for row in findings.rows if row.sample and row.sample.group]:
        first, *others = design_lines(samples, findings.record.design)
        yield from (Heading("Design"), Points([first.removeprefix("Design: "), *others]))
    if excluded := [row for row in findings.rows if row.labels["excluded"]]:
        rows = [[row.name, *(row.labels[label] for label in ("tissue", "group", "excluded"))] for row in excluded]
        yield from (Heading("Excluded"), Table(["Image", "Tissue", "Group", "Reason"], rows))
    if comparison:
        yield Heading("Primary measures")
        yield from comparison_blocks(comparison, comparison.primary, progress.part(0, 0.2))
    if regions:
        yield Heading("Regions")
        yield from comparison_blocks(regions, regions.primary, progress.part(0.2, 0.3), prefix="regions_")
    yield from _angles(folder, findings)
    if comparison and comparison.exploratory:
        yield Heading("Exploratory measures")
        yield Text("These were not planned as tests. Take a difference here as an idea for the next study.")
        yield from comparison_blocks(comparison, comparison.exploratory, progress.part(0.3, 0.8))
    yield from _contact_sheet(folder, findings, progress.part(0.8, 1))
    numbers = [c.name for c in findings.summary if c.name.startswith(_HEADLINES) and c.dtype.is_numeric() and c.count()]
    yield from (Heading("Images"), _images(findings.summary, numbers))
    yield Heading("Methods")
    yield from map(Text, methods_paragraphs(findings))
    reported = dict.fromkeys(
        [*(comparison.metrics if comparison else ()), *(regions.primary if regions else ()), *numbers]
    )
    yield Table(["Measure", "Definition"], [[metric_title(m), own.meaning] for m in reported if (own := define(m))])


def _angles(folder: Path, findings: Findings) -> Iterator[Block]:
    """Relative to the axis if all volumes have one. The bins are shifted by interpolation."""
    rows = [
        row
        for row in findings.rows
        if row.measures.get("fiber_count")
        and not row.labels["excluded"]
        and (folder / row.name / "histograms.csv").exists()
    ]
    has_axis = all(row.measures.get("axis_angle_deg") is not None for row in rows)
    middles = (ANGLE_EDGES[:-1] + ANGLE_EDGES[1:]) / 2
    of_tissue = defaultdict(list)
    for row in rows:
        bins = read_csv(folder / row.name / "histograms.csv").filter(pl.col("measure") == "local_angle_deg")
        if bins["length_share"].count() == len(middles):
            turned = middles + (row.measures["axis_angle_deg"] if has_axis else 0)
            shares = np.interp(turned, middles, bins["length_share"].to_numpy(), period=180)
            cell = cell_name(row.labels["group"], row.labels["factor"])
            of_tissue[cell, row.labels["tissue"] or row.name].append(shares)
    if not of_tissue:
        return
    groups = findings.comparison.groups if findings.comparison else dict.fromkeys(group for group, _ in of_tissue)
    shares_of = {
        group: np.reshape([np.mean(own, 0) for key, own in of_tissue.items() if key[0] == group], (-1, len(middles)))
        for group in groups
    }
    yield Heading("Angles")
    yield Plots(
        [angle_plot("Angle to the tissue's axis (°)" if has_axis else "Angle in the image (°)", middles, shares_of)]
    )
    yield Text("A thin line is a tissue, and a thick one the mean of its group.", muted=True)


def _contact_sheet(folder: Path, findings: Findings, progress: Progress) -> Iterator[Block]:
    saved = [row for row in findings.rows if row.run and (folder / row.name / "overview.png").exists()]
    cards = []
    for done, row in enumerate(saved):
        progress.update(done / len(saved), "Making the contact sheet")
        assert row.run
        picture = traced_picture(folder / row.name / "overview.png")
        cards.append(Card.of(row.name, picture, quality_facts(row.run, row.labels)))
    if cards:
        yield from (Heading("Contact sheet"), Cards(cards))


def _images(summary: pl.DataFrame, numbers: list[str]) -> Table:
    texts = [column for column in ("name", *LABELS) if column in summary.columns]
    rows = [[*(row[c] for c in texts), *(readable(row[c]) for c in numbers)] for row in summary.iter_rows(named=True)]
    return Table([*map(str.title, texts), *map(metric_title, numbers)], rows)
