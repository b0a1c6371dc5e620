from typing import get_args

from fiberstudio.core.recipe import PARTS_OF_A_FILE, Recipe, changed_settings
from fiberstudio.core.settings import Stage


def test_every_setting_declares_what_it_affects():
    declared = [name for stage in get_args(Stage) for name in Recipe.names_with(affects=stage)]
    assert sorted(declared) == sorted(Recipe.model_fields.keys() - {"format_version"})
    assert PARTS_OF_A_FILE == ("series", "time", "channel")


def test_a_stage_depends_on_its_own_settings_and_those_of_earlier_stages():
    after = Recipe(pixel_size=2, threshold=0.77, rim_margin=3, device="cpu")
    assert changed_settings(Recipe(), after, "estimates") == ["pixel_size"]
    assert changed_settings(Recipe(), after, "tracing") == ["pixel_size", "threshold"]
    assert changed_settings(Recipe(), after, "measures") == ["pixel_size", "threshold", "rim_margin"]
