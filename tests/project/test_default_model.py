from fiberstudio.project.default_model import model_for, models_behind
from fiberstudio.project.models import model_names


def test_default_stands_for_two_shipped_models():
    assert model_for("default", is_striated=False) == "default"
    assert model_for("default", is_striated=True) == model_for("Default", is_striated=True) == "striated"
    assert models_behind("default") == {"default", "striated"} <= set(model_names("fibers"))


def test_any_other_name_stands_for_itself():
    assert models_behind("mine") == {"mine"}
    assert models_behind("striated") == {"striated"}
