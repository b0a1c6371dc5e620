import errno
import json
import shutil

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
from fiberstudio.lightfield.evidence import gather_evidence, to_input
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import LightField, disc, grid_positions
from fiberstudio.project.models import list_models
from fiberstudio.workflows.lightfield import networks as lightfield_networks
from fiberstudio.workflows.lightfield import results as lightfield_results
from fiberstudio.workflows.lightfield.captures import read_capture, read_frame
from fiberstudio.workflows.lightfield.experiments import run_experiments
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


def test_simulate_takes_any_setting_by_name_even_one_with_an_option_of_its_own(tmp_path):
    settings = "--set", "kind=particles", "--set", "seed=3"
    assert lightfield("simulate", "--out", tmp_path, "--size", 32, "--grid", "hex7", *settings) == 0
    scene = json.loads((tmp_path / "scene.json").read_text(encoding="utf-8"))["simulation"]
    assert (scene["kind"], scene["seed"]) == ("particles", 3)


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
    assert objects["z_um"].to_numpy() == pytest.approx(8 * objects["disparity"].to_numpy(), abs=1e-3)
    labels, depths = (tifffile.imread(tmp_path / name) for name in ("labels.tif", "depth_um.tif"))
    assert np.bincount(labels.ravel())[1:].tolist() == objects["volume_voxels"].to_list()
    assert [depths[y, x] for _, y, x, _ in BALLS] == pytest.approx([-16, 0, 16], abs=1.5)
    assert np.array_equal(np.isfinite(depths), mask.any(axis=0))
    assert objects["volume_um3"].sum() == 0.5 * np.count_nonzero(mask) == pytest.approx(0.5 * truth.sum(), rel=0.15)
    with open_volume(tmp_path / "deconvolved.tif") as volume:
        assert volume.spacing == pytest.approx((2, 0.5, 0.5))
    assert json.loads((tmp_path / "run.json").read_text())["model_hashes"]["volume"]


@pytest.mark.parametrize("route", ["volume", "planes"])
def test_volumes_and_depths_do_not_depend_on_the_planes(capture, route):
    views, truth = read_capture(capture[0]), capture[1]
    found = []
    for planes in "-4:4:0.125", "-4:4:1", "-5:4:3", None:
        result = reconstruct(views, LightFieldSettings(route=route, disparity=planes, pixel_size=0.5, depth_scale=2))
        assert result.columns["z_um"] == pytest.approx([-4, 0, 4], abs=0.3)
        assert result.columns["volume_voxels"].all()
        found.append(result.columns["volume_um3"])
    np.testing.assert_allclose(found[1:], [found[0]] * 3, rtol=0.05)
    if route == "volume":
        assert found[0].sum() == pytest.approx(truth.sum() / 8, rel=0.1)


def test_dark_objects_are_found_inside_a_bright_field_stop(spheres):
    balls = [(8, 24, 26, 5), (22, 40, 38, 6)]
    views, truth = spheres(balls, grid_positions("hex7"), 2 * DISPARITIES, 64)
    light = ndimage.gaussian_filter(
        disc((64, 64), 29) * np.linspace(2600, 3400, 64) * np.exp(-views / 25), (0, 0.7, 0.7)
    )
    capture = Capture("bright field", np.random.default_rng(0).poisson(light + 100).astype(np.float32))
    result = reconstruct(capture, LightFieldSettings(disparity="-8:7.5:0.5"))
    assert (result.run.settings.shade, len(result.objects)) == ("dark", 2)
    assert dice(result.mask, truth) > 0.8


def test_the_scale_stays_with_the_calibration_and_a_series_is_one_batch(scenes, tmp_path, capsys):
    grid, out = tmp_path / "grid.json", tmp_path / "out"
    lightfield("calibrate", scenes / "s0" / "white.tif", "--out", grid, "--pixel-size", 0.5, "--depth-scale", 3)
    frames = np.array([tifffile.imread(scenes / name / "frame.tif") for name in ("s0", "s1")])
    tifffile.imwrite(tmp_path / "film.tif", np.stack([0 * frames, frames], 1), imagej=True, metadata={"axes": "TCYX"})
    command = "segment", tmp_path / "film.tif", "--calibration", grid, "--time", "all", "--out", out
    assert lightfield(*command) == 0
    summary = pl.read_csv(out / "summary.csv")
    assert summary["name"].to_list() == ["film_time1", "film_time2"]
    first, second = (json.loads((out / name / "run.json").read_text())["settings"] for name in summary["name"])
    assert (first["channel"], first["disparity"], second["time"]) == (2, second["disparity"], 2)
    for name, volume in summary.select("name", "total_object_volume_um3").iter_rows():
        objects = pl.read_csv(out / name / "objects.csv")
        assert volume == pytest.approx(objects["volume_um3"].sum(), rel=1e-4)
        assert objects["z_um"].to_numpy() == pytest.approx(3 * objects["disparity"].to_numpy(), abs=1e-3)
    (tmp_path / "sheet.csv").write_text("file,time\nfilm.tif,all")
    command = "segment", "--samples", tmp_path / "sheet.csv", "--calibration", grid, "--out", out
    for changes, kept in ((), 2), (("--depth-scale", 6), 0):
        capsys.readouterr()
        assert lightfield(*command, *changes) == 0
        assert capsys.readouterr().out.count("finished earlier") == kept
    doubled = pl.read_csv(out / "summary.csv")["total_object_volume_um3"]
    assert doubled.to_numpy() == pytest.approx(2 * summary["total_object_volume_um3"].to_numpy(), rel=1e-4)


def test_captures_with_groups_are_a_study_and_one_that_fails_costs_only_itself(spheres, tmp_path):
    rows = ["file,tissue,group", "broken.tif,broken,control"]
    (tmp_path / "broken.tif").write_text("no image")
    for name, length in {"control1": 40, "control2": 44, "drug1": 80, "drug2": 86}.items():
        tube = [(8, 24, 8 + 0.4 * step, 2.5) for step in range(length)]
        tifffile.imwrite(
            tmp_path / f"{name}.tif", exposed(spheres(tube, grid_positions("3x3"), np.arange(-4, 4, 0.5), 48)[0] / 5)
        )
        rows.append(f"{name}.tif,{name},{name[:-1]}")
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    options = "--disparity", "-4:4:0.5", "--fibers", "--pixel-size", 1, "--depth-scale", 2, "--out", tmp_path / "out"
    assert lightfield("segment", "--samples", tmp_path / "sheet.csv", *options) == 1
    differences = dict(pl.read_csv(tmp_path / "out" / "comparison.csv").select("metric", "difference").iter_rows())
    assert differences["total_length_um"] == pytest.approx(0.4 * 41, abs=3)
    volumes = [pl.read_csv(file)["volume_um3"].sum() for file in sorted(tmp_path.glob("out/*/objects.csv"))]
    assert differences["total_object_volume_um3"] == pytest.approx(np.mean(volumes[2:]) - np.mean(volumes[:2]))
    assert pl.read_csv(tmp_path / "out" / "drug1" / "fibers.csv").height == 1
    primary = pl.read_csv(tmp_path / "out" / "comparison.csv").filter(role="primary")["metric"]
    assert {"object_count", "median_object_volume_um3"} <= set(primary)
    assert "Objects in 4 light fields were segmented" in (tmp_path / "out" / "report.html").read_text("utf-8")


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
    assert json.loads((tmp_path / "run.json").read_text())["white_frame"]["path"].endswith("grid.white.tif")
    with open_volume(tmp_path / "mask.tif") as volume:
        assert volume.spacing == pytest.approx((10, 4, 4))
        assert dice(volume.read(), (tifffile.imread(scenes / "s0" / "truth.tif") > 0) & disc((64, 64), 30)) > 0.7


def test_a_white_frame_is_no_capture_of_its_folder_and_holds_no_objects(scenes, tmp_path):
    frames, given = tmp_path / "frames", ("--calibration", tmp_path / "grid.json", "--disparity", "-2:2:1")
    shutil.copytree(scenes / "s0", frames, ignore=shutil.ignore_patterns("views.*", "truth.*", "scene.*"))
    assert lightfield("calibrate", frames / "white.tif", "--out", tmp_path / "grid.json") == 0
    assert lightfield("segment", frames, "--out", tmp_path / "all", *given) == 0
    assert pl.read_csv(tmp_path / "all" / "summary.csv")["name"].to_list() == ["frame"]
    assert lightfield("segment", frames / "white.tif", "--out", tmp_path / "white", *given) == 0
    assert not tifffile.imread(tmp_path / "white" / "mask.tif").any()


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


def test_strips_and_blocks_give_the_networks_own_answer(spheres, monkeypatch):
    import torch

    from fiberstudio.nn import volume_strips
    from fiberstudio.nn.weights import load_module

    balls = [(8, y, x, 5) for y in range(8, 80, 17) for x in range(8, 80, 17)]
    positions, planes = grid_positions("3x3"), 2 * DISPARITIES[6:26]
    views = exposed(spheres(balls, positions, planes, 80)[0])
    evidence = gather_evidence(LightField.of(views[..., :32], positions), planes)
    path = lightfield_networks.find_network("lightfield", "volume")
    with torch.inference_mode():
        exact = load_module(path)[0](torch.from_numpy(to_input(evidence)).flatten(0, 1)[None])[0].sigmoid() * 255
    assert (exact > 128).float().mean() > 0.05
    monkeypatch.setattr(volume_strips, "_STRIP_BYTES", 0)
    for block in (24, 80, 32), (8, 16, 16):
        monkeypatch.setattr(lightfield_networks, "_BLOCK", block)
        np.testing.assert_allclose(lightfield_networks.predict_volume(path, evidence, "cpu"), exact, atol=6)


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
        (("--z-step", "2"), 2, "needs an explicit disparity"),
        (("--z-step", "2", "--depth-scale", "8", "--disparity", RANGE), 2, "only one of --depth-scale"),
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
        seen.append([int(np.load(example)[:, -1].sum()) for example in examples.planes])
        return train(examples, *rest, **options)

    monkeypatch.setattr(lightfield_study, "train_networks", spying)
    assert lightfield("evaluate", scenes, "--out", tmp_path, "--leave-one-out", "--minutes", 0.001) == 0
    sizes = [np.count_nonzero(tifffile.imread(scenes / name / "truth.tif")) for name in ("s0", "s1")]
    assert seen == [sizes[1:], sizes[:1]]
    assert pl.read_csv(tmp_path / "scores.csv")["name"].unique().sort().to_list() == ["s0", "s1"]


def test_the_papers_experiments_go_on_after_a_stop_and_draw_their_figures(tmp_path):
    scenes = 2, (24, 40, 40)
    course, stages = Course(0.0001), []
    stopping = Progress(lambda _, stage: stage.startswith("Batch size") and stopping.cancel())
    with pytest.raises(Cancelled):
        run_experiments(scenes, course, tmp_path, progress=stopping)
    table = run_experiments(scenes, course, tmp_path, progress=Progress(lambda _, stage: stages.append(stage)))
    assert not any(stage.startswith("Without") for stage in stages)
    shipped = table.filter(networks="shipped", method="vote", kind="cells")
    assert shipped["views"].to_list() == ["ideal", "reconstructed"] and shipped["dice"].min() > 0.6
    assert shipped["paper_recall"].to_list() == [0.63, 0.48]
    trials = pl.read_csv(tmp_path / "trials.csv")
    assert trials["batch_size"].n_unique() == trials["learning_rate"].n_unique() == 3
    names = {"scores.png", "curves.png", "overlay_cells-1.png", "overlay_particles-2.png"}
    assert {path.name for path in tmp_path.glob("*.png")} == names and not list(tmp_path.glob("*.checkpoints"))


def test_cotton_planes_match_the_authors(real_data):
    from fiberstudio.lightfield.capture import light_field
    from fiberstudio.lightfield.refocus import focal_stack

    folder, inner = real_data / "lightfield" / "cotton", disc((683, 683), 310)
    field = light_field(read_capture(folder), LightFieldSettings(), None)
    for number, ours in zip((6, 14, 20), focal_stack(field, np.array([-18, -10, -4])), strict=True):
        assert np.corrcoef(ours[inner], read_frame(folder / f"plane_{number}.png")[inner])[0, 1] > 0.99


def test_a_folder_of_seven_frames_needs_its_calibration(scenes, tmp_path, capsys):
    for number in range(7):
        shutil.copy(scenes / "s0" / "frame.tif", tmp_path / f"frame{number}.tif")
    assert lightfield("segment", tmp_path, "--out", tmp_path / "result") == 2
    assert "holds camera frames" in capsys.readouterr().err


@pytest.mark.parametrize(("disparity", "is_cut"), [(RANGE, False), ("-4:2:0.25", True)])
def test_a_range_that_cuts_objects_is_pointed_out(capture, disparity, is_cut):
    result = reconstruct(read_capture(capture[0]), LightFieldSettings(disparity=disparity))
    assert any("cut off" in note for note in result.run.notes) == is_cut == result.objects.touches_border.any()
