"""Against a real scheduler and workers, which the tests start on 127.0.0.1."""

import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fiberstudio.core.files import shipped
from fiberstudio.workflows.study import cluster
from tests.workflows.study.study_helpers import analyze, contents, cut_short, write_masks

distributed = pytest.importorskip("distributed", reason="Dask is an optional extra")

MANUAL = (shipped("docs") / "cluster.md").read_text("utf-8")


def as_printed(command):
    """The manual's command, with this computer as node1."""
    line = re.search(rf"^ +dask {command} .*", MANUAL, re.MULTILINE)[0]
    return line.replace("node1", "127.0.0.1").split()[1:]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


@pytest.fixture
def start(tmp_path):
    processes = []

    def start_dask(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments)]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start_dask
    for process in processes:
        process.kill()
        process.wait()


def start_scheduler(start, file):
    process = start(*as_printed("scheduler"), "--port", 0, "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    return process, json.loads(file.read_text())["address"]


def test_tables_equal_a_local_run_though_a_worker_is_killed(tmp_path, start, capsys):
    scheduler, address = start_scheduler(start, tmp_path / "scheduler.json")
    options = [*as_printed("worker")[2:], "--host", "127.0.0.1"]
    workers = {name: start("worker", address, "--name", name, *options) for name in ("one", "two")}
    cut_short(write_masks(tmp_path / "in", "abcdefghij")[3])
    assert analyze(tmp_path / "in", "--out", tmp_path / "here") == 1

    with distributed.Client(address, set_as_default=False) as watcher, ThreadPoolExecutor(1) as pool:
        watcher.wait_for_workers(2, timeout=120)
        names = {at: about["name"] for at, about in watcher.scheduler_info()["workers"].items()}
        sockets = [each for one in (scheduler, *workers.values()) for each in psutil.Process(one.pid).net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        assert not any(about["memory_limit"] for about in watcher.scheduler_info()["workers"].values())
        running = pool.submit(analyze, tmp_path / "in", "--out", tmp_path / "there", "--scheduler", address)
        wait_until(lambda: list(tmp_path.glob("there/*/run.json")) or running.done())
        busy = [at for at, tasks in watcher.processing().items() if tasks]
        workers[names[busy[0]]].kill()
        assert running.result(120) == 1
        assert len(watcher.nthreads()) == 1

    here, there = capsys.readouterr().err.splitlines()
    assert here == there and "d.tif" in there
    assert contents(tmp_path / "there", "*.csv") == contents(tmp_path / "here", "*.csv")


def test_workers_that_have_paused_are_reported(tmp_path, start, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(cluster, "_POLLS_A_CHECK", 1)
    scheduler, address = start_scheduler(start, tmp_path / "scheduler.json")
    start("worker", address, *as_printed("worker")[2:], "--host", "127.0.0.1", "--memory-limit", "1MB")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(analyze, *write_masks(tmp_path), "--out", tmp_path / "out", "--scheduler", address)
        try:
            wait_until(lambda: "--memory-limit 0" in "".join(capsys.readouterr()))
        finally:
            scheduler.kill()
        assert running.result(120) == 1


def test_a_scheduler_that_is_lost_ends_the_run_with_a_remedy(tmp_path, start, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    scheduler, address = start_scheduler(start, tmp_path / "scheduler.json")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(analyze, *write_masks(tmp_path), "--out", tmp_path / "out", "--scheduler", address)
        wait_until(lambda: "no workers yet" in capsys.readouterr().out or running.done())
        scheduler.kill()
        assert running.result(120) == 1
    assert "scheduler was lost" in capsys.readouterr().err


def test_no_scheduler_at_the_address(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert analyze(*write_masks(tmp_path), "--out", tmp_path / "out", "--scheduler", address) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert address in line and "dask scheduler" in line
