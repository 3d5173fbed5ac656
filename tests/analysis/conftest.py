import shutil
import sqlite3
from contextlib import closing

import numpy as np
import optuna
import pytest

from optuna_swarm import PSOSampler
from optuna_swarm.analysis.dashboard import attach_winner

MARKUP = '</script><b>x</b><img src=x onerror="document.title=1">'
CLASSES = ["ক", "ক্ষ", "क", "ज्ञ", "=1+1", "<b>7</b>"]
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAQAAAAEAQAAAACBiqPTAAAAEElEQVR4nGNg"
    "YHBgYGBgAAABSABB0Fwt4gAAAABJRU5ErkJggg=="
)
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def network(trial):
    """Stand in for a network search: log, categorical and conditional parameters, and its attrs."""
    rate = trial.suggest_float("rate", 1e-5, 1e-1, log=True)
    kind = trial.suggest_categorical("<i>kind</i>", ["plain", "<b>wide</b>", None])
    width = trial.suggest_int("width", 8, 128) if kind else 8
    if trial.number == 5:
        return float("nan")
    accuracy = 0.9 - (np.log10(rate) + 3) ** 2 / 20 + width / 2000
    curve = [float(accuracy * (1 - 0.5**epoch)) for epoch in range(1, 6)]
    trial.set_user_attr("accuracy", float(accuracy))
    trial.set_user_attr("size", 50 * width**2)
    trial.set_user_attr("seconds", width / 10)
    trial.set_user_attr("architecture", f"conv {width} 3x3, pool, dense 6")
    trial.set_user_attr("curves", {"loss": [1 - a for a in curve], "accuracy": curve})
    if trial.number == 6:
        raise optuna.TrialPruned
    return accuracy


@pytest.fixture
def answers():
    """240 right answers and 8 wrong, in class names that are markup, Bangla and Devanagari."""
    misread = {"name": MARKUP, "label": CLASSES[0], "predicted": CLASSES[5], "png": PNG}
    counts = [*([i, i, 40] for i in range(6)), [0, 5, 7], [3, 2, 1]]
    return {"classes": CLASSES, "counts": counts, "misread": [misread] * 8}


@pytest.fixture
def make_search(tmp_path, answers):
    """Make a finished network search, with its artifacts in tmp_path."""

    def make(storage=None):
        sampler = PSOSampler(seed=0, population_size=4, surrogate=False)
        study = optuna.create_study(
            study_name=MARKUP, storage=storage, sampler=sampler, direction="maximize"
        )
        study.optimize(network, n_trials=20)
        search = {"format": 2, "recipe": "sign-cnn", "protocol": "paper"}
        study.set_user_attr("search", search | {"command": "optuna-swarm search a <b>"})
        result = {
            "trial": study.best_trial.number,
            "architecture": "conv 32 3x3, pool, dense 6",
            "size": 51_200,
            "test_accuracy": 240 / 248,
            "test_interval": [0.9376, 0.9836],
            "test_images": 248,
            "note": "The test images chose this network.",
        }
        study.set_user_attr("result", result)
        attach_winner(study, tmp_path, answers=answers)
        return study

    return make


@pytest.fixture
def restore(tmp_path):
    """Turn an SQL dump into a storage."""

    def open_dump(dump):
        with closing(sqlite3.connect(tmp_path / "study.db")) as database:
            database.executescript(dump.read_text(encoding="utf-8"))
        # An older Optuna has the same tables, but does not know the later migrations.
        url = f"sqlite:///{tmp_path}/study.db"
        return optuna.storages.RDBStorage(url, skip_compatibility_check=True)

    return open_dump


@pytest.fixture
def named_constraints():
    if not hasattr(optuna.Trial, "set_constraint"):
        pytest.skip("constraints have names from Optuna 5 on")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    api.expect.set_options(timeout=120_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A browser page that fails the test on a console error, and can reach only this machine."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 1000}), []
    page.set_default_timeout(120_000)  # Software rendering is slow on a busy machine.
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.route(
        lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
        lambda route: (errors.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/compare.db"
