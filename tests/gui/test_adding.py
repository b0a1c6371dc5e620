import numpy as np
import pytest
import tifffile

from fiberstudio.project.study import samples_of_project
from tests.io.samples import texture

FIELDS = np.array([texture(96, 96, seed=seed) for seed in range(6)])


@pytest.mark.parametrize(("answer", "series"), [("Add all", [1, 2, 3]), ("Only the first", [1])])
def test_a_file_of_several_series_is_asked_about_once(window, drop, settle, answers, tmp_path, answer, series):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for field in FIELDS[:3]:
            writer.write(field)
    answers.append(answer)
    for _ in range(2):
        drop([tmp_path / "a.ome.tif"])
        settle()
    project = window.state.project
    assert [project.recipe_for(entry.id).series for entry in project.volumes] == series and not answers


def test_unclear_pages_are_asked_about_and_the_answer_can_be_changed(window, drop, settle, answers, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", FIELDS, metadata=None)
    answers.append("Time points")
    drop([tmp_path / "a.tif"])
    settle()
    settle()
    assert window.state.volume.axis_sizes == {"t": 6}
    window.state.change_settings(axes="zc2yx")
    settle()
    assert window.state.volume.axis_sizes == {"z": 3, "c": 2}


def test_an_unclear_folder_is_asked_about(window, drop, settle, answers, tmp_path):
    for number, field in enumerate(FIELDS[1:4], 1):
        tifffile.imwrite(tmp_path / f"Snap{number:04}.tif", field + FIELDS[0] * 6 // 10)
    answers.append("Slices of one volume")
    drop([tmp_path])
    settle()
    settle()
    assert window.state.volume.shape == (3, 96, 96)


def test_the_study_page_asks_too_and_further_series_join_their_group(window, drop, settle, answers, tmp_path):
    for seed, name in enumerate(["control_1", "control_2", "drug_1", "drug_2"]):
        with tifffile.TiffWriter(tmp_path / f"{name}.ome.tif") as writer:
            for field in FIELDS[seed : seed + 2]:
                writer.write(field)
    answers.append("Add all")
    drop([tmp_path])
    settle()
    settle()
    groups = sorted(sample.group for sample in samples_of_project(window.state.project))
    assert groups == ["control"] * 4 + ["drug"] * 4
