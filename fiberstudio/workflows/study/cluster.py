"""Spreading a batch over a Dask cluster whose workers see the same files under the same paths."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import count, takewhile
from typing import Any

from fiberstudio import __version__
from fiberstudio.core.errors import FiberStudioError, SettingError
from fiberstudio.core.progress import Progress
from fiberstudio.project.staleness import model_hashes
from fiberstudio.results.folder import UNFINISHED
from fiberstudio.workflows.runners import Answer, Failure, Runner, Task, Work, attempt, labelled

CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_POLLS_A_CHECK = 30


@contextmanager
def connect(address: str) -> Iterator[Runner]:
    """A runner that works on the cluster. This program only connects: it opens no port."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingError('--scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise FiberStudioError(
            f"{address}: no Dask scheduler answers there. Start one with `dask scheduler`, and give its tcp:// address."
        ) from None
    with client:
        yield partial(_run_on, client)


def _all_paused(client: Any) -> bool:
    workers = client.scheduler_info(n_workers=-1).get("workers", {}) if client.status == "running" else {}
    return bool(workers) and all(worker["status"] == "paused" for worker in workers.values())


def _run_on(
    client: Any, work: Work[Answer], tasks: Sequence[Task], progress: Progress
) -> Iterator[tuple[Task, Answer | Failure]]:
    """Dask hands the volume of a worker that died to another. A result folder is replaced whole, so that is safe."""
    from distributed import KilledWorker

    if tasks and not client.nthreads():
        progress.note("The cluster has no workers yet. Waiting for them; start one with `dask worker`.")
    pending = {
        client.submit(partial(_on_worker, work, task, __version__, model_hashes(task.recipe)), pure=False): task
        for task in tasks
    }
    is_paused = False
    for poll in takewhile(lambda _: pending, count()):
        if poll % _POLLS_A_CHECK == 0:
            was_paused, is_paused = is_paused, _all_paused(client)
            if is_paused and not was_paused:
                progress.warn("Every worker has paused at its memory limit. Start them again with --memory-limit 0.")
        done = len(tasks) - len(pending)
        progress.update(done / len(tasks), f"On the cluster: {done} of {len(tasks)} done")
        time.sleep(_POLL_SECONDS)
        for future in [future for future in pending if future.done()]:
            task = pending.pop(future)
            try:
                answer, notes, warnings = future.result()
            except KilledWorker:
                answer = Failure(f"{task.path}: every worker that took it died. Give them more memory.")
                notes = warnings = []
            except (CancelledError, ConnectionError):
                raise FiberStudioError(
                    "The Dask scheduler was lost. Start it and run the same command again: finished volumes are kept."
                ) from None
            for note in notes:
                progress.note(note)
            for warning in warnings:
                progress.warn(warning)
            yield task, answer


def _on_worker(
    work: Work[Answer], task: Task, version: str, hashes: tuple[str, ...]
) -> tuple[Answer | Failure, list[str], list[str]]:
    """A worker that would give other numbers, or write them to a disk of its own, stops the batch."""
    if version != __version__:
        raise FiberStudioError(f"A worker runs FiberStudio {__version__}, not {version}. Install the same on all.")
    if not (task.folder.parent / UNFINISHED).exists():
        raise FiberStudioError(f"{task.folder.parent}: a worker cannot see it. Use storage that all computers share.")
    if model_hashes(task.recipe) != hashes:
        raise FiberStudioError(
            f"{task.recipe.model}: a worker has another model of this name. Give its full path on the shared storage."
        )
    notes: list[str] = []
    warnings: list[str] = []
    progress = Progress(on_note=notes.append, on_warning=warnings.append)
    return attempt(work, task, labelled(progress, task, "")), notes, warnings
