"""Run small matrix products on one thread, where BLAS would spend longer waking the others."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit is process-wide: two overlapping uses could restore each other's limit of one.
_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child forked in mid-proposal would wait for ever.
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread, and then put back the user's setting."""
    with _LOCK, _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
