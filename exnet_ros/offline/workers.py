"""Executors that run jobs side by side, and survive a worker's death."""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from typing import Any

from exnet_ros.errors import SettingError
from exnet_ros.offline.job import Job, Outcome, run_job

ATTEMPTS = 3  # a job that outlives this many workers is taken to be what kills them
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")


def run_jobs(jobs: Sequence[Job], executor: Executor) -> Iterator[tuple[int, Outcome]]:
    """(index of the job, outcome), as each ends. The longest start first, so that none runs on alone."""
    sizes = [sum(file.stat().st_size for file in job.recording.files if file.exists()) for job in jobs]
    order = sorted(range(len(jobs)), key=lambda index: -sizes[index])
    futures = {executor.submit(run_job, jobs[index]): index for index in order}
    for future in as_completed(futures):
        index = futures[future]
        try:
            yield index, future.result()
        except CancelledError:
            yield (
                index,
                Outcome(problems=[f"{jobs[index].recording.path}: the scheduler dropped it, or is gone"]),
            )
        except Exception as error:
            yield index, Outcome(problems=[f"{jobs[index].recording.path}: {type(error).__name__}: {error}"])


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of a running Dask scheduler. It gives a dead worker's job to another."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingError("--scheduler needs Dask: pip install 'exnet_ros[dask]'") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a lost scheduler logs tracebacks
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print(f"exnet: waiting for the first worker to join {address}", file=sys.stderr)
        yield client.get_executor(pure=False)


class LocalProcesses(ThreadPoolExecutor):
    """A process for each thread. One death would fail every job of a ProcessPoolExecutor."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._processes: dict[int, subprocess.Popen] = {}
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, function: Callable, /, *args: Any, **kwargs: Any) -> Future:
        return super().submit(self._call, pickle.dumps((function, args, kwargs)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Ends running jobs too."""
        with self._lock:
            self._is_closed = True
            for process in self._processes.values():
                process.kill()
        super().shutdown(wait, cancel_futures=cancel_futures)
        for process in self._processes.values():
            _reap(process)

    def _call(self, request: bytes) -> Any:
        for _ in range(ATTEMPTS):
            process: Any = self._own_process()
            try:
                process.stdin.write(request)
                process.stdin.flush()
                has_failed, result = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                _reap(process)
                continue
            if has_failed:
                raise result
            return result
        raise ChildProcessError(f"{ATTEMPTS} workers died on it, the last with status {process.returncode}")

    def _own_process(self) -> subprocess.Popen:
        with self._lock:
            if self._is_closed:
                raise ChildProcessError("the run was stopped")
            process = self._processes.get(threading.get_ident())
            if process is None or process.returncode is not None:
                process = self._processes[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-W", "ignore", "-m", "exnet_ros.offline.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    process_group=0,  # Ctrl-C reaches only the parent, which ends the workers
                )
            return process


def _reap(process: subprocess.Popen) -> None:
    with suppress(OSError), process:
        process.kill()
