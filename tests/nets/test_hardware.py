import os
import subprocess
import sys

import pytest
import torch

from optuna_swarm.nets import choose_device, hardware, torch_private

PROBE = """
import os, torch
settings = lambda: (torch.get_num_threads(), dict(os.environ), torch.get_rng_state().tolist())
import lightning.pytorch
before = settings()
from optuna_swarm.nets import hardware
print(settings() == before, hardware.has_bfloat16(torch.device("cpu")))
hardware.tune_process(3)
print(torch.get_num_threads())
"""


@pytest.mark.slow
def test_only_tune_process_changes_settings_and_avx2_trains_in_fp32():
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}

    output = subprocess.check_output(
        [sys.executable, "-c", PROBE], env=environment, text=True, timeout=300
    )

    assert output.split() == ["True", "False", "3"]


@pytest.mark.parametrize(
    ("nvidia", "apple", "chosen"), [(2, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")]
)
def test_auto_prefers_a_gpu_of_either_make(monkeypatch, nvidia, apple, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: nvidia > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: nvidia)
    monkeypatch.setattr(torch.mps, "device_count", lambda: apple)

    assert choose_device("auto").type == chosen


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes.", MemoryError),
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.", MemoryError),
        ("bad allocation", MemoryError),
        ("MPS backend out of memory (MPS allocated: 8 GB)", MemoryError),
        ("CUDA out of memory. Tried to allocate 8 GiB.", MemoryError),
        ("mat1 and mat2 shapes cannot be multiplied", RuntimeError),
    ],
)
def test_running_out_of_memory_is_one_error_on_every_system(message, kind):
    with pytest.raises(kind), hardware.placed(torch.nn.ReLU(), "cpu"):
        raise RuntimeError(message)


def test_a_missing_private_name_gives_the_slow_answer(monkeypatch):
    layer = torch.nn.ReLU()
    assert not torch_private.has_hooks(layer)

    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    monkeypatch.delattr(layer, "_forward_hooks")

    assert not torch_private.cpu_has_bfloat16()
    assert torch_private.has_hooks(layer)
