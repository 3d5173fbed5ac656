"""Workers in local processes. `__main__.py` is the program that each of them runs.

They are plain subprocesses, so a user's script needs no `__main__` guard and a notebook works.
Each reads its job from a pipe, and leaves when that pipe closes: none outlives its parent.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import IO

import cloudpickle

from .job import Job

SHUTDOWN_TIMEOUT = 5  # seconds that a worker gets to record its interrupted trial

type Process = subprocess.Popen[bytes]


@contextlib.contextmanager
def worker_processes(job: Job, count: int, threads: int = 1) -> Iterator[list[Process]]:
    """Have `count` more processes work on the job for the length of a `with` block."""
    message = cloudpickle.dumps((job, threads)) if count else b""
    done = threading.Event()
    processes = [_start(threads) for _ in range(count)]
    for process in processes:
        threading.Thread(target=_feed, args=(process.stdin, message, done), daemon=True).start()
    try:
        yield processes
    finally:
        done.set()
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SHUTDOWN_TIMEOUT)
            process.kill()
            process.wait()


def _start(threads: int) -> Process:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "optuna_swarm.workers"],
        stdin=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": str(threads), "PYTHONPATH": os.pathsep.join(sys.path)},
        # Ctrl-C must reach it only once, through the pipe: these say so to POSIX and to Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _feed(pipe: IO[bytes], message: bytes, done: threading.Event) -> None:
    """Send the job, and hold the pipe open for as long as the worker is wanted."""
    with contextlib.suppress(OSError), pipe:  # a dead worker is EPIPE, or EINVAL on Windows
        pickle.dump(message, pipe)
        pipe.flush()
        done.wait()
