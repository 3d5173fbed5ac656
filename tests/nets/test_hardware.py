import os
import subprocess
import sys

import pytest

PROBE = """
import os, torch
settings = lambda: (torch.get_num_threads(), dict(os.environ), torch.get_rng_state().tolist())
import lightning.pytorch
before = settings()
from optuna_swarm.nets import hardware
print(settings() == before, hardware.training_dtype(torch.device("cpu")))
hardware.tune_process(3)
print(torch.get_num_threads())
"""


@pytest.mark.slow
def test_only_tune_process_changes_settings_and_avx2_trains_in_fp32():
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}

    output = subprocess.check_output([sys.executable, "-c", PROBE], env=environment, text=True)

    assert output.split() == ["True", "torch.float32", "3"]
