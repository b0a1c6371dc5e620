import numpy as np
import openpyxl
import polars as pl
import pytest

import fiberstudio
from fiberstudio import Recipe
from fiberstudio.cli.app import run
from fiberstudio.core.errors import InputError
from fiberstudio.export.movie_picture import shortening_map
from fiberstudio.io.identity import identify
from fiberstudio.metrics.definitions import define
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.project.samples import read_samples
from fiberstudio.project.store import Project
from fiberstudio.project.study import load_samples, save_samples
from fiberstudio.results.record import saved_run
from fiberstudio.workflows.measure import measure
from fiberstudio.workflows.projects import remeasure
from tests.drawn import box
from tests.stained import myofibrils, squeezed, twitches, write_channels

RECIPE = Recipe(time="all")


def write_movie(path, frames, interval):
    return write_channels(path, {"actinin": np.array(frames)}, (1, 0.2, 0.2), "TCYX", TimeIncrement=interval)


@pytest.fixture(scope="module")
def beating(tmp_path_factory):
    """The upper half shortens by 10% and the lower by 4%, twice, while the picture drifts and bleaches."""
    still, random, frames = myofibrils(period=10), np.random.default_rng(0), []
    for time, share in enumerate(twitches(18, [4, 12], rise=3, fall=4)):
        halves = [squeezed(still, share * most, drift=(0, 0.3 * time)) for most in (0.1, 0.04)]
        frames.append(random.poisson(5 + 200 * 0.98**time * np.vstack([halves[0][:102], halves[1][102:]])))
    return fiberstudio.analyze(write_movie(tmp_path_factory.mktemp("movie") / "heart.ome.tif", frames, 0.05), RECIPE)


def test_the_beats_of_a_region_are_those_of_its_muscle(beating):
    for region, shortening in (box(0, 0, 80, 200), 0.1), (box(125, 0, 160, 200), 0.04):
        result = remeasure(beating.tracing, [], RECIPE.changed(regions=[region]))
        beats, times, summary = result.extra_tables["beats"], result.extra_tables["times"], result.summary
        assert beats["peak_time"].to_list() == [5, 13] and summary["beat_count"] == 2
        assert beats["shortening"].to_list() == pytest.approx([shortening] * 2, rel=0.05)
        assert summary["resting_sarcomere_length_um"] == pytest.approx(2, rel=0.02)
        assert summary["beat_interval_s"] == pytest.approx(0.4, abs=0.01)
        assert summary["time_to_half_relaxation_s"] == pytest.approx(0.1, abs=0.015)
        assert times["shortening"].max() == pytest.approx(shortening, rel=0.05)
        assert (times["total_length_um"] < 0.7 * beating.extra_tables["times"]["total_length_um"]).all()


def test_a_project_keeps_the_choice_of_all_time_points(tmp_path):
    with Project.new() as project:
        key = project.add_volume(identify(write_movie(tmp_path / "a.ome.tif", np.ones((2, 32, 32)), 0.05))).id
        project.change_settings(key, time="all")
        assert project.recipe.all_times


def test_a_sample_sheet_asks_for_all_time_points_row_by_row(tmp_path):
    frames = np.zeros((3, 40, 80))
    for time, frame in enumerate(frames):
        frame[19:22, 10 : 30 + 20 * time] = 200
    for name in "ab":
        write_movie(tmp_path / f"{name}.ome.tif", frames, 0.05)
    sheet, out = tmp_path / "sheet.csv", tmp_path / "out"
    sheet.write_text("file,Time point\na.ome.tif, All\nb.ome.tif,2\n")
    assert not run(["analyze", "--samples", str(sheet), "--from-mask", "--out", str(out)])
    (times,) = out.glob("*/times.csv")
    assert times.parent.name == "a"
    assert np.diff(pl.read_csv(times)["total_length_um"]) == pytest.approx([4, 4], abs=0.1)
    with Project.new() as project:
        load_samples(project, read_samples(sheet), tmp_path)
        save_samples(project, sheet)
    assert [sample.settings for sample in read_samples(sheet)] == [{"time": 1, "all_times": True}, {"time": 2}]


def test_a_study_of_movies_compares_their_beats_and_lists_them_in_its_workbook(tmp_path):
    still, random = myofibrils((96, 128), period=10), np.random.default_rng(0)
    for name, most in {"control_1": 0.1, "control_2": 0.12, "drug_1": 0.05, "drug_2": 0.07}.items():
        frames = [squeezed(still, most * share) for share in twitches(7, [3], rise=2, fall=2)]
        write_movie(tmp_path / f"{name}.ome.tif", random.poisson(5 + 200 * np.array(frames)), 0.05)
    out = tmp_path / "out"
    assert not run(["analyze", str(tmp_path), "--time", "all", "--metric", "shortening", "--out", str(out)])
    assert pl.read_csv(out / "comparison.csv")["difference"].item() == pytest.approx(-0.05, abs=0.005)
    book = openpyxl.load_workbook(out / "results.xlsx")
    assert (book["times"].max_row, book["beats"].max_row) == (1 + 4 * 7, 1 + 4)


def test_the_map_shows_where_it_shortens(beating):
    pieces = beating.extra_tables["shortening"]
    assert pieces.filter(pl.col("y_px") < 80)["shortening"].to_numpy() == pytest.approx(0.1, abs=0.015)
    assert pieces.filter(pl.col("y_px") > 125)["shortening"].to_numpy() == pytest.approx(0.04, abs=0.015)
    # The key runs from blue to yellow.
    picture = np.array(shortening_map(beating, 200), float)
    yellowness = picture[..., 0] - picture[..., 2]
    assert yellowness[:80].mean() > 0 > yellowness[125:160].mean()


def test_a_stored_movie_gives_every_time_point_and_file_again(beating, tmp_path):
    save_tracing(beating.tracing, tmp_path / "stored.npz")
    again = measure(load_tracing(tmp_path / "stored.npz"))
    (tmp_path / "stored.npz").unlink()
    assert again.summary == beating.summary
    row = again.extra_tables["times"].row(4, named=True)
    assert again.at(5).summary.items() <= row.items() and row["time_s"] == pytest.approx(0.2)
    with pytest.raises(InputError, match="Choose 1 to 18"):
        again.at(19)
    folder = again.save(tmp_path / "out", kinds=["xlsx"])
    for name, table in beating.extra_tables.items():
        assert again.extra_tables[name].equals(table) and len(pl.read_csv(folder / f"{name}.csv")) == len(table)
        assert all(map(define, table.columns))
    assert (folder / "times.png").exists()


def test_a_dark_first_frame_costs_no_beat(tmp_path):
    still, random = myofibrils(period=10), np.random.default_rng(0)
    frames = [0 * still, *(squeezed(still, 0.1 * share) for share in twitches(8, [3], rise=2, fall=3))]
    result = fiberstudio.analyze(
        write_movie(tmp_path / "a.ome.tif", random.poisson(5 + 200 * np.array(frames)), 0.05), RECIPE
    )
    assert result.extra_tables["beats"].select("peak_time", "shortening").rows() == [(5, pytest.approx(0.1, rel=0.05))]


def test_hours_between_time_points_are_no_beats(beating):
    assert remeasure(beating.tracing, [], RECIPE.changed(frame_interval=3600)).summary["beat_count"] == 0


def test_growth_is_measured_with_the_levels_of_a_time_point_that_shows_something(tmp_path):
    grown, random = myofibrils(striped=False), np.random.default_rng(0)
    frames = [random.poisson(5 + 200 * grown * (np.arange(160) < rows)[:, None]) for rows in (0, 82, 160)]
    path = write_movie(tmp_path / "days.ome.tif", frames, 86400)
    assert not run(["analyze", str(path), "--time", "all", "--out", str(tmp_path / "out")])
    times = pl.read_csv(tmp_path / "out" / "days" / "times.csv")
    assert times["time_s"].to_list() == [0, 86400, 172800]
    empty, half, whole = times["total_length_um"]
    assert 0 == empty < half < whole
    assert saved_run(tmp_path / "out" / "days").estimates.levels_time > 1
    assert (tmp_path / "out" / "days" / "beats.csv").read_text().startswith("beat,peak_time,shortening,")
    assert pl.read_csv(tmp_path / "out" / "days" / "beats.csv").is_empty()
