"""Jobs in other processes, whose answers can be used as they arrive."""

import multiprocessing
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from fiberstudio.core.progress import Progress

Answer = TypeVar("Answer")

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Answers(Sequence[Answer], Generic[Answer]):
    """Those that have arrived, in the order of their jobs. The sequence grows, and raises what a job raised."""

    jobs: Sequence[Future[Answer] | Callable[[], Answer]]
    """One that no other process has taken runs when it is waited for."""
    _arrived: list[Answer] = field(default_factory=list, init=False)

    def __len__(self) -> int:
        arrived = self._arrived
        while len(arrived) < len(self.jobs) and isinstance(job := self.jobs[len(arrived)], Future) and job.done():
            arrived.append(job.result())
        return len(arrived)

    def __getitem__(self, index: Any) -> Any:
        len(self)
        return self._arrived[index]

    def wait(self, count: int, stage: str, progress: Progress) -> None:
        while (done := len(self)) < count:
            progress.update(done / count, stage)
            if isinstance(job := self.jobs[done], Future):
                wait([job], _POLL_SECONDS)
            else:
                self._arrived.append(job())

    def every(self, step: int, first: int) -> "Answers[Answer]":
        """The answers of every `step`th job."""
        part = replace(self, jobs=self.jobs[first::step])
        part._arrived.extend(self._arrived[first::step])
        return part


class Workers:
    """A single worker is this process itself. On leaving, jobs that still run are ended."""

    def __init__(self, count: int) -> None:
        self.count, self._others = count, set(multiprocessing.active_children())
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        if self.count > 1:
            # Ctrl+C is for this process alone, which then ends the others.
            context, deaf = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
            self._pool = ProcessPoolExecutor(self.count, context, signal.signal, deaf)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            for process in set(multiprocessing.active_children()) - self._others:
                process.terminate()
            self._pool.shutdown()

    def start(self, jobs: Sequence[Callable[[], Answer]]) -> Answers[Answer]:
        return Answers([self._pool.submit(job) for job in jobs] if self._pool else jobs)

    def run(self, jobs: Sequence[Callable[..., Answer]], progress: Progress) -> list[Answer]:
        """All answers. A job in this process is given its part of `progress`."""
        if not self._pool:
            return [job(part) for job, part in zip(jobs, progress.parts(len(jobs)), strict=True)]
        answers = self.start(jobs)
        answers.wait(len(jobs), f"Working in {self.count} processes", progress)
        return list(answers)
