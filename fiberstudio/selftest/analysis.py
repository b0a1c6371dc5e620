"""The main job and its exports."""

from pathlib import Path

import polars as pl

from fiberstudio.core.recipe import Recipe
from fiberstudio.core.volume import ArrayVolume
from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.metrics.agreement import centerline_scores
from fiberstudio.selftest import expect, phantom
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.analyze import analyze


def analyse_phantom(folder: Path) -> str:
    mask, middle = phantom.brightness() > 0.5, phantom.SHAPE[0] // 2
    for voxels, from_mask in ((phantom.photons()[middle], False), (mask, True), (mask[middle], True)):
        phantom.expect_truth(analyze(ArrayVolume(voxels, phantom.SPACING), Recipe(from_mask=from_mask)))
    return phantom.expect_truth(analyze(phantom.write_phantom(folder)))


def analyse_tissue(_: Path) -> str:
    """The second is striated and wide enough to be shrunk, which takes another model and other loops."""
    scores = []
    for width, period in ((3.5, None), (9.0, 13.0)):
        tissue = SimulatedVolume(Tissue(shape=(8, 256, 256), seed=1, fiber_width=width, striation_period=period))
        scores.append(centerline_scores(analyze(tissue).network, tissue.truth).f1)
    seen = "centerline F1 {:.2f} (smooth), {:.2f} (striated)".format(*scores)
    expect(min(scores) > 0.6, seen)
    return seen


def export_results(folder: Path) -> str:
    saved = analyze(phantom.write_phantom(folder)).save(folder / "results", kinds=EXPORT_KINDS)
    sheet = pl.read_excel(saved / "results.xlsx", sheet_name="fibers", columns=["length_um"])
    table = pl.read_csv(saved / "fibers.csv")
    expect(len(sheet) == len(table) == phantom.FIBERS, "the workbook or the table lacks fibers")
    expect((sheet["length_um"] - table["length_um"]).abs().lt(0.01).all(), "the workbook and the table differ")
    return ", ".join(["csv", *EXPORT_KINDS])
