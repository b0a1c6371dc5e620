import numpy as np
import pytest
import torch

from fiberstudio.core.field import COS, FIELD_CELL, INPUTS, TERRITORY
from fiberstudio.nn.losses import centerline_and_field
from fiberstudio.nn.weights import load_module
from fiberstudio.project.models import find_model
from fiberstudio.simulate.camera import deconvolved
from fiberstudio.simulate.examples import training_examples
from fiberstudio.simulate.lessons import DIRECTION, Lesson
from fiberstudio.simulate.specimen import Theme
from fiberstudio.workflows.training import correcting

PIXELS = FIELD_CELL**2


@pytest.fixture(scope="module")
def former():
    module = load_module(find_model("default"))[0]
    module.gives_field = True
    return module


@pytest.fixture(scope="module")
def example():
    return training_examples(3, stack=False, theme=Theme("layers"), flaw=deconvolved)[0]


def pull(lesson, example, former):
    """How hard the loss pulls at each channel of the former model's answer."""
    parts = correcting.lesson_example(lesson, example, former)
    inputs, target, weight = (torch.from_numpy(part[None]).float() for part in parts)
    answer = former(inputs.permute(0, 3, 1, 2) / 64).detach().requires_grad_()
    centerline_and_field(answer, target, weight).backward()
    return answer.grad.abs().sum((0, 2, 3)).numpy()


def test_a_lesson_pulls_only_at_what_it_labels(example, former):
    pulls = pull(Lesson(1, False, labelled=DIRECTION), example, former)
    assert pulls[: PIXELS + COS].max() < 0.02 * pulls[PIXELS + COS :].min()


def test_a_flawed_image_is_to_get_the_answer_for_the_plain_one(example, former):
    held, through, both = (
        correcting.lesson_example(Lesson(1, False, sees_through=sees, loses_nothing=keeps), example, former)
        for sees, keeps in ((False, False), (True, False), (True, True))
    )
    plain = correcting.lesson_example(Lesson(1, False), example._replace(worse=None), former)
    assert np.array_equal(through[0], held[0]) and not np.array_equal(through[0], plain[0])
    assert np.array_equal(through[1], plain[1]) and not np.array_equal(through[1], held[1])
    np.testing.assert_array_equal(both[1][PIXELS + TERRITORY], np.maximum(held[1], plain[1])[PIXELS + TERRITORY])


def test_the_documented_command_changes_a_model_a_little(tmp_path, monkeypatch):
    monkeypatch.setattr(correcting, "_HEAD_START", 4)
    shipped = find_model("default")
    correcting.correct_shipped(init=shipped, minutes=0.001, out=tmp_path, checkpoints=None)
    images = torch.rand(1, INPUTS, 32, 32, generator=torch.manual_seed(0))
    before, after = (load_module(path)[0](images) for path in (shipped, tmp_path / "default.safetensors"))
    assert 0 < (after - before).abs().max() < 0.2
