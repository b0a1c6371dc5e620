import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from fiberstudio.cli.app import run
from fiberstudio.core.errors import Cancelled, FiberStudioError, InputError, SettingError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import read_card
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.nn.predict import Predictor
from fiberstudio.project.experiment_folder import experiment_folder, remembered
from fiberstudio.project.recipes import load_recipe
from fiberstudio.workflows.training import examples
from fiberstudio.workflows.training.experiment import run as experiment
from fiberstudio.workflows.training.experiment.report import Trial, caveats
from fiberstudio.workflows.training.experiment.settings import ExperimentSettings
from fiberstudio.workflows.training.experiment.trials import DESCRIBED, labelled_rows, trial_rows
from fiberstudio.workflows.training.labels import LEARNED, folder_dataset, simulated_dataset
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.start import start_of
from fiberstudio.workflows.training.supply import Supply

TINY = {
    "networks": "compact",
    "refiner_architecture": "compact",
    "epochs": 1,
    "thresholds": "0.3,0.7",
    "low_cuts": "0,5",
}
OPTIONS = [word for name, value in TINY.items() for word in (f"--{name.replace('_', '-')}", str(value))]
TRUE_PIXELS = 4 * 144


@pytest.fixture
def data(labelled):
    labelled("a")
    return labelled("b", seed=1)


def test_a_stopped_experiment_goes_on_to_all_its_tables_and_figures(data, tmp_path, monkeypatch, capsys):
    out, trained, train = tmp_path / "out", [], experiment.train
    monkeypatch.setattr(experiment, "train", lambda *given, **more: trained.append(train(*given, **more).path.stem))
    stopping = Progress(lambda _, stage: stage.startswith("compact unseen refiner") and stopping.cancel())
    with pytest.raises(Cancelled):
        experiment.run_experiment(folder_dataset(data), out, ExperimentSettings(**TINY), Recipe(), progress=stopping)
    assert trained == ["compact", "compact thesis refiner"] and not (out / "table.csv").exists()

    # Neither what was trained nor what was scored is done again, even in another place.
    monkeypatch.setattr(experiment, "sweep", None)
    out = shutil.move(out, tmp_path / "moved")
    assert run(["experiment", str(data), "--out", str(out), *OPTIONS]) == 0
    assert trained[2:] == ["compact unseen refiner"] and "scoring on 1 of the 2 images" in capsys.readouterr().out
    table, sweeps = pl.read_csv(out / "table.csv"), pl.read_csv(out / "sweeps.csv")
    rows = [("compact", "none"), ("compact", "thesis"), ("compact", "unseen"), ("FiberStudio", "none")]
    assert table.select("network", "refiner").rows() == rows
    assert (table["tp"] + table["fn"]).to_list() == [TRUE_PIXELS] * 4
    assert table["dice"].to_list() == pytest.approx(
        2 * table["tp"] / (table["tp"] + table["fp"] + TRUE_PIXELS), abs=1e-5
    )
    assert table["dice"][0] == pytest.approx(sweeps["dice"].max(), abs=1e-3) and len(sweeps) == 4
    assert table["centerline_f1"][-1] > 0.9 and table["threshold"][-1] == Recipe().threshold
    (scored,) = pl.read_csv(out / "scores.csv")["name"].unique()
    (learned,) = read_card(out / "models" / "compact.safetensors").training[LEARNED]
    assert [image.name != scored for image in folder_dataset(data).images if image.digest == learned] == [True]
    figures = {path.relative_to(out).as_posix() for path in out.rglob("*.png")}
    assert figures == {"sweeps.png", "refiners.png", "distributions/compact.png", f"masks/{scored}.png"}

    assert run(["experiment", str(data), "--out", str(out), *OPTIONS, "--epochs", "2"]) == 1
    assert "trained with other epochs" in capsys.readouterr().err and (out / "table.csv").exists()


def test_the_labels_are_measured_by_the_definitions_of_the_thesis(labelled):
    folder, mask = labelled(), np.zeros((96, 160), np.uint8)
    mask[np.arange(70, 20, -1), np.arange(10, 60)] = mask[40, 90:151] = mask[20:61, 120] = 255
    Image.fromarray(mask).save(folder / "masks" / "a.png")
    rows, _ = labelled_rows(folder_dataset(folder), Recipe(pixel_size=0.5), SILENT)
    found = sorted(zip(*(rows[name][0] for name in ("lengths", "angles", "junctions")), strict=True))
    assert found == [(25, pytest.approx(45), 0), (50.5, pytest.approx(0), 1)] and rows["unit"][0] == "um"


def test_a_network_runs_once_for_all_thresholds(labelled, monkeypatch):
    calls, call = [], Predictor.__call__
    monkeypatch.setattr(Predictor, "__call__", lambda model, images: calls.append(1) or call(model, images))
    rows = trial_rows(folder_dataset(labelled()), load_recipe("thesis"), [0.2, 0.5, 0.95], SILENT)
    assert len(calls) == 1 and rows["fp"][0] > rows["fp"][1] > rows["fp"][2]
    assert rows["centerline_f1"][1] > 0.9


@pytest.mark.parametrize("rule", ["thesis", "unseen"])
def test_the_refiner_of_the_thesis_sees_its_networks_own_output_and_nothing_else(labelled, rule):
    class Base:
        card = ModelCard(name="base", architecture="unet")

        def __call__(self, images):
            return np.full_like(images, 0.25)

    settings = TrainSettings(refines="base", refiner_rule=rule, augment=False, patch_size=64, batch_size=32)
    card = ModelCard(name="new", purpose="refiner", architecture="unet")
    made = examples.examples_for(folder_dataset(labelled()), card, Base(), settings, load_recipe("thesis"), SILENT)
    inputs, _, _ = next(made.batches.training(0))
    assert (inputs == 0.25).all() == (made.batches.loss is examples.bce_dice) == (rule == "thesis")


def test_simulated_examples_go_through_the_ring_of_the_thesis():
    settings, card = TrainSettings(batch_size=2, validation_share=0), ModelCard(name="new", architecture="unet")
    (plain, ridges, _), (ringed, lines, _) = (
        next(examples.examples_for(simulated_dataset(), card, None, settings, recipe, SILENT).batches.training(0))
        for recipe in (Recipe(), load_recipe("thesis"))
    )
    assert (ringed == 0).mean() > 0.3 > (plain == 0).mean() and np.array_equal(lines, ridges > 0.9)


def test_no_scored_image_is_trained_on(data, tmp_path):
    with pytest.raises(InputError, match="no image is left to train on"):
        experiment.run_experiment(folder_dataset(data), tmp_path, ExperimentSettings(train_on=str(data)), Recipe())


def test_a_network_that_cannot_be_trained_is_named(data, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise FiberStudioError("The ImageNet weights could not be downloaded.")

    monkeypatch.setattr(experiment, "train", offline)
    with pytest.raises(FiberStudioError, match=r"unet\+\+imagenet was left out. The ImageNet"):
        experiment.run_experiment(
            folder_dataset(data), tmp_path, ExperimentSettings(networks="unet++imagenet"), Recipe()
        )
    with experiment_folder(tmp_path, {"minutes": 1}):  # Nothing was trained, so any plan may follow.
        pass


def test_damaged_scores_are_computed_again(tmp_path):
    remembered(tmp_path, 1, lambda: pl.DataFrame({"a": [1]}))
    assert remembered(tmp_path, 1, lambda: pl.DataFrame({"a": [2]})).item() == 1
    (path,) = tmp_path.glob("scores/*")
    path.write_bytes(path.read_bytes()[:-20])
    assert remembered(tmp_path, 1, lambda: pl.DataFrame({"a": [3]})).item() == 3


@pytest.mark.parametrize("options", [["--networks", "vgg"], ["--thresholds", "0.5,2"], ["--low-cuts", "x"]])
def test_wrong_usage(tmp_path, options, capsys):
    assert run(["experiment", "simulated", "--out", str(tmp_path / "out"), *options]) == 2
    assert options[0][2:-1].replace("-", "_") in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_simulated_examples_are_the_same_from_other_processes():
    supply = Supply(local=False, stacks=False, ring=(0.01, None))
    here, there = (next(supply.groups(3, np.random.default_rng(0), workers)) for workers in (0, 1))
    assert np.array_equal([each.inputs for each in here], [each.inputs for each in there])
    assert len({each.inputs[0].tobytes() for each in here}) == 3


def test_refiners_can_have_a_budget_of_their_own():
    settings = ExperimentSettings(minutes=5, refiner_minutes=1, batch_size=16)
    network, refiner = settings.for_network("unet", Recipe()), settings.for_refiner("base", "thesis", Recipe())
    assert [(each.minutes, each.batch_size) for each in (network, refiner)] == [(5, 16), (1, 16)]
    settings = ExperimentSettings(epochs=6, refiner_epochs=4, patch_size=64)
    network, refiner = settings.for_network("unet", Recipe()), settings.for_refiner("base", "thesis", Recipe())
    assert [(each.epochs, each.patch_size) for each in (network, refiner)] == [(6, 64), (4, 64)]


def test_a_width_goes_to_the_networks_that_have_one():
    settings = ExperimentSettings(unet_width=4, refiner_width=2)
    network = start_of(settings.for_network("attention-unet", Recipe()))
    refiner = start_of(settings.for_refiner("default", "thesis", Recipe()))
    assert (network.module.head.in_channels, refiner.module.head.in_channels) == (4, 2)
    assert settings.for_network("unet++", Recipe()).unet_width is None
    with pytest.raises(SettingError, match="has a choice of width"):
        start_of(TrainSettings(architecture="compact", unet_width=4))


@pytest.mark.parametrize(("rule", "is_seen"), [("thesis", True), ("unseen", False)])
def test_only_the_refiner_of_the_thesis_gets_the_simulated_patches_of_its_network(rule, is_seen):
    class Base:
        card = ModelCard(name="base", architecture="unet")

        def __call__(self, images):
            return images

    def first_images(card, base, **given):
        settings = TrainSettings(batch_size=2, patch_size=64, validation_share=0, **given)
        made = examples.examples_for(simulated_dataset(), card, base, settings, load_recipe("thesis"), SILENT)
        return next(made.batches.training(0))[0][:, -1]

    card = ModelCard(name="new", purpose="refiner", architecture="unet", in_channels=2)
    learned, shown = first_images(Base.card, None), first_images(card, Base(), refines="base", refiner_rule=rule)
    assert learned.shape == (2, 64, 64) and np.array_equal(learned, shown) == is_seen


def test_on_simulated_images_the_weights_are_those_of_the_last_step(data, tmp_path, monkeypatch):
    def train(_dataset, _path, settings, *_, **__):
        raise FiberStudioError(f"held out {settings.validation_share:g}.")

    monkeypatch.setattr(experiment, "train", train)
    for train_on, share in ("simulated", 0), (None, 0.2):
        settings = ExperimentSettings(networks="unet", train_on=train_on)
        with pytest.raises(FiberStudioError, match=rf"held out {share}\.$"):
            experiment.run_experiment(folder_dataset(data), tmp_path, settings, Recipe())


def test_rows_that_would_mislead_are_named():
    def trial(network, found, threshold=None):
        unused = dict.fromkeys(["name", "fp", "fn", "tn", "mse", "centerline_f1", "fiber_f1", *DESCRIBED], 0)
        rows = pl.DataFrame({"threshold": [0.3, 0.5, 0.7], "tp": found, "dice": found, **unused})
        return Trial(network, "none", 2, ModelCard(name=network, architecture="unet"), rows, threshold)

    sound = [trial("sound", [1, 2, 1]), trial("ours", [3, 2, 1], 0.3)]
    blind, cut_short = caveats([*sound, trial("blind", [0, 0, 0]), trial("timid", [3, 2, 1])], "dice")
    assert blind.endswith("longer training: blind.") and cut_short.endswith("order: timid.")
    assert not caveats(sound, "dice")
