"""The examples of the manual and of the public names' docstrings run."""

import doctest
import re
import shutil

import numpy as np
import pytest
import tifffile

import fiberstudio
from benchmarks.study_tissues import study_tissues, write_study
from fiberstudio.core.files import shipped
from tests.workflows.study.study_helpers import names_in, rows_of

PAGES = [shipped("docs").parent / "README.md", *sorted(shipped("docs").glob("*.md"))]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """The files that the examples name, in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fiberstudio.results.report.report_files", lambda *_: {})  # Drawn in other tests.
    write_study(tmp_path / "tissues", study_tissues((1, 128, 128), count=1))
    shutil.copy("tissues/control_1.tif", "heart.tif")
    (tmp_path / "samples.csv").write_text("file,tissue,group\ncontrol_1,1,control\ntreated_1,2,treated\n")
    (tmp_path / "labelled").mkdir()
    mask = np.tile(np.arange(128) % 32 < 3, (128, 1)).astype(np.uint8)
    tifffile.imwrite("labelled/a.tif", np.random.default_rng(0).poisson(5 + 50 * mask).astype(np.uint16))
    tifffile.imwrite("labelled/a_mask.tif", mask)
    return tmp_path


def test_the_examples_of_the_manual_run(examples):
    for page in PAGES[0], shipped("docs") / "commands.md":
        for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
            exec(example, {})
    assert names_in(examples / "results") == ["heart"] and rows_of(examples / "study" / "comparison.csv")


def test_the_examples_of_the_public_names_run(examples):
    public = [getattr(fiberstudio, name) for name in fiberstudio.__all__ if name != "__version__"]
    runner, bare = doctest.DocTestRunner(), set()
    for one in *public, fiberstudio.Analysis.save:
        names = {"fiberstudio": fiberstudio, "np": np}
        test = doctest.DocTestParser().get_doctest(one.__doc__, names, one.__name__, None, 0)
        bare |= set() if runner.run(test).attempted else {one.__name__}
    assert not runner.failures and bare <= {"Analysis", "Cancelled", "FiberStudioError"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_page_and_its_heading(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], link


def test_the_imports_that_the_manual_of_the_first_version_showed_still_work():
    from fiberstudio.project.recipes import load_recipe, save_recipe
    from fiberstudio.workflows.study.run import Options, run_study
    from fiberstudio.workflows.study.sample_files import gather_samples
    from fiberstudio.workflows.training.labels import open_dataset
    from fiberstudio.workflows.training.settings import TrainSettings
    from fiberstudio.workflows.training.train import train

    for one in load_recipe, save_recipe, Options, run_study, gather_samples, open_dataset, TrainSettings, train:
        assert getattr(fiberstudio, one.__name__) is one
    assert Options(is_study=True).design == Options().design
