import random
from contextlib import suppress

import pytest

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord
from fiberstudio.project.recipes import load_recipe, save_recipe

RECIPE = Recipe(
    channel="\N{GREEK SMALL LETTER ALPHA}-actinin", low_cut=20, regions=[Region(points=[(0, 0), (0, 9), (9, 9)])]
)


def test_names():
    assert load_recipe("default") == Recipe()
    assert load_recipe("Thesis").method == "thesis"
    with pytest.raises(SettingError, match="default, thesis"):
        load_recipe("thesys")


def test_a_saved_recipe_and_an_earlier_run(tmp_path):
    save_recipe(RECIPE, tmp_path / "mine.json")
    (tmp_path / "run.json").write_text(RunRecord(recipe=RECIPE).model_dump_json(), encoding="utf-8")
    assert load_recipe(str(tmp_path / "mine.json")) == load_recipe(tmp_path / "run.json") == RECIPE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_people_type_it(tmp_path, encoding):
    text = '{\r\n "Fiber width": "1.5",\r\n "--pixel-size": 0.2,\r\n "MODE": "2D"\r\n}\r\n\r\n'
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    recipe = load_recipe(tmp_path / "a.json")
    assert recipe == Recipe(fiber_width=1.5, pixel_size=0.2, mode="2d")
    assert recipe.model_fields_set == {"fiber_width", "pixel_size", "mode"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"fibre_width": 2}', "Did you mean fiber_width"),
        ('{"fiber_width": -2}', "fiber_width: .*greater"),
        ('{"fiber_width": "1,5"}', "fiber_width: .*number"),
        ('{"fiber_width": NaN}', "fiber_width: .*finite"),
        ('{"fiber_width": true}', "fiber_width"),
        ('{"fiber_width": 2, "Fiber_Width": 3}', "given twice"),
        ('{"format_version": 2, "novelty": 1}', "Update FiberStudio"),
        ('{"format_version": 2, "recipe": {}}', "Update FiberStudio"),
        ('{"mode": "2d",\n}', "line 2"),
        ("[1, 2]", "not a recipe"),
        pytest.param("[" * 100_000, "not a readable", id="deep"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(SettingError, match=rf"a\.json: .*{message}"):
        load_recipe(tmp_path / "a.json")


def test_a_recipe_cut_at_any_length_is_refused(tmp_path):
    whole = RECIPE.model_dump_json(exclude_unset=True).encode()
    for length in range(len(whole)):
        (tmp_path / "a.json").write_bytes(whole[:length])
        with pytest.raises(SettingError):
            load_recipe(tmp_path / "a.json")


def test_null_is_the_default_and_a_version_may_be_quoted(tmp_path):
    (tmp_path / "a.json").write_text('{"format_version": "1", "threshold": null, "mode": null, "low_cut": null}')
    assert load_recipe(tmp_path / "a.json") == Recipe()


def test_a_recipe_with_changed_bytes_is_read_or_refused(tmp_path):
    chance = random.Random(0)
    for _ in range(300):
        damaged = bytearray(RECIPE.model_dump_json().encode())
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        (tmp_path / "a.json").write_bytes(damaged)
        with suppress(SettingError):
            load_recipe(tmp_path / "a.json")
