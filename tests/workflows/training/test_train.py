import errno
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import fiberstudio
from benchmarks.muscle import simulated_muscle
from fiberstudio.cli.app import run
from fiberstudio.core.errors import Cancelled, InputError
from fiberstudio.core.model_file import read_card, read_model
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.verdict import Verdict
from fiberstudio.project.models import can_resume, checkpoint_folder, find_model, with_model_filters
from fiberstudio.project.recipes import load_recipe
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.workflows.training.data import split_dataset
from fiberstudio.workflows.training.evaluate import evaluate
from fiberstudio.workflows.training.held_out import compare_on_held_out
from fiberstudio.workflows.training.labels import folder_dataset, simulated_dataset
from fiberstudio.workflows.training.settings import PRESET_RECIPES, PRESETS, TrainSettings
from fiberstudio.workflows.training.train import train

QUICK = TrainSettings(epochs=3, batch_size=2, patch_size=64, device="cpu")
QUICK_OPTIONS = ["--epochs", "1", "--batch-size", "2", "--patch-size", "64"]


def stopped_after_a_check():
    progress = Progress()
    return {"progress": progress, "on_glimpse": lambda _: progress.cancel()}


def test_fine_tuning_learns_where_the_labels_put_the_fibers(labelled):
    # Labels 4 px beside the bright lines: only a model that has learned from them can agree. They lie on both sides,
    # since the model cannot tell an image from its mirror image.
    dataset = folder_dataset(labelled(mask_shift=(-4, 4), shape=(120, 128)))
    glimpses = []
    settings = QUICK.changed(epochs=40, learning_rate=0.005, patience=None)
    trained = train(dataset, "beside", settings, on_glimpse=glimpses.append)
    assert trained.verdict.before["centerline_f1"] < 0.2 < 0.7 < trained.verdict.after["centerline_f1"]
    assert "better than default" in str(trained.verdict)
    card = read_card(find_model("beside"))
    assert card.scores == trained.verdict.after and card.parent.startswith("default") and "1 image" in card.data
    assert [part.shape for part in glimpses[-1].sample] == [(64, 64)] * 3
    assert not can_resume(trained.path)


def test_a_worse_model_is_called_worse(labelled, tmp_path, capsys):
    out = tmp_path / "new"
    assert (
        run(["train", str(labelled(shape=(120, 128))), "--out", str(out), "--architecture", "compact", *QUICK_OPTIONS])
        == 0
    )
    said = capsys.readouterr().out
    assert "WORSE than default" in said and "Use it" not in said
    assert fiberstudio.analyze(np.zeros((32, 32)), fiberstudio.Recipe(model=str(out))).summary["fiber_count"] == 0


def test_the_seed_decides_the_weights_and_a_stop_does_not(labelled):
    dataset, settings = folder_dataset(labelled()), QUICK.changed(architecture="compact")
    with pytest.raises(Cancelled):
        train(dataset, "stopped", settings, **stopped_after_a_check())
    with pytest.raises(InputError, match="no such model"):
        find_model("stopped")
    runs = [("stopped", settings), ("straight", settings), ("other", settings.changed(seed=1))]
    resumed, straight, other = (train(dataset, name, each).card.sha256 for name, each in runs)
    assert resumed == straight != other


def test_a_stopped_run_is_not_resumed_on_other_labels(labelled):
    with pytest.raises(Cancelled):
        train(folder_dataset(labelled()), "mine", QUICK, **stopped_after_a_check())
    changed = folder_dataset(labelled(mask_shift=1))
    with pytest.raises(InputError, match="unfinished run with other data"):
        train(changed, "mine", QUICK)
    again, fresh = (train(changed, name, QUICK.changed(epochs=1), replace=True).history for name in ("mine", "new"))
    assert [each.training_loss for each in again.checks] == [each.training_loss for each in fresh.checks]


def test_the_verdict_is_that_of_the_saved_weights(labelled):
    dataset = folder_dataset(labelled(mask_shift=2))
    trained = train(dataset, "mine", QUICK.changed(epochs=None, minutes=0.01, learning_rate=0.01))
    held_out = split_dataset(dataset, Recipe(), trained.card, 0.2, 0, SILENT).held_out
    assert compare_on_held_out(held_out, Recipe(), Recipe(model="mine"), SILENT) == trained.verdict
    assert all(check.validation_loss for check in trained.history.checks)


def test_a_verdict_does_not_rest_on_one_fiber():
    verdict = Verdict("default", {"centerline_f1": 0.2}, {"centerline_f1": 0.9}, 1, "centerline_f1")
    assert not verdict.is_better and "Too few fibers" in str(verdict) and "better" not in str(verdict)


def test_a_second_round_starts_from_the_model_in_use_and_its_filters(labelled):
    dataset, once = folder_dataset(labelled()), QUICK.changed(epochs=1, validation_share=0)
    train(dataset, "first", once, Recipe(low_cut=40))
    second = train(dataset, "second", once, Recipe(model="first")).card
    assert second.parent.startswith("first") and second.training["filters"] == {"low_cut": 40}
    assert with_model_filters(Recipe(model="second")).low_cut == 40
    assert with_model_filters(Recipe(model="second", low_cut=None)).low_cut is None
    brought, given, none = (
        evaluate(dataset, recipe, ["second"]).scores["mse"][0]
        for recipe in (Recipe(), Recipe(low_cut=40), Recipe(low_cut=None))
    )
    assert brought == given != none
    image, out = labelled() / "images" / "a.png", labelled().parent / "out"
    assert fiberstudio.analyze(image, Recipe(model="second")).tracing.run.recipe.low_cut == 40
    assert run(["analyze", str(image), "--out", str(out), "--model", "second"]) == 0
    assert load_recipe(out / "a" / "run.json").low_cut == 40


def test_a_worse_model_does_not_replace_the_one_that_it_came_from(labelled, monkeypatch):
    dataset = folder_dataset(labelled())
    first = train(dataset, "mine", QUICK.changed(epochs=1, validation_share=0)).card
    worse = Verdict("mine", {"centerline_f1": 0.9}, {"centerline_f1": 0.2}, 50, "centerline_f1")
    monkeypatch.setattr(sys.modules[train.__module__], "compare_on_held_out", lambda *_: worse)
    second = train(dataset, "mine", QUICK.changed(epochs=1), Recipe(model="mine"), replace=True)
    assert read_card(find_model("mine")) == first and read_card(second.path).training["worse_than"] == "mine"


def test_fine_tuning_on_smooth_fibers_keeps_what_the_model_knew_of_muscle(labelled):
    trained = train(folder_dataset(labelled()), "mine", QUICK.changed(epochs=20, validation_share=0, batch_size=8))
    image, truth = simulated_muscle(Muscle(cover=0.6), 192)
    summary = fiberstudio.analyze(image, fiberstudio.Recipe(model=str(trained.path))).summary
    assert trained.card.parent.startswith("default")
    assert summary["total_length_px"] == pytest.approx(truth.length, rel=0.15)
    assert summary["sarcomere_length_px"] == pytest.approx(truth.period, rel=0.015)


def test_enough_ends_a_run_with_a_model(labelled):
    enough = threading.Event()
    trained = train(folder_dataset(labelled()), "mine", QUICK, enough=enough, on_glimpse=lambda _: enough.set())
    assert len(trained.history.checks) == 1 and trained.path.exists()


def test_a_kill_leaves_the_earlier_model_and_a_run_that_resumes(labelled, tmp_path, capsys):
    out = tmp_path / "mine.safetensors"
    earlier = train(folder_dataset(labelled()), out, QUICK.changed(epochs=1)).card
    command = ["train", str(labelled()), "--out", str(out), "--replace", *QUICK_OPTIONS[2:], "--patience", "9999"]
    with subprocess.Popen(
        [sys.executable, "-m", "fiberstudio", *command, "--epochs", "9999"], stdout=subprocess.PIPE
    ) as child:
        assert any(b"step" in line for line in child.stdout)
        time.sleep(np.random.default_rng(0).uniform(0, 0.2))
        child.kill()
    assert read_model(out)[1] == earlier
    assert run([*command, "--epochs", "2"]) == 0
    assert "from where the last run stopped" in capsys.readouterr().out
    assert read_model(out)[1].training["steps"] >= 4
    assert not list(checkpoint_folder(out).glob(".*"))


def test_a_full_disk_names_the_cause_and_the_run_resumes(labelled, tmp_path, monkeypatch, capsys):
    command = ["train", str(labelled()), "--out", str(tmp_path / "mine"), *QUICK_OPTIONS]
    write = Path.write_bytes

    def write_checkpoints_only(path, data):
        if path.parent == tmp_path:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_checkpoints_only)
        assert run(command) == 1
    assert "mine.safetensors: No space left" in capsys.readouterr().err
    assert not (tmp_path / "mine.safetensors").exists()
    assert run(command) == 0 and ", step " not in capsys.readouterr().out


def test_labels_that_vanish_during_training_do_not_cost_the_model(labelled):
    folder, notes = labelled(), []
    remove = lambda _: (folder / "images" / "a.png").unlink(missing_ok=True)  # noqa: E731
    trained = train(folder_dataset(folder), "mine", QUICK, on_glimpse=remove, progress=Progress(on_note=notes.append))
    assert trained.path.exists() and trained.verdict is None and "a.png: no such file" in notes[-1]


def test_two_programs_cannot_train_one_model(labelled, tmp_path):
    with FileLock(tmp_path / "mine.checkpoints" / "lock"), pytest.raises(InputError, match="another FiberStudio"):
        train(folder_dataset(labelled()), tmp_path / "mine", QUICK)


def test_a_refiner_does_not_learn_from_predictions_on_images_that_its_model_saw(labelled):
    dataset, notes = folder_dataset(labelled()), []
    train(dataset, "mine", QUICK.changed(epochs=1))
    for base in "default", "mine":
        trained = train(
            dataset, f"{base} mender", QUICK.changed(epochs=1, refines=base), progress=Progress(on_note=notes.append)
        )
        assert (trained.card.purpose, trained.card.in_channels) == ("refiner", 2)
        assert any("too good to learn from" in note for note in notes) == (base == "mine")


def test_the_simulator_needs_no_files():
    trained = train(simulated_dataset(), "mine", QUICK.changed(minutes=1e-6, validation_share=0))
    assert trained.card.data == "simulated tissue" and trained.card.sha256 != read_card(find_model("default")).sha256


def test_the_thesis_preset_has_the_published_settings_and_keeps_checkpoints(labelled, capsys):
    fitting = PRESETS["thesis"].for_fit("unet")
    assert (fitting.optimizer, fitting.learning_rate, fitting.epochs, fitting.minutes) == ("adam", 1e-4, 1200, None)
    assert Recipe(**PRESET_RECIPES["thesis"]) == load_recipe("thesis") and load_recipe("thesis").threshold == 0.5
    smaller = ["--architecture", "compact", "--checkpoint-epochs", "1", "--validation-share", "0", *QUICK_OPTIONS]
    assert run(["train", str(labelled()), "--out", "old way", "--preset", "thesis", *smaller]) == 0
    assert "--recipe thesis" in capsys.readouterr().out
    kept = {path.name for path in checkpoint_folder(find_model("old way")).iterdir()}
    assert kept >= {"epoch-1.safetensors", "last.safetensors", "losses.csv"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--minutes", "0"], "minutes"),
        (["--architecture", "vgg"], "architecture"),
        (["--init", "default", "--architecture", "unet"], "is a compact network"),
        (["--init", "lightfield"], "cannot be the start"),
        (["--pretrained"], "Only a new U-Net++"),
        (["--model", "default"], "--init"),
    ],
)
def test_wrong_usage(labelled, options, message, capsys):
    assert run(["train", str(labelled()), "--out", "mine", *options]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shape", "message"), [((90, 160), r"a\.png is 160 x 96.*a\.png is 160 x 90"), ((96, 160), "no fiber")]
)
def test_masks_that_cannot_be_learned_from(labelled, shape, message):
    folder = labelled()
    Image.fromarray(np.zeros(shape, np.uint8)).save(folder / "masks" / "a.png")
    with pytest.raises(InputError, match=message):
        train(folder_dataset(folder), "mine", QUICK)
