"""Learning from a large pool of examples that lies on the device, for a network too small to keep a card busy."""

import math
import time

import torch
from torch import Tensor, nn

from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import INPUTS
from fiberstudio.core.fitting import Batch, FitSettings
from fiberstudio.core.progress import Progress
from fiberstudio.nn.consistency import Views, inconsistency
from fiberstudio.nn.learner import Learner
from fiberstudio.nn.losses import Loss

_RECORDED_FOR = 3.0
"""Seconds. A recorded step has its learning rate built in, so it is recorded anew."""
_UPSIDE_DOWN = [*range(INPUTS - 2, -1, -1), INPUTS - 1]


class Pool:
    """The latest examples: folded bytes (2, h, w, channels) as recorded and with further flaws, target and weight."""

    def __init__(self, capacity: int, device: str) -> None:
        self._capacity, self._device = capacity, device
        self._arrays: list[Tensor] = []
        self._added = 0
        self._filled = torch.zeros((), dtype=torch.int64, device=device)
        self._upside_down = torch.tensor(_UPSIDE_DOWN, device=device)

    def add(self, examples: Batch) -> None:
        if not len(examples[0]):
            return
        fresh = [torch.from_numpy(array).to(self._device) for array in examples]
        self._arrays = self._arrays or [each.new_empty(self._capacity, *each.shape[1:]) for each in fresh]
        places = (self._added + torch.arange(len(fresh[0]), device=self._device)) % self._capacity
        for array, each in zip(self._arrays, fresh, strict=True):
            array[places] = each
        self._added += len(places)
        self._filled.fill_(min(self._added, self._capacity))

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Inputs, the worse inputs of every second one, target and weight.

        The network's symmetry makes turns and mirrors needless, so only depth is flipped, in half of them.
        """
        places = torch.randint(2**40, (count,), device=self._device) % self._filled
        inputs, target, weight = (array.index_select(0, places) for array in self._arrays)
        planes = inputs.view(torch.int32)[: count // 2]
        planes.copy_(planes.index_select(4, self._upside_down))
        plain, worse = (each.permute(0, 3, 1, 2) / BYTES_PER_UNIT for each in (inputs[:, 0], inputs[::2, 1]))
        return plain, worse, target.float(), weight.float()


class PoolLearner(Learner):
    """A batch that it is given joins the pool, and it learns from `size` examples drawn from there.

    Half of them are seen a second time, in another view and with further flaws, and the two answers must agree.
    An NVIDIA card replays the whole step as a CUDA graph, since Python could not start its kernels fast enough.
    """

    def __init__(
        self, pool: Pool, size: int, module: nn.Module, settings: FitSettings, loss: Loss, progress: Progress
    ) -> None:
        super().__init__(module, settings, loss, progress)
        self._pool, self._size = pool, size
        self._graph: torch.cuda.CUDAGraph | None = None
        self._recorded = -math.inf
        self._latest: Tensor | None = None
        self._replays = self.device.name == "cuda" and not self._scaler.is_enabled()
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["capturable"] = self._replays

    def _update(self, batch: Batch, rate: float) -> float:
        self._pool.add(batch)
        self.module.train()
        # The first step chooses the kernels and makes the optimizers' state, neither of which can be recorded.
        if not self._replays or self._latest is None:
            self._latest = self._learn(rate)
            return float(self._latest)
        if self._graph is None or time.monotonic() > self._recorded + _RECORDED_FOR:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._graph.pool() if self._graph else None):
                self._latest = self._learn(rate)
            self._graph, self._recorded = graph, time.monotonic()
        self._graph.replay()
        return float(self._latest)

    def _learn(self, rate: float) -> Tensor:
        inputs, worse, target, weight = self._pool.draw(self._size)
        self.module.zero_grad()
        answer, views = self._logits(inputs), Views.at_random(len(worse), worse.device)
        of_views = self._logits(views.of_inputs(worse))
        loss = self._loss(answer, target, weight) + inconsistency(answer[::2], of_views, views)
        self._scaler.scale(loss).backward()
        self._step(rate)
        return loss.detach()
