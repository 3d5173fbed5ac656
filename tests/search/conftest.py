import json
import subprocess
import sys
import time

import numpy as np
import pytest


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
        self.processes.append(subprocess.Popen(command, cwd=self.folder))
        return self.processes[-1]


@pytest.fixture
def dask_cluster(tmp_path):
    cluster = DaskCluster(tmp_path)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def make_glyphs(count, seed=0, speckle=0.1):
    """Three classes of speckled glyphs, each with a bar at a height of its own."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    pixels = (rng.random((count, 12, 12)) < speckle).astype(np.uint8) * 255
    for image, label in zip(pixels, labels, strict=True):
        image[1 + 4 * label : 3 + 4 * label, 1:-1] = 255
    return pixels, np.array(["top", "=middle", "নিচ"])[labels]


@pytest.fixture(scope="session")
def glyphs():
    return make_glyphs


@pytest.fixture
def quick(tmp_path):
    """Options for a sign search that takes a moment."""
    ranges = {"filters": (4, 8), "kernel_size": (3, 3), "batch_size": (8, 16)}
    budget = {"trials": 2, "epochs": 2, "final_epochs": 6}
    return {"ranges": ranges, "out": tmp_path / "run", "progress": False} | budget


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing would take most of these tests' time. The command line's tests do draw."""
    monkeypatch.setattr("optuna_swarm.search.run.write_report", lambda *_: None)
    monkeypatch.setattr("optuna_swarm.search.run.DashboardCallback.refresh", lambda *_: None)
