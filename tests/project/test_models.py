import errno
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from fiberstudio.cli.app import run
from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import read_card, read_model, write_model
from fiberstudio.core.result import RunRecord
from fiberstudio.project import models
from fiberstudio.project.recipes import load_recipe
from fiberstudio.project.staleness import wanted_now
from fiberstudio.results.freshness import REFINER, why_out_of_date

WEIGHTS = {"head.weight": np.arange(12, dtype=np.float32).reshape(3, 4), "steps": np.array(3)}
CARD = ModelCard(name="x", architecture="unet", data="three images", scores={"centerline_f1": 0.9})


@pytest.fixture
def model(tmp_path):
    write_model(WEIGHTS, CARD, tmp_path / "stain.safetensors")
    return tmp_path / "stain.safetensors"


def own_names():
    return [model.name for model in models.list_models() if not model.is_shipped]


def test_import_rename_export_and_remove_keep_the_card_and_hash(model, tmp_path, capsys):
    assert run(["models", "import", str(model)]) == 0
    assert run(["models", "rename", "STAIN", "α-actinin v1.2"]) == 0  # noqa: RUF001
    assert run(["models", "export", "α-actinin v1.2", str(tmp_path / "shared.bin")]) == 0  # noqa: RUF001
    capsys.readouterr()
    assert run(["models", "list", "--json"]) == 0
    (listed,) = [card for card in json.loads(capsys.readouterr().out) if not card["shipped"]]
    assert (listed["sha256"], listed["scores"]) == (read_card(model).sha256, CARD.scores)
    weights, card = read_model(tmp_path / "shared.bin")
    assert card.sha256 == listed["sha256"] and np.array_equal(weights["head.weight"], WEIGHTS["head.weight"])
    assert run(["models", "remove", listed["name"]]) == 0
    assert own_names() == []


def test_a_model_is_found_by_name_or_path(model):
    assert models.find_model(model) == models.find_model(model.with_suffix("")) == model
    assert models.find_model("Stain" if models.import_model(model) else "").parent == models.library_folder()
    with pytest.raises(InputError, match=r"stian: no such model.*stain"):
        models.find_model("stian")


def test_nothing_is_replaced_unasked(model):
    models.import_model(model)
    models.import_model(model, "other")
    for change in (
        lambda: models.import_model(model),
        lambda: models.rename_model("other", "Stain"),
        lambda: models.export_model("other", model),
        lambda: models.new_model_path(model),
    ):
        with pytest.raises(InputError, match="already"):
            change()
    assert own_names() == ["other", "stain"]


def test_shipped_models_are_protected(model):
    for change in (
        lambda: models.remove_model("default"),
        lambda: models.rename_model("default", "mine"),
        lambda: models.import_model(model, "Default", replace=True),
    ):
        with pytest.raises(InputError, match="ships with"):
            change()


@pytest.mark.parametrize("name", ["../up", "a/b", "nul", ".hidden", "dot.", "x" * 200, "a:b"])
def test_names_that_no_file_can_have_are_refused(model, name):
    with pytest.raises(SettingError, match="cannot be a model's name"):
        models.import_model(model, name)


def test_a_file_cut_at_any_length_is_refused(model):
    whole = model.read_bytes()
    for length in range(0, len(whole), 7):
        model.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            models.import_model(model)
    assert own_names() == []


def test_a_changed_byte_never_gives_other_weights(model):
    whole, random = model.read_bytes(), np.random.default_rng(0)
    for place in range(0, len(whole), 3):
        model.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 :])
        try:
            weights, card = read_model(model)
        except InputError:
            continue
        assert card.architecture == "unet" and np.array_equal(weights["head.weight"], WEIGHTS["head.weight"])


def test_a_pickle_is_never_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Touches()))
    with pytest.raises(InputError, match="not a FiberStudio model"):
        models.import_model(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_a_damaged_model_is_listed_and_can_be_removed(model):
    models.import_model(model).write_bytes(b"\xff" * 64)
    assert "damaged" in models.list_models()[-1].problem
    models.remove_model("stain")
    assert own_names() == []


def test_a_full_disk_leaves_the_earlier_model(model, monkeypatch):
    def fill(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = read_card(model)
    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(OSError, match=r"No space left.*stain"):
        write_model({"other": np.zeros(2)}, CARD, model)
    assert read_model(model)[1] == before and list(model.parent.iterdir()) == [model]


def test_settings_that_name_the_refiner_of_the_first_version_open_without_it(model, tmp_path):
    (tmp_path / "old.json").write_text('{"format_version": 1, "refiner": "refiner", "threshold": 0.6}')
    recipe = load_recipe(tmp_path / "old.json")
    assert (recipe.refiner, recipe.threshold) == (None, 0.6) and not models.model_names("refiner")
    then = RunRecord(recipe={"refiner": "refiner"}, refiner_hash="abc")
    assert why_out_of_date(then, wanted_now(then.recipe)) == [REFINER]
    with pytest.raises(InputError, match="Choose another name"):
        models.import_model(model, "Refiner")
