"""The study of docs/start.md, run in the real window: `python -m benchmarks.study_walkthrough [--pictures DIR]`.

It prints what was measured beside the simulation's truth, and with `--pictures docs/images` remakes the pictures.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageQt
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks.study_tissues import dose_tissues, write_tissues
from benchmarks.window_driver import drop
from fiberstudio.export.tables import read_csv
from fiberstudio.gui import theme
from fiberstudio.gui.app import build_window


def true_alignment(truth):
    steps = np.concatenate([np.diff(truth.polyline(index), axis=0) for index in range(len(truth))])
    flat = steps[:, 2] - 1j * steps[:, 1]
    return abs(np.sum(abs(flat) * np.exp(2j * np.angle(flat)))) / abs(flat).sum()


def wait(window):
    quiet = 0
    while quiet < 3:
        loop = QEventLoop()
        QTimer.singleShot(100, loop.quit)
        loop.exec()
        quiet = 0 if window.state.jobs.busy or window.state.quick.busy else quiet + 1


def walk(tissues, results, pictures):
    def picture(name):
        wait(window)
        window.banner.dismiss()
        wait(window)  # For the page to take the message's room.
        if pictures:
            shot = ImageQt.fromqimage(window.grab().toImage()).convert("RGB")
            shot.quantize(128, Image.Quantize.FASTOCTREE).save(pictures / f"study-{name}.png", optimize=True)

    window = build_window()
    theme.apply("light")
    window.resize(1280, 720)
    window.show()
    drop(window, [tissues])
    picture("samples")
    page = window.show_page("study")
    results.mkdir()
    window.state.project.set_results_folder(results)  # In place of the dialog that asks for it.
    QTimer.singleShot(0, lambda: QApplication.activeModalWidget().defaultButton().click())  # Confirms the design.
    page.run_button.click()
    picture("comparison")
    page.tabs.setCurrentWidget(page.contact_sheet)
    picture("contact-sheet")
    window.shutdown()
    if pictures:
        shutil.copyfile(results / "figures" / "alignment.svg", pictures / "study-alignment.svg")


def print_recovery(results, truths):
    summary, comparison = read_csv(results / "summary.csv"), read_csv(results / "comparison.csv")
    summary = summary.with_columns(true=pl.Series([true_alignment(truths[name]) for name in summary["name"]]))
    true_means = dict(summary.group_by("group").agg(pl.col("true").mean()).iter_rows())
    for row in comparison.filter(metric="alignment").iter_rows(named=True):
        print(
            f"{row['group']}: alignment differs by {true_means[row['group']] - true_means['DMSO']:+.3f} in truth, "
            f"{row['difference']:+.3f} as measured ({row['ci_low']:+.3f} to {row['ci_high']:+.3f}), "
            f"adjusted p {row['p_adjusted']:.2g}"
        )
        found = comparison.filter(pl.col("p_adjusted") <= 0.05, group=row["group"], role="primary")
        print("  primary measures that differ:", ", ".join(found["metric"]) or "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    app = QApplication([])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FIBERSTUDIO_HOME"] = scratch
        tissues, results = Path(scratch, "tissues"), Path(scratch, "results")
        truths = write_tissues(tissues, dose_tissues(seed=arguments.seed))
        walk(tissues, results, arguments.pictures)
        print_recovery(results, truths)
    app.quit()


if __name__ == "__main__":
    main()
