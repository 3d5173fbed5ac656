import json
import os
import subprocess
import sys
import time
from pathlib import Path

# Tests run two at a time, and start workers of their own: one thread each is fastest.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import optuna
import pytest
from hypothesis import settings

from benchmarks.postgres import Postgres, find_programs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
optuna.logging.set_verbosity(optuna.logging.ERROR)


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the real data sets (data/) and the papers' tables (papers/)."""
    folder = os.environ.get("OPTUNA_SWARM_SHARED")
    if not folder:
        pytest.skip("set OPTUNA_SWARM_SHARED to the folder that holds data/ and papers/")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    """A throwaway PostgreSQL server on loopback; `new_database()` gives an empty one's URL."""
    pytest.importorskip("psycopg")
    if find_programs() is None:
        pytest.skip("no PostgreSQL server is installed")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(postgres):
    """A database that tests share, so each names its own study."""
    return postgres.new_database()


class DaskCluster:
    """A scheduler and its workers, each a process of its own on loopback."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        card = folder / "scheduler.json"
        self.start("scheduler", "--port=0", f"--scheduler-file={card}")
        while not (card.exists() and card.read_text().endswith("}")):
            assert self.processes[0].poll() is None
            time.sleep(0.1)
        self.address = json.loads(card.read_text())["address"]

    def add_worker(self):
        return self.start("worker", self.address, "--nthreads=1", "--no-nanny")

    def start(self, *arguments):
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=environment))
        return self.processes[-1]


@pytest.fixture
def dask_cluster(tmp_path):
    cluster = DaskCluster(tmp_path)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A folder that holds a tiny DINOv2 with random weights."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "mlp_ratio": 2}
    folder = tmp_path_factory.mktemp("backbone")
    Dinov2Model(Dinov2Config(**sizes, image_size=56, initializer_range=0.1)).save_pretrained(folder)
    return folder
