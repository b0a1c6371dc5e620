import shutil
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
import tifffile

from benchmarks.study_tissues import study_tissues, write_study
from fiberstudio import Options, Recipe
from fiberstudio import analyze as analyze_file
from fiberstudio.cli.app import run
from fiberstudio.core.edits import Delete
from fiberstudio.core.model_file import read_model, write_model
from fiberstudio.project.models import find_model
from fiberstudio.project.store import Project
from fiberstudio.project.study import add_samples, set_labels
from fiberstudio.results.record import saved_runs
from fiberstudio.workflows import method as analyze_module
from fiberstudio.workflows.study.project import run_project
from tests.workflows.study.study_helpers import analyze, contents, names_in, rows_of, write_mask, write_masks

HOSTILE = "=1+1 <b>$x$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three against three, with a second field of one tissue that has another pixel size."""
    folder, lines = tmp_path_factory.mktemp("study"), ["file,tissue,group"]
    for seed in range(6):
        write_mask(folder / "in" / f"m{seed}.tif", 5 if seed < 3 else 35, seed)
        lines.append(f"m{seed}.tif,t{seed},{'control' if seed < 3 else HOSTILE}")
    write_mask(folder / "in" / "extra.tif", 5, 9, pixel=0.7)
    (folder / "s.csv").write_text("\n".join([*lines, "extra,t0,control"]))
    options = "--metric", "alignment,mean_length_um", "--csv", "semicolon", "--min-length", 2
    assert analyze(folder / "in", "--samples", folder / "s.csv", "--out", folder / "out", *options) == 0
    return folder


def test_the_workbook_holds_the_whole_study_and_names_stay_text(study):
    book = openpyxl.load_workbook(study / "out" / "results.xlsx")
    assert book.sheetnames == [
        *("Results", "Means", "By tissue", "Prism", "By image"),
        *("summary", "comparison", "tissues", "fibers", "slices", "junctions", "histograms", "definitions", "settings"),
    ]
    assert [cell.value for cell in book["By tissue"][1]] == [
        "Tissue",
        "Group",
        "Fields",
        "Alignment",
        "Mean length (µm)",
    ]
    assert [cell.number_format for cell in book["By tissue"][2][3:]] == ["#,##0.000", "#,##0.0"]
    assert book["Prism"]["B2"].number_format == "General"
    prism, tested = list(book["Prism"].values), [row[3] for row in book["By tissue"].values][1:]
    assert prism[:4] == [("Measure", "control", HOSTILE), *zip(["Alignment"] * 3, tested[:3], tested[3:], strict=True)]
    assert [book[name].max_row - 1 for name in ("summary", "comparison", "tissues", "fibers")] == [7, 2, 6, 21]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert HOSTILE in [cell.value for cell in cells] and all(cell.data_type != "f" for cell in cells)
    headings, *fibers = book["fibers"].values
    saved = [float(row["length_um"].replace(",", ".")) for row in rows_of(study / "out" / "m4" / "fibers.csv", ";")]
    assert [fiber[headings.index("length_um")] for fiber in fibers if fiber[0] == "m4"] == saved
    row = rows_of(study / "out" / "comparison.csv", ";")[0]
    assert (row["group"], row["n_reference"]) == (f"'{HOSTILE}", "3")
    assert float(row["difference"].replace(",", ".")) == pytest.approx(book["comparison"]["F2"].value)


def test_the_report_stands_alone_and_tells_what_ran(study):
    page = Page(study / "out" / "report.html")
    assert all(link.startswith("data:") for link in page.links) and "script" not in page.tags
    assert sum("jpeg" in link[:20] for link in page.links) == 7
    for words in HOSTILE, "0.7 µm in extra", "binary masks", "shorter than 2 µm", "Welch", "control: n = 3", "averaged":
        assert words in page.text
    assert "network" not in page.text and "permutation" not in page.text
    figure = (study / "out" / "figures" / "alignment.svg").read_bytes()
    assert b64decode(page.links[0].split(",")[1]) == figure.replace(b"\r\n", b"\n")
    assert HOSTILE in "".join(ElementTree.fromstring(figure).itertext())


def test_compare_afterwards_agrees_even_where_the_folder_has_moved(study, tmp_path):
    out = shutil.copytree(study / "out", tmp_path / "moved")
    command = ["compare", str(out), "--samples", str(shutil.copy(study / "s.csv", tmp_path)), "--metric", "alignment"]
    assert run([*command, "--metric", "mean_length_um"]) == 0
    assert contents(out, "*.csv") == contents(study / "out", "*.csv")
    assert run([*command, "--test", "permutation"]) == 0
    assert not (out / "figures" / "mean_length_um.svg").exists()
    assert "exact permutation" in Page(out / "report.html").text


def test_one_file_can_give_several_samples(tmp_path):
    planes = [tifffile.imread(write_mask(tmp_path / "m.tif", spread)) for spread in (0, 40)]
    tifffile.imwrite(tmp_path / "m.tif", np.squeeze(planes), imagej=True, metadata={"axes": "TYX"})
    (tmp_path / "s.csv").write_text("file,time\nm.tif,1\nm.tif,2\n")
    assert analyze("--samples", tmp_path / "s.csv", "--out", tmp_path / "out") == 0
    first, second = rows_of(tmp_path / "out" / "summary.csv")
    assert (first["name"], second["name"]) == ("m_time1", "m_time2")
    assert float(first["alignment"]) > 0.9 > 0.5 > float(second["alignment"])
    for time in 1, 2, 1, 2:
        assert analyze(tmp_path / "m.tif", "--time", time, "--out", tmp_path / "in turn") == 0
    assert names_in(tmp_path / "in turn") == ["m", "m_time2"]


def test_a_study_sets_its_former_samples_aside_and_compares_no_other_results(tmp_path):
    out, sheet = tmp_path / "out", tmp_path / "s.csv"
    assert analyze(write_masks(tmp_path / "in", "abc")[2], "--out", out) == 0
    for listed in "a,1,x\nb,2,x", "a,1,x":
        sheet.write_text(f"file,tissue,group\n{listed}\n")
        assert analyze(tmp_path / "in", "--samples", sheet, "--out", out) == 0
    assert [(row["name"], row["group"]) for row in rows_of(out / "summary.csv")] == [("a", "x"), ("c", "")]
    assert list(saved_runs(out)) == ["a", "c"] and len(list(out.glob("superseded/* b/run.json"))) == 1


@pytest.fixture
def images(tmp_path):
    tissues = study_tissues((1, 128, 128), count=1)
    write_study(tmp_path / "in", tissues)
    return [str(tmp_path / "in" / f"{name}.tif") for name in tissues]


def test_the_numbers_of_a_volume_do_not_depend_on_its_companions(images, tmp_path):
    with Project.new() as project:
        add_samples(project, [Path(image) for image in images])
        set_labels(project, {entry.id: {"group": "one"} for entry in project.volumes})
        run_project(project, tmp_path / "study", Options())
        assert project.recipe == Recipe()
    together = saved_runs(tmp_path / "study")
    assert len({one.estimates.fiber_width for one in together.values()}) == 3
    for image, one in zip(images, (together[Path(image).stem] for image in images), strict=True):
        assert one.summary == analyze_file(image).summary and one.recipe == Recipe()


def test_a_batch_prepares_each_file_once_loads_the_model_once_and_notices_a_new_one(images, tmp_path, monkeypatch):
    from fiberstudio.nn import predict

    prepared, loaded, prepare, load = [], [], analyze_module.prepare, predict.load_module
    monkeypatch.setattr(analyze_module, "prepare", lambda *given, **more: prepared.append(1) or prepare(*given, **more))
    monkeypatch.setattr(predict, "load_module", lambda path: loaded.append(path.stem) or load(path))
    weights, card = read_model(find_model("default"))
    model = tmp_path / "mine.safetensors"
    command = ["analyze", *images, "--out", str(tmp_path / "out"), "--model", str(model)]
    write_model(weights, card, model)
    assert run(command) == run(command) == 0
    assert (len(prepared), loaded.count("mine")) == (3, 1)
    new = write_model({name: array * array.dtype.type(0.99) for name, array in weights.items()}, card, model)
    assert run(command) == 0
    assert {one.model_hash for one in saved_runs(tmp_path / "out").values()} == {new.sha256}


def test_striated_volumes_are_not_redone_and_the_methods_name_their_model(images, tmp_path, capsys):
    command = ["analyze", images[0], "--out", str(tmp_path / "out"), "--striation-period", "2.4"]
    assert run(command) == run([*command, "--export", "report"]) == 0
    assert "finished earlier" in capsys.readouterr().out
    model = read_model(find_model("default"))[1]
    assert f"“default” (SHA-256 {model.sha256[:12]})" in Page(tmp_path / "out" / "report.html").text


def test_a_project_is_analysed_with_its_corrections_and_never_loses_them(tmp_path):
    path, out = tmp_path / "p.fiberproj", tmp_path / "out"
    with Project.new() as project:
        add_samples(project, write_masks(tmp_path / "in", "ab"))
        project.change_settings(None, from_mask=True)
        project.save(path)
    assert analyze(path, "--out", out) == 0
    with Project.open(path) as project:
        project.set_edits(project.volumes[0].id, [Delete(fibers=(1,))])
        project.save()

    def counts():
        return [row["fiber_count"] for row in rows_of(out / "summary.csv")]

    assert analyze(path, "--out", out) == 0 and counts() == ["2", "3"]
    assert analyze(path, "--out", out, "--min-length", 2) == 0 and counts() == ["2", "3"]
    assert analyze(path, "--out", out) == 0 and counts() == ["2", "3"]
    write_mask(tmp_path / "in" / "b.tif", lines=4)
    assert analyze(path, "--out", out) == 0 and counts() == ["2", "4"]
    assert analyze(path, "--out", out, "--redo") == 0 and counts() == ["2", "4"] and names_in(out) == ["a", "b"]
