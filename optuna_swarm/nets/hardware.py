"""Which device and precision to train in, and how our own processes are tuned."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from .torch_private import cpu_has_bfloat16

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
# PyTorch's CPU allocator on Unix and on Windows, C++ on each, and a GPU of either make.
_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|bad.alloc|out of memory")


def choose_device(name: str = "auto") -> torch.device:
    """Return the device called ``name``. "auto" is NVIDIA's GPU, or Apple's, or else the CPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    counts = {"cuda": gpus, "mps": torch.mps.device_count(), "cpu": 1}
    if name == "auto":
        name = next(kind for kind, count in counts.items() if count)
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise ValueError(
            f"device={name!r} is unknown. Pass 'auto', 'cpu', 'mps', 'cuda' or 'cuda:N'."
        )
    device = torch.device(name)
    if (device.index or 0) >= counts[device.type]:
        raise ValueError(
            f"device={name!r} was asked for, but PyTorch sees {counts[device.type]} such GPUs. "
            "Pass 'auto' or 'cpu'."
        )
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether ``device`` multiplies bfloat16 natively. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and cpu_has_bfloat16()


@contextmanager
def placed(module: nn.Module, device: str) -> Iterator[nn.Module]:
    """Lend ``module`` to ``device``, and leave it on the CPU in evaluation mode.

    Running out of memory, which PyTorch has no one class for, raises MemoryError.
    """
    try:
        yield module.to(choose_device(device))
    except RuntimeError as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        raise
    finally:
        module.zero_grad()
        module.cpu().eval()


def tune_process(threads: int) -> None:
    """Set this process up for training on ``threads`` cores. The changes are global and last.

    glibc is told to keep freed memory, since each step would otherwise fault the same pages in
    again. oneDNN's caches, which by default keep kernels for a thousand past shapes, are cut to
    what one net needs; that takes effect only before the first net runs.
    """
    torch.set_num_threads(threads)
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
