import json

import polars as pl
import pytest

from fiberstudio import open_volume
from fiberstudio.cli.app import run


@pytest.mark.parametrize("file_format", ["tif", "ims"])
def test_simulate_writes_a_calibrated_image_and_its_truth(tmp_path, file_format):
    options = ["--shape", "4,90,120", "--seed", "3", "--format", file_format, "--set", "spacing=2,0.5,0.5"]
    assert run(["simulate", "--out", str(tmp_path), *options]) == 0
    with open_volume(tmp_path / f"tissue.{file_format}") as volume:
        assert volume.shape == (4, 90, 120)
        assert volume.spacing == pytest.approx((2, 0.5, 0.5))
    assert 100 < pl.read_csv(tmp_path / "truth_traces.csv")["x_px"].max() <= 119.5
    assert json.loads((tmp_path / "truth.json").read_text())["seed"] == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shape", "5,5"], "three sizes"),
        (["--shape", "0,5,5"], "sides start at 1"),
        (["--set", "colour=red"], "colour"),
    ],
)
def test_wrong_usage_exits_with_2(tmp_path, capsys, options, cause):
    assert run(["simulate", "--out", str(tmp_path), *options]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_mistyped_command_opens_no_window(capsys):
    assert run(["analyse"]) == 2
    assert "No such command" in capsys.readouterr().err


def test_the_demo_finds_the_tissue_it_simulated(tmp_path):
    assert run(["demo", "--out", str(tmp_path)]) == 0
    (summary,) = pl.read_csv(tmp_path / "summary.csv").iter_rows(named=True)
    assert summary["mean_angle_deg"] == pytest.approx(12, abs=4)
    assert summary["sarcomere_length_um"] == pytest.approx(2.1, rel=0.03)
