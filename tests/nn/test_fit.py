from itertools import count, repeat

import numpy as np
import pytest
import torch

from fiberstudio.core.errors import Cancelled, FiberStudioError, InputError
from fiberstudio.core.fitting import CHECKPOINT_NAME, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import Progress
from fiberstudio.nn import losses
from fiberstudio.nn.architectures import build
from fiberstudio.nn.fit import fit
from fiberstudio.nn.optimizers import learning_rate
from fiberstudio.nn.weights import load_module, weights_of

CARD = ModelCard(name="tiny", architecture="unet", options={"width": 4, "depth": 1})


def network(card=CARD):
    torch.manual_seed(0)
    return build(card)


def batch(seed):
    images = np.random.default_rng(seed).random((4, 1, 16, 16), np.float32)
    return images, (images > 0.7).astype(np.float32), np.ones_like(images)


def batches(first_step):
    return map(batch, count(first_step))


def settings(**changes):
    return FitSettings(**{"minutes": None, "epochs": 4, "learning_rate": 0.02, "device": "cpu", **changes})


def same_weights(first, second):
    return all(np.array_equal(array, weights_of(second)[name]) for name, array in weights_of(first).items())


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "adamax", "muon"])
def test_each_optimizer_learns(optimizer):
    history = fit(network(), batches, settings(optimizer=optimizer), epoch_steps=8)
    assert history.step == 32
    assert history.checks[-1].training_loss < 0.8 * history.checks[0].training_loss


@pytest.mark.parametrize("card", [CARD, ModelCard(name="c", architecture="compact", in_channels=1)])
def test_a_stopped_run_resumes_to_the_same_weights(card, tmp_path):
    chosen = settings(optimizer="muon", epochs=2)
    straight, resumed = network(card), network(card)
    fit(straight, batches, chosen, epoch_steps=3)
    progress = Progress(lambda fraction, _: progress.cancel() if fraction > 0.4 else None)
    with pytest.raises(Cancelled):
        fit(network(card), batches, chosen, epoch_steps=3, folder=tmp_path, progress=progress)
    assert not same_weights(straight, resumed)
    assert fit(resumed, batches, chosen, epoch_steps=3, folder=tmp_path).step == 6
    assert same_weights(straight, resumed)


def test_it_stops_early_and_keeps_the_best_weights(tmp_path):
    images, target, weight = batch(99)
    module, chosen = network(), settings(epochs=50, patience=3, checkpoint_epochs=(2,))
    opposite = [(images, 1 - target, weight)]
    history = fit(module, batches, chosen, validation=opposite, epoch_steps=2, folder=tmp_path, card=CARD)
    assert history.stopped_early and history.step == history.best.step + 6
    assert history.best.validation_loss == min(check.validation_loss for check in history.checks)
    assert same_weights(module, load_module(tmp_path / "best.safetensors")[0])
    assert not same_weights(module, load_module(tmp_path / "last.safetensors")[0])
    assert (tmp_path / "epoch-2.safetensors").exists()


def test_a_budget_of_time_ends_an_endless_run():
    assert fit(network(), repeat(batch(0)), FitSettings(minutes=1e-6, device="cpu")).step == 1


def test_a_frozen_encoder_does_not_change():
    module, before = network(), weights_of(network())
    fit(module, batches, settings(encoder_rate=0, epochs=1), epoch_steps=2)
    changed = {name.split(".")[0] for name, array in weights_of(module).items() if (array != before[name]).any()}
    assert changed == {"decoder", "head"}


@pytest.mark.parametrize("fits", [1, 0])
def test_the_batch_shrinks_when_memory_runs_out(fits):
    def refuse(_, inputs):
        if len(inputs[0]) > fits:
            raise torch.OutOfMemoryError("CUDA out of memory")

    module, notes = network(), []
    module.register_forward_pre_hook(refuse)
    arguments = {"epoch_steps": 2, "validation": [batch(9)], "progress": Progress(on_note=notes.append)}
    if fits:
        assert fit(module, batches, settings(epochs=1), **arguments).step == 2
        assert "1 at a time" in notes[-1]
    else:
        with pytest.raises(FiberStudioError, match="Out of memory on cpu"):
            fit(module, batches, settings(epochs=1), **arguments)


def test_divergence_is_reported():
    images, target, weight = batch(0)
    with pytest.raises(FiberStudioError, match="diverged"):
        fit(network(), [(images * np.nan, target, weight)], settings())


def test_a_cut_checkpoint_names_the_remedy(tmp_path):
    fit(network(), batches, settings(epochs=1), epoch_steps=1, folder=tmp_path)
    path = tmp_path / CHECKPOINT_NAME
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="Delete it"):
        fit(network(), batches, settings(), folder=tmp_path)


def test_schedules():
    rates = [learning_rate(settings(), spent, 0) for spent in (0, 0.2, 0.7, 1)]
    assert rates == pytest.approx([0.001, 0.02, 0.01, 0])
    assert learning_rate(settings(schedule="step"), 0.5, 45) == pytest.approx(0.0002)


@pytest.mark.parametrize("loss", [losses.bce_dice, losses.continuity])
def test_unknown_pixels_teach_nothing(loss):
    logits = torch.randn(1, 1, 8, 8, requires_grad=True)
    weight = torch.ones(1, 1, 8, 8)
    weight[..., 4:] = 0
    loss(logits, torch.rand(1, 1, 8, 8).round(), weight).backward()
    assert (logits.grad[..., 4:] == 0).all() and (logits.grad[..., :4] != 0).all()


def test_a_soft_target_is_its_own_best_prediction():
    target = torch.rand(1, 1, 8, 8).clamp(0.01, 0.99)
    logits = target.logit().requires_grad_()
    losses.bce_dice(logits, target, torch.ones_like(target)).backward()
    assert logits.grad.abs().max() < 1e-6


def test_continuity_minds_a_gap_more_than_a_scrap():
    target = torch.zeros(1, 1, 8, 40)
    target[..., 2, :] = 1
    gap, scrap = target.clone(), target.clone()
    gap[..., 2, 10:14], scrap[..., 6, 10:14] = 0, 1
    costs = [
        float(losses.skeleton_recall(40 * (guess - 0.5), target, torch.ones_like(target))) for guess in (gap, scrap)
    ]
    assert costs == pytest.approx([0.1, 0], abs=1e-6)
