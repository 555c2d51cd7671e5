"""`exnet detect` on many recordings, with real worker processes and a real Dask cluster."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from bag_making import camera_bag, numbered

from exnet_ros.cli.main import main
from exnet_ros.offline.workers import LocalProcesses

LONG = 300


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for name, kind in (("a", "mcap"), ("b", "ros1")):
        camera_bag(folder, (numbered(index % 256, (160, 96)) for index in range(LONG)), kind, name)
    return folder


@contextmanager
def started(*words):
    command = [sys.executable, "-m", "exnet_ros.cli.main", "detect", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def hear_ctrl_c():  # a background job, as CI may be, passes on a SIGINT that is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, **pipes, text=True, process_group=0, preexec_fn=hear_ctrl_c) as process:
        try:
            yield process
        finally:
            process.kill()


def freeze_a_writer(candidates):
    """Stop, and return, one of these processes while it has a result half written."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for process in candidates():
            if any("exnet-partial" in file.path for file in process.open_files()):
                process.suspend()
                return process
        time.sleep(0.01)
    raise TimeoutError("no worker began to write")


def frames_by_source(path):
    return Counter(Path(json.loads(line)["source"]).name for line in path.read_text().splitlines())


def test_one_bad_recording_does_not_stop_the_rest_and_a_rerun_does_only_that_one(tmp_path, capsys):
    folder, out = tmp_path / "fleet", tmp_path / "all.jsonl"
    camera_bag(folder, map(numbered, range(2)), "sqlite3", "a")
    camera_bag(folder / "day 2", map(numbered, range(3)), "ros1", "c")
    (folder / "b.bag").write_text("not a bag")
    words = ["detect", str(folder), "--out", str(out), "--workers", "2"]
    assert main(words) == 1
    assert "b.bag is not a ROS 1 bag" in capsys.readouterr().err
    assert frames_by_source(out) == {"a": 2, "c.bag": 3}

    (folder / "b.bag").unlink()
    camera_bag(folder, map(numbered, range(4)), "ros1", "b")
    assert main(words) == 0
    summary = capsys.readouterr().out
    assert summary.startswith("4 frames written") and "2 of 3 recordings already finished" in summary
    assert frames_by_source(out) == {"a": 2, "b.bag": 4, "c.bag": 3}


def assert_whole(out):
    assert [frames_by_source(out / f"{name}.jsonl").total() for name in "ab"] == [LONG, LONG]
    assert not list(out.glob(".*partial*"))


def test_a_killed_local_worker_loses_nothing(fleet, tmp_path):
    with started(fleet, "--format", "jsonl", "--out", tmp_path, "--workers", 2) as run:
        freeze_a_writer(psutil.Process(run.pid).children).kill()
        assert run.communicate(timeout=300)[1] == "" and run.returncode == 0
    assert_whole(tmp_path)


def test_a_job_that_kills_every_worker_fails_alone():
    with LocalProcesses(1) as executor:
        deadly, harmless = executor.submit(os._exit, 9), executor.submit(abs, -4)
        with pytest.raises(ChildProcessError, match="3 workers died on it, the last with status 9"):
            deadly.result()
        assert harmless.result() == 4


def test_a_killed_dask_worker_loses_nothing(fleet, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        with started(
            fleet, "--format", "jsonl", "--out", tmp_path, "--scheduler", cluster.scheduler_address
        ) as run:
            freeze_a_writer(lambda: workers).kill()
            errors = run.communicate(timeout=300)[1]
            assert run.returncode == 0, errors
    assert_whole(tmp_path)


@pytest.mark.parametrize("is_single", [True, False])
def test_ctrl_c_ends_quietly_and_leaves_nothing_half_written(fleet, tmp_path, is_single):
    with started(fleet / "a" if is_single else fleet, "--format", "jsonl", "--out", tmp_path) as run:
        parent = psutil.Process(run.pid)
        writer = freeze_a_writer(lambda: [parent, *parent.children()])
        workers = parent.children()
        os.killpg(run.pid, signal.SIGINT)
        if is_single:
            writer.resume()
        assert run.communicate(timeout=300) == ("", "") and run.returncode == 130
    assert not any(worker.is_running() for worker in workers)
    assert not list(tmp_path.iterdir())
