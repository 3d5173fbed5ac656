import shlex

import numpy as np
import optuna
import pytest

from optuna_swarm.search import objective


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
    ranges = {"filters": (4, 8), "kernel_size": (3, 3), "batch_size": (16, 24)}
    budget = {"trials": 2, "epochs": 2, "final_epochs": 6}
    return {"ranges": ranges, "out": tmp_path / "run", "progress": False} | budget


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing would take most of these tests' time. The command line's tests do draw."""
    monkeypatch.setattr("optuna_swarm.search.outputs.write_report", lambda _, path: path.touch())
    monkeypatch.setattr("optuna_swarm.search.run.DashboardCallback.refresh", lambda *_: None)


@pytest.fixture(scope="session")
def study_of():
    def study_of(result):
        return optuna.load_study(study_name=result.study, storage=shlex.split(result.dashboard)[1])

    return study_of


@pytest.fixture
def trainings(monkeypatch):
    """The images of each `fit`: a trial's (train, validation), or the winner's (train,)."""
    seen, fit = [], objective.fit

    def noting(net, *images, **settings):
        seen.append(images)
        return fit(net, *images, **settings)

    monkeypatch.setattr(objective, "fit", noting)
    return seen
