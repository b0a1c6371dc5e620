import errno
import json

import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from fiberstudio.cli.app import run
from fiberstudio.core.errors import Cancelled
from fiberstudio.core.progress import Progress
from fiberstudio.io import open_volume
from fiberstudio.lightfield.capture import Capture
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import disc, grid_positions
from fiberstudio.project.models import list_models
from fiberstudio.workflows.lightfield import networks as lightfield_networks
from fiberstudio.workflows.lightfield import results as lightfield_results
from fiberstudio.workflows.lightfield.captures import read_capture, read_frame
from fiberstudio.workflows.lightfield.reconstruct import reconstruct
from fiberstudio.workflows.lightfield.study import train_model
from fiberstudio.workflows.lightfield.training import Course

RANGE = "-4:3.75:0.25"
DISPARITIES = np.arange(-4, 4, 0.25)
BALLS = [(8, 18, 20, 5), (16, 44, 26, 6), (24, 26, 46, 4)]


def lightfield(*arguments):
    return run(["lightfield", *map(str, arguments)])


def dice(mask, truth):
    return 2 * np.sum((mask > 0) & truth) / (np.sum(mask > 0) + truth.sum())


def exposed(views):
    return np.random.default_rng(0).poisson(40 * ndimage.gaussian_filter(views, (0, 0.7, 0.7)) + 30).astype(np.uint16)


@pytest.fixture(scope="module")
def capture(spheres, tmp_path_factory):
    views, truth = spheres(BALLS, grid_positions("5x5"), DISPARITIES, 64)
    path = tmp_path_factory.mktemp("capture") / "views.tif"
    tifffile.imwrite(path, exposed(views))
    tifffile.imwrite(path.with_name("truth.tif"), truth.astype(np.uint8))
    return path, truth


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for seed in range(2):
        settings = "--set", "radius=3", "--set", "inset=1", "--seed", seed
        assert not lightfield(
            "simulate",
            "--out",
            folder / f"s{seed}",
            "--size",
            64,
            "--grid",
            "hex7",
            "--disparity",
            "-6:5.5:0.5",
            *settings,
        )
    return folder


def test_segment_writes_the_stack_the_mask_and_the_objects(capture, tmp_path):
    path, truth = capture
    scale = "--pixel-size", 0.5, "--z-step", 2, "--truth", path.with_name("truth.tif"), "--export", "deconvolved"
    assert lightfield("segment", path, "--out", tmp_path, "--grid", "5x5", "--disparity", RANGE, *scale) == 0
    mask = tifffile.imread(tmp_path / "mask.tif")
    assert tifffile.imread(tmp_path / "focal_stack.tif").shape == mask.shape == truth.shape
    assert pl.read_csv(tmp_path / "scores.csv")["dice"][0] == pytest.approx(dice(mask, truth))
    assert dice(mask, truth) > 0.88
    objects = pl.read_csv(tmp_path / "objects.csv")
    np.testing.assert_allclose(objects.select("z_px", "y_px", "x_px"), np.array(BALLS)[:, :3], atol=0.6)
    assert objects["volume_um3"].sum() == 0.5 * np.count_nonzero(mask) == pytest.approx(0.5 * truth.sum(), rel=0.2)
    with open_volume(tmp_path / "deconvolved.tif") as volume:
        assert volume.spacing == pytest.approx((2, 0.5, 0.5))
    assert json.loads((tmp_path / "run.json").read_text())["model_hashes"]["volume"]


def test_a_folder_of_seven_dark_views_with_a_proposed_range(spheres, tmp_path):
    views, _ = spheres(BALLS, grid_positions("hex7"), 2 * DISPARITIES, 64)
    for number, view in enumerate(exposed(views), 8):
        Image.fromarray(2000 - view).save(tmp_path / f"View {number}.png")
    Image.fromarray(np.zeros((5, 5), np.uint8)).save(tmp_path / "depth.png")
    assert lightfield("segment", tmp_path, "--out", tmp_path / "out", "--dark-objects") == 0
    found = pl.read_csv(tmp_path / "out" / "objects.csv").select("disparity", "y_px", "x_px")
    np.testing.assert_allclose(found, [(ball[0] / 2 - 8, *ball[1:3]) for ball in BALLS], atol=0.7)


def test_a_frame_with_a_saved_calibration_and_optics(scenes, tmp_path):
    optics = "--objective-focal", 10, "--lenslet-focal", 5, "--lenslet-pitch", 2, "--camera-pixel", 2
    assert lightfield("calibrate", scenes / "s0" / "white.tif", "--out", tmp_path / "grid.json", *optics) == 0
    saved = json.loads((tmp_path / "grid.json").read_text())
    assert (saved["pitch_px"], len(saved["centers_px"])) == (pytest.approx(64, abs=0.1), 7)
    given = "--calibration", tmp_path / "grid.json", "--disparity", "-6:5.5:0.5"
    assert lightfield("segment", scenes / "s0" / "frame.tif", "--out", tmp_path, *given) == 0
    with open_volume(tmp_path / "mask.tif") as volume:
        assert volume.spacing == pytest.approx((10, 4, 4))
        assert dice(volume.read(), (tifffile.imread(scenes / "s0" / "truth.tif") > 0) & disc((64, 64), 30)) > 0.7


@pytest.mark.parametrize("route", [("--route", "paper"), ("--merge", "mean"), ("--merge", "learned")])
def test_the_three_networks_and_their_merges(capture, tmp_path, route):
    path, truth = capture
    assert lightfield("segment", path, "--out", tmp_path, "--disparity", RANGE, "--export", "networks", *route) == 0
    mask = tifffile.imread(tmp_path / "mask.tif")
    three = np.array([tifffile.imread(tmp_path / f"network_{name}.tif") for name in "fhv"])
    assert dice(mask, truth) > 0.6
    if "learned" not in route:
        assert dice(mask, (np.median if "paper" in route else np.mean)(three, axis=0) > 0.35 * 255) > 0.99


def test_a_ready_focal_stack(capture, tmp_path):
    path, truth = capture
    lightfield("segment", path, "--out", tmp_path / "first", "--disparity", RANGE)
    assert lightfield("segment", tmp_path / "first" / "focal_stack.tif", "--out", tmp_path, "--focal-stack") == 0
    assert dice(tifffile.imread(tmp_path / "mask.tif"), truth) > 0.7


def test_fibers_are_traced_from_the_mask(spheres, tmp_path):
    tube = [(16, 52 - 0.4 * step, 12 + 0.4 * step, 2.5) for step in range(101)]
    tifffile.imwrite(tmp_path / "tube.tif", exposed(spheres(tube, grid_positions("3x3"), 2 * DISPARITIES, 64)[0] / 5))
    assert lightfield("segment", tmp_path / "tube.tif", "--out", tmp_path, "--disparity", "-8:7.5:0.5", "--fibers") == 0
    fibers = pl.read_csv(tmp_path / "tube" / "fibers.csv")
    assert fibers["angle_deg"].to_list() == pytest.approx([45], abs=3)
    assert fibers["length_px"][0] == pytest.approx(40 * np.sqrt(2), abs=6)


@pytest.mark.parametrize("route", ["volume", "planes"])
@pytest.mark.parametrize("kind", ["zero", "saturated", "nan", "noise", "photons", "shaded"])
def test_a_capture_of_nothing_gives_an_empty_mask(kind, route):
    rng, shape = np.random.default_rng(0), (7, 64, 64)
    views = {
        "zero": np.zeros(shape),
        "saturated": np.full(shape, 65535),
        "nan": np.full(shape, np.nan),
        "noise": rng.normal(-5, 3, shape),
        "photons": rng.poisson(0.05, shape),
        "shaded": rng.poisson(np.broadcast_to(np.linspace(900, 1500, 64), shape)),
    }[kind]
    result = reconstruct(Capture(kind, views.astype(np.float32)), LightFieldSettings(disparity=RANGE, route=route))
    assert not result.mask.any()
    assert lightfield_results.objects_table(result).height == 0


def test_blocks_leave_no_seams(monkeypatch):
    evidence = np.random.default_rng(0).integers(32, 200, (20, 7, 16, 150), np.uint8)
    path = lightfield_networks.find_network("lightfield", "volume")
    monkeypatch.setattr(lightfield_networks, "_as_bytes", lambda probability: np.uint8(255 * probability**0.1))
    whole = lightfield_networks.predict_volume(path, evidence, "cpu")
    monkeypatch.setattr(lightfield_networks, "_BLOCK", (8, 16, 40))
    assert np.ptp(whole) > 50
    np.testing.assert_allclose(lightfield_networks.predict_volume(path, evidence, "cpu"), whole.astype(int), atol=6)


@pytest.mark.parametrize("axes", ["ZYX", "TYX", "CYX", "TZYX"])
def test_views_are_found_along_any_axis(tmp_path, axes):
    views = np.random.default_rng(0).integers(0, 999, (9, 16, 16), np.uint16)
    stored = views.reshape(3, 3, 16, 16) if len(axes) == 4 else views
    tifffile.imwrite(tmp_path / "v.tif", stored, imagej=True, metadata={"axes": axes})
    assert np.array_equal(read_capture(tmp_path / "v.tif", LightFieldSettings(grid="3x3")).planes, views)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("--grid", "3x3"), 1, "holds 25 picture"),
        (("--grid", "five"), 2, "not a grid"),
        (("--disparity", "4:-4:1"), 2, "MIN must not exceed"),
        (("--model", "absent"), 1, "no such model"),
        (("--model", "lightfield-f"), 1, "not a light-field volume network"),
        (("--calibration", "absent.json"), 1, "absent.json"),
        (("--export", "movie"), 2, "no export called"),
        (("--channel", "2"), 1, "1 channel"),
        (("--focal-stack", "--disparity", "0:3:1"), 1, "not a focal stack of that range"),
    ],
)
def test_mistakes_get_one_line(capture, tmp_path, capsys, options, code, words):
    assert lightfield("segment", capture[0], "--out", tmp_path / "out", *options) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not (tmp_path / "out").exists()


def test_a_full_disk_leaves_the_earlier_result(capture, tmp_path, monkeypatch, capsys):
    lightfield("segment", capture[0], "--out", tmp_path, "--disparity", "-1:1:0.25")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(lightfield_results, "write_csv", full)
    assert lightfield("segment", capture[0], "--out", tmp_path, "--disparity", "0:0:1") == 1
    assert "No space left" in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_stopped_training_leaves_no_model_and_goes_on(scenes):
    course = Course(0.005, init="lightfield")
    stopping = Progress(lambda _, stage: stage == "Running the three networks" and stopping.cancel())
    with pytest.raises(Cancelled):
        train_model(scenes, "mine", course, progress=stopping)
    assert all(model.is_shipped for model in list_models())
    stages = []
    paths = train_model(scenes, "mine", course, progress=Progress(lambda _, stage: stages.append(stage)))
    assert stages.index("Running the three networks") < stages.index("Training")
    assert sorted(model.path for model in list_models() if not model.is_shipped) == sorted(paths)
    assert "mine" in lightfield_networks.model_names()


def test_evaluation_scores_every_route(scenes, tmp_path):
    assert lightfield("evaluate", scenes / "s0", "--out", tmp_path) == 0
    scores = dict(pl.read_csv(tmp_path / "scores.csv").select("method", "dice").iter_rows())
    assert {"F", "H", "V", "vote", "mean", "learned"} < scores.keys()
    assert scores["volume"] > scores["thresholded focal stack"] > 0


def test_leaving_one_out_trains_without_that_scene(scenes, tmp_path, monkeypatch):
    from fiberstudio.workflows.lightfield import study as lightfield_study

    seen, train = [], lightfield_study.train_networks

    def spying(examples, *rest, **options):
        seen.append([int(example[:, -1].sum()) for example in examples])
        return train(examples, *rest, **options)

    monkeypatch.setattr(lightfield_study, "train_networks", spying)
    assert lightfield("evaluate", scenes, "--out", tmp_path, "--leave-one-out", "--minutes", 0.001) == 0
    sizes = [np.count_nonzero(tifffile.imread(scenes / name / "truth.tif")) for name in ("s0", "s1")]
    assert seen == [sizes[1:], sizes[:1]]
    assert pl.read_csv(tmp_path / "scores.csv")["name"].unique().sort().to_list() == ["s0", "s1"]


def test_cotton_planes_match_the_authors(real_data):
    from fiberstudio.lightfield.capture import light_field
    from fiberstudio.lightfield.refocus import focal_stack

    folder, inner = real_data / "lightfield" / "cotton", disc((683, 683), 310)
    field = light_field(read_capture(folder), LightFieldSettings(), None)
    for number, ours in zip((6, 14, 20), focal_stack(field, np.array([-18, -10, -4])), strict=True):
        assert np.corrcoef(ours[inner], read_frame(folder / f"plane_{number}.png")[inner])[0, 1] > 0.99
