"""Start one of our own processes quickly."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Keep the garbage collector away from all that is loaded, until the process exits.

    Collecting while PyTorch loads would take a third of the start-up, for nothing.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # or Triton, which PyTorch loads, reports its objects as leaks
        gc.enable()
