import pytest
import torch

from fiberstudio.nn.muon import Muon


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_it_takes_the_steps_of_torchs_own(shape, precision):
    start, *gradients = torch.randn(5, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.clone())
    optimizers = [
        Muon([{"params": [ours], "lr": 0.1}], 0.05, precision),
        torch.optim.Muon([theirs], lr=0.1, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    # torch's rounds to bfloat16.
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()
