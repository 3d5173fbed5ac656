"""The program of a worker that `processes.py` starts. Its job arrives on standard input."""

import _thread
import contextlib
import os
import pickle
import signal
import sys
import threading
from typing import BinaryIO

import optuna

from ..startup import uncollected
from .worker import run_worker


def main() -> None:
    pipe = _detach_stdin()
    message = pickle.load(pipe)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start ignoring it
    threading.Thread(target=_interrupt_when_closed, args=(pipe,), daemon=True).start()
    with uncollected():  # the job may import PyTorch
        job, threads = pickle.loads(message)
    del message
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if job.initializer:
        job.initializer(threads)
    run_worker(job)


def _detach_stdin() -> BinaryIO:
    """Return the parent's pipe, and leave the null device as standard input.

    On Windows, a library that inspects standard input as it loads, as SciPy's do, hangs for as
    long as another thread is reading from it. An objective may load one at any time.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _interrupt_when_closed(pipe: BinaryIO) -> None:
    os.read(pipe.fileno(), 1)
    _thread.interrupt_main()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, EOFError):
        main()
        sys.stdout.flush()
        os._exit(0)  # skips the second that PyTorch takes to unload
