"""A network with its optimizers: one update at a time, in the memory there is."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.fitting import Batch, FitSettings
from fiberstudio.core.model_file import Weights
from fiberstudio.core.progress import Progress
from fiberstudio.nn.device import choose_device, is_out_of_memory
from fiberstudio.nn.losses import Loss
from fiberstudio.nn.optimizers import make_optimizers
from fiberstudio.nn.weights import weights_of


class Learner:
    def __init__(self, module: nn.Module, settings: FitSettings, loss: Loss, progress: Progress) -> None:
        self.device = choose_device(settings.device)
        with self.device.in_use():
            self.module = module.to(self.device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._loss, self._progress = loss, progress
        self._frozen = getattr(module, "encoder", None) if settings.encoder_rate == 0 else None
        self._half = self.device.half_precision
        self._optimizers = make_optimizers(module, settings, self._half)
        self._scaler = torch.amp.GradScaler(self.device.name, enabled=self._half == torch.float16)
        self._at_once: int | None = None

    def update(self, batch: Batch, rate: float) -> float:
        """Learn from a batch; returns its loss."""
        with self.device.in_use():
            return self._update(batch, rate)

    def weights(self) -> Weights:
        with self.device.in_use():
            return weights_of(self.module)

    def on_cpu(self) -> nn.Module:
        with self.device.in_use():
            return self.module.cpu().eval()

    def _update(self, batch: Batch, rate: float) -> float:
        self.module.train()
        if self._frozen is not None:
            self._frozen.eval()
        while (loss := self._gradients(batch)) is None:
            self._take_fewer(len(batch[0]))
        self._step(rate)
        return loss

    def _step(self, rate: float) -> None:
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self.module.parameters(), 1.0)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["share"]
            self._scaler.step(optimizer)
        self._scaler.update()

    @torch.no_grad()
    def validate(self, batches: Sequence[Batch]) -> tuple[float, np.ndarray]:
        """The mean loss, and the probabilities of the first example."""
        self.module.eval()
        total = 0.0
        first: list[np.ndarray] = []
        for batch in batches:
            with self.device.in_use():
                for share, (inputs, target, weight) in self._parts(batch):
                    logits = self._logits(inputs)
                    total += share * len(batch[0]) * float(self._loss(logits, target, weight))
                    first = first or [logits[0].sigmoid().cpu().numpy()]
        return total / sum(len(batch[0]) for batch in batches), first[0]

    def optimizer_state(self) -> Weights:
        return {
            f"{which}/{index}/{name}": value.cpu().numpy()
            for which, optimizer in enumerate(self._optimizers)
            for index, state in optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }

    def set_optimizer_state(self, arrays: Weights) -> None:
        states = [optimizer.state_dict() for optimizer in self._optimizers]
        for key, array in arrays.items():
            which, index, name = key.split("/")
            states[int(which)]["state"].setdefault(int(index), {})[name] = torch.from_numpy(array)
        for optimizer, state in zip(self._optimizers, states, strict=True):
            optimizer.load_state_dict(state)

    def _gradients(self, batch: Batch) -> float | None:
        """None if the memory ran out."""
        self.module.zero_grad()
        total = 0.0
        try:
            for share, (inputs, target, weight) in self._parts(batch):
                loss = share * self._loss(self._logits(inputs), target, weight)
                self._scaler.scale(loss).backward()
                total += loss.item()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return None
        return total

    def _take_fewer(self, batch_size: int) -> None:
        self._at_once = min(self._at_once or batch_size, batch_size) // 2
        if not self._at_once:
            raise FiberStudioError(
                f"Out of memory on {self.device.name}, even with one patch at a time. "
                "Choose a smaller patch size or the compact architecture."
            )
        self._progress.note(f"Memory ran out, so each batch is now worked through {self._at_once} at a time.")

    def _parts(self, batch: Batch) -> Iterator[tuple[float, list[Tensor]]]:
        count = len(batch[0])
        size = self._at_once or count
        for start in range(0, count, size):
            arrays = [np.require(array[start : start + size], np.float32, ["C", "W"]) for array in batch]
            yield len(arrays[0]) / count, [torch.from_numpy(array).to(self.device.name) for array in arrays]

    def _logits(self, inputs: Tensor) -> Tensor:
        with torch.autocast(self.device.name, self._half, enabled=self._half is not None):
            return self.module(inputs.contiguous(memory_format=torch.channels_last)).float()
