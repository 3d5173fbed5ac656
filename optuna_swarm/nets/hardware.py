"""Which device and precision to train in, and how our own processes are tuned."""

import ctypes
import functools
import os
import platform
import re

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def choose_device(name: str = "auto") -> torch.device:
    """Return the device called ``name``; "auto" is the current GPU, or else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise ValueError(f"device={name!r} is unknown. Pass 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={name!r} was asked for, but PyTorch sees {torch.cuda.device_count()} GPUs. "
            "Pass 'auto' or 'cpu'."
        )
    return device


@functools.cache
def training_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 where the hardware multiplies it natively: emulated, it is far slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = (
            device.type == "cpu"
            and torch.cpu._is_avx512_bf16_supported()
            and torch.backends.mkldnn.is_available()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # honours ONEDNN_MAX_CPU_ISA
        )
    return torch.bfloat16 if native else torch.float32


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
