"""Designs, from the command line to the files that are handed over."""

import shutil

import numpy as np
import pdfplumber
import pytest
import tifffile
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import fiberstudio
from fiberstudio.cli.app import run
from tests.workflows.study.study_helpers import analyze, names_in, rows_of, write_mask, write_masks

ALIGNMENT = "--metric", "alignment"


def pdf_text(path):
    with pdfplumber.open(path) as pdf:
        return " ".join(" ".join(page.extract_text() for page in pdf.pages).split())


def test_a_folder_alone_gives_its_design_and_equal_names_keep_their_folders(tmp_path, capsys):
    write_masks(tmp_path / "hearts", [f"{g}/T{t}_field{f}" for g in ("Blebb", "DMSO") for t in "12" for f in "12"])
    out = tmp_path / "out"
    assert analyze(tmp_path / "hearts", "--out", out, *ALIGNMENT) == 0
    assert "DMSO (reference): n = 2, from 2 fields each: T1, T2" in capsys.readouterr().out
    names = names_in(out)
    assert (names[0], names[-1]) == ("Blebb_T1_field1", "DMSO_T2_field2")
    text = pdf_text(out / "report.pdf")
    assert text.startswith("hearts") and "Measure DMSO (n = 2) Blebb (n = 2)" in text and "Adjusted p" in text

    moved = shutil.move(tmp_path / "hearts", tmp_path / "moved")
    assert analyze(moved, "--out", out, "--no-groups") == 0 and names_in(out) == names
    write_masks(tmp_path / "more", ["wt_1", "wt_2", "ko_1", "ko_2"])
    assert analyze(tmp_path / "more", "--out", out) == 0
    assert rows_of(out / "comparison.csv")[0]["group"] == "Blebb" and len(names_in(out)) == 12


def test_an_excluded_field_keeps_its_results_and_is_listed(tmp_path):
    write_masks(tmp_path / "in", "abcde")
    rows = "a,1,x,no\nb,2,x,\nc,3,y,\nd,4,y,\ne,5,y,air bubble\n"
    (tmp_path / "s.csv").write_text(f"file,tissue,group,exclude\n{rows}")
    out = tmp_path / "out"
    assert analyze(tmp_path / "in", "--samples", tmp_path / "s.csv", "--out", out, *ALIGNMENT, "--title", "Trial") == 0
    assert (out / "e" / "fibers.csv").exists() and rows_of(out / "summary.csv")[4]["excluded"] == "air bubble"
    assert rows_of(out / "comparison.csv")[0]["n_group"] == "2"
    text = pdf_text(out / "report.pdf")
    assert text.startswith("Trial") and "e 5 y air bubble" in text and "Rests on 4 of 5 fields" in text


def test_two_depth_ranges_of_a_file_are_two_paired_samples(tmp_path):
    lines = ["file,tissue,group,first_slice,last_slice"]
    for seed in range(3):
        planes = [tifffile.imread(write_mask(tmp_path / "m.tif", spread, seed)) for spread in (0, 40)]
        tifffile.imwrite(tmp_path / f"s{seed}.tif", np.squeeze(planes), imagej=True, metadata={"axes": "ZYX"})
        lines += [f"s{seed}.tif,t{seed},top,1,1", f"s{seed}.tif,t{seed},bottom,2,2"]
    (tmp_path / "s.csv").write_text("\n".join(lines))
    out, sheet = tmp_path / "out", ("--samples", str(tmp_path / "s.csv"), *ALIGNMENT)
    assert analyze(*sheet, "--out", out, "--mode", "2d") == 0 and names_in(out)[:2] == ["s0_z1-1", "s0_z2-2"]
    (row,) = rows_of(out / "comparison.csv")
    assert row["test"] == "paired t" and float(row["difference"]) < -0.4
    assert run(["compare", str(out), *sheet]) == 0 and rows_of(out / "comparison.csv") == [row]


def test_named_regions_are_measured_apart_and_compared_within_tissues(tmp_path):
    write_masks(tmp_path / "in", "abc")
    boxes = {"centre": (40, 80), "edge": (0, 40), "edge-1": (80, 120)}
    rois = [
        ImagejRoi(roitype=ROI_TYPE.RECT, left=0, right=64, top=top, bottom=bottom, name=name)
        for name, (top, bottom) in boxes.items()
    ]
    roiwrite(tmp_path / "rois.zip", rois)
    (tmp_path / "s.csv").write_text("file,tissue,group\na,1,x\nb,2,x\nc,3,x\n")
    out, options = tmp_path / "out", ("--roi", tmp_path / "rois.zip", "--metric", "total_length_um")
    assert analyze(tmp_path / "in", "--samples", tmp_path / "s.csv", "--out", out, *options) == 0
    regions = rows_of(out / "a" / "regions.csv")
    assert [(row["region"], row["fiber_count"]) for row in regions] == [("centre", "1"), ("edge", "2")]
    recipe = fiberstudio.load_recipe(str(out / "a" / "run.json"))
    saved = fiberstudio.analyze(tmp_path / "in" / "a.tif", recipe).save(tmp_path / "from python")
    assert rows_of(saved / "regions.csv") == regions
    (row,) = rows_of(out / "regions_comparison.csv")
    assert (row["group"], row["test"]) == ("x, edge", "paired t") and 14 < float(row["difference"]) < 24
    assert "measured apart" in pdf_text(out / "report.pdf")


@pytest.mark.parametrize("reasons", ["x,x,,", "x,x,x,x"], ids=["the reference", "all"])
def test_a_study_with_a_whole_group_excluded_still_gets_its_report(tmp_path, reasons):
    (tmp_path / "summary.csv").write_text("name,alignment\na,0.1\nb,0.2\nc,0.3\nd,0.5\n")
    rows = map(",".join, zip("abcd", ["wt", "wt", "ko", "ko"], reasons.split(","), strict=True))
    (tmp_path / "s.csv").write_text("\n".join(["file,group,exclude", *rows]))
    assert run(["compare", str(tmp_path), "--samples", str(tmp_path / "s.csv")]) == 0
    assert not any(row["p_value"] for row in rows_of(tmp_path / "comparison.csv"))
    assert "No test was possible" in pdf_text(tmp_path / "report.pdf")
