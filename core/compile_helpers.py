"""Processes that compile kernels on the other cores, before they are called.

Numba compiles on one core, and holds the interpreter for most of that time. The command line and the window
allow helpers; importing lfrig never starts one. They start only if a kernel is missing from the disk.
"""

import atexit
import logging
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from lfrig.core.child_python import python_command

MOST_HELPERS = 6  # more would wait for the longest kernel, and each takes 300 MB
_POLLING_S = 0.02


class _Helpers:
    def __init__(self, kernel_list: Path, jobs: Sequence[str], on_start: Callable[[], object]) -> None:
        self.kernel_list, self.jobs, self._on_start = kernel_list, jobs, on_start
        self.finished_jobs: set[str] = set()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._started = False
        self._lock = threading.Lock()

    @property
    def running(self) -> bool:
        return any(process.poll() is None for process in self._processes)

    def start_once(self) -> None:
        from lfrig.core.cores import CORES

        with self._lock:
            if self._started:
                return
            self._started = True
            atexit.register(self.stop)
            try:
                for _ in range(min(max(CORES - 1, 1), MOST_HELPERS)):
                    self._processes.append(self._launch())
            except OSError as error:
                logging.getLogger(__name__).warning("Kernels are compiled without help: %s", error)
        self._on_start()

    def stop(self) -> None:
        """What they have finished stays on the disk."""
        for process in self._processes:
            process.kill()
            process.wait()

    def _launch(self) -> "subprocess.Popen[bytes]":
        program = python_command("from lfrig.core.kernel_list import main; main()")
        return subprocess.Popen(
            [*program, self.kernel_list, *self.jobs],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


_helpers: _Helpers | None = None


def allow(kernel_list: Path, jobs: Sequence[str], on_start: Callable[[], object] = lambda: None) -> None:
    """Let helpers start when they are needed. They end with this process.

    Args:
        kernel_list: The file that `core.kernel_list` reads.
        jobs: Those of its jobs that may come, the most urgent first.
        on_start: Called if helpers start.
    """
    global _helpers
    if _helpers is None or not _helpers.running:
        _helpers = _Helpers(kernel_list, jobs, on_start)


def start() -> None:
    """Start the helpers that were allowed, without first looking for a missing kernel."""
    if _helpers is not None:
        _helpers.start_once()


def notice_missing(function: Callable[..., object]) -> None:
    """A kernel is about to be compiled. If it belongs to an allowed job, helpers compile the others."""
    from lfrig.core.kernel_list import entries, kernel_name  # imports Numba

    if _helpers is None:
        return
    listed = {name for job in _helpers.jobs for name, _ in entries(_helpers.kernel_list, job)}
    if kernel_name(function) in listed:
        _helpers.start_once()


def is_compiling(job: str) -> bool:
    """Whether helpers are still at work on a job's kernels. If any are missing, this starts the helpers."""
    if _helpers is None or job not in _helpers.jobs or job in _helpers.finished_jobs:
        return False
    from lfrig.core.kernel_list import entries, missing  # imports Numba

    if any(missing(entries(_helpers.kernel_list, job))):
        _helpers.start_once()
        if _helpers.running:
            return True
    _helpers.finished_jobs.add(job)
    return False


def wait_for(job: str) -> None:
    """Leave a job's kernels to the helpers. Numba's first compilation in a process is slow."""
    while is_compiling(job):
        time.sleep(_POLLING_S)
