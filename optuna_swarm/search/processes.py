"""Workers in local processes.

They are plain subprocesses, so a user's script needs no `__main__` guard and a notebook works.
Each reads its job from standard input, and leaves when that pipe closes: none outlives the search.
"""

import _thread
import contextlib
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator

import cloudpickle
import optuna

from .job import Job, work

PARTING = 5  # seconds that a worker gets to record its interrupted trial


@contextlib.contextmanager
def helpers(job: Job, count: int, threads: int = 1) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Have `count` more processes work on the job for the length of a `with` block."""
    message = cloudpickle.dumps((job, threads)) if count else b""
    processes = [_start(message, threads) for _ in range(count)]
    try:
        yield processes
    finally:
        for process in processes:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()  # type: ignore[union-attr]
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(PARTING)
            process.kill()
            process.wait()


def _start(message: bytes, threads: int) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": str(threads), "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C reaches it once, through the pipe
    )

    def send() -> None:
        with contextlib.suppress(BrokenPipeError, ValueError):  # it died, or is no longer needed
            pickle.dump(message, process.stdin)  # type: ignore[arg-type]
            process.stdin.flush()  # type: ignore[union-attr]

    threading.Thread(target=send, daemon=True).start()
    return process


def _interrupt_when_dismissed() -> None:
    os.read(sys.stdin.fileno(), 1)
    _thread.interrupt_main()


def _serve() -> None:
    message = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_interrupt_when_dismissed, daemon=True).start()
    gc.disable()  # this may load PyTorch, which collecting slows by a third
    job, threads = pickle.loads(message)
    del message
    gc.freeze()
    gc.enable()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if job.prepare:
        job.prepare(threads)
    work(job)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, EOFError):
        _serve()
        os._exit(0)  # skips the second that PyTorch takes to unload
