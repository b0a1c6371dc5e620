import numpy as np
import torch

from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import INPUTS
from fiberstudio.nn.compact import fold
from fiberstudio.nn.field_net import centerline_of
from fiberstudio.nn.pool_learner import Pool
from fiberstudio.nn.weights import load_module
from fiberstudio.project.models import find_model
from fiberstudio.simulate.camera import worsened
from fiberstudio.simulate.examples import training_examples
from fiberstudio.workflows.training.shipped import train_shipped
from fiberstudio.workflows.training.simulated_batches import with_field


def test_a_drawn_example_is_the_simulated_one_or_its_stack_upside_down():
    seed = next(seed for seed in range(99) if len(training_examples(seed)) > 1)
    example, pool = training_examples(seed, flaw=worsened)[0], Pool(5, "cpu")
    pool.add(tuple(array[:1] for array in with_field([seed])))
    inputs, worse, target, _ = pool.draw(4)
    for drawn, simulated in ((inputs[::2], example.inputs), (worse, example.worse)):
        planes = torch.from_numpy(np.array(simulated)) / BYTES_PER_UNIT
        flipped = torch.cat([planes[:-1].flip(0), planes[-1:]])
        assert not torch.equal(flipped, planes)
        assert torch.equal(drawn, fold(torch.stack([flipped, planes])))
    np.testing.assert_array_equal(centerline_of(target)[0, 0], example.centerline)


def test_a_full_pool_keeps_the_latest_examples():
    pool = Pool(5, "cpu")
    for first in (0, 4):
        numbers = np.arange(first, first + 4, dtype=np.float32)
        pool.add((np.zeros((4, 2, 2, 2, 4 * INPUTS), np.uint8), numbers, numbers))
    torch.manual_seed(0)
    assert set(pool.draw(200)[2].tolist()) == {3, 4, 5, 6, 7}


def test_the_documented_command_writes_a_model_that_opens(tmp_path):
    train_shipped(minutes=0.001, out=tmp_path, checkpoints=None, init=None, batch=2, pool=100)
    module, card = load_module(tmp_path / "default.safetensors")
    assert card.has_field
    assert card.training["steps"] >= 1
    assert module(torch.rand(1, INPUTS, 32, 32)).isfinite().all()


def test_the_documented_command_goes_on_from_a_model_without_undoing_it(tmp_path):
    shipped = find_model("default")
    train_shipped(minutes=0.001, out=tmp_path, checkpoints=None, init=shipped, batch=2, pool=100, rate=1e-5)
    images = torch.rand(1, INPUTS, 32, 32, generator=torch.manual_seed(0))
    before, after = (load_module(path)[0](images) for path in (shipped, tmp_path / "default.safetensors"))
    torch.testing.assert_close(after, before, atol=0.05, rtol=0.01)
