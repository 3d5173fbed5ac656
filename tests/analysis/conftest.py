import base64
import io
import shutil

import numpy as np
import optuna
import pytest
from PIL import Image, ImageDraw

MARKUP = '</script><b>x</b><img src=x onerror="document.title=1">'
CLASSES = ["ক", "ক্ষ", "क", "ज्ञ", "=1+1", "<b>7</b>"]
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
    trial.set_user_attr("generation", trial.number // 4)
    trial.set_user_attr("member", trial.number % 4)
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


def thumbnail():
    image, file = Image.new("L", (28, 28)), io.BytesIO()
    ImageDraw.Draw(image).line([(6, 6), (22, 6), (12, 24)], fill=255, width=3)
    image.save(file, "png")
    return base64.b64encode(file.getvalue()).decode()


def run_search(storage=None):
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(
        study_name=MARKUP, storage=storage, sampler=sampler, direction="maximize"
    )
    study.optimize(network, n_trials=20)
    confusion = 40 * np.eye(len(CLASSES), dtype=int)
    confusion[0, 5], confusion[3, 2] = 7, 1
    misread = {"name": MARKUP, "label": CLASSES[0], "predicted": CLASSES[5], "png": thumbnail()}
    study.set_user_attr("search", {"recipe": "sign-cnn", "command": "optuna-swarm search a <b>"})
    study.set_user_attr(
        "result",
        {
            "params": study.best_params,
            "test_accuracy": 240 / 248,
            "test_interval": [0.9376, 0.9836],
            "classes": CLASSES,
            "confusion": confusion.tolist(),
            "misread": [misread] * 8,
            "note": "The test images chose this network.",
        },
    )
    return study


@pytest.fixture
def make_search():
    """Make a finished network search, whose names are markup, Bangla and Devanagari."""
    return run_search


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A browser page that fails the test on a console error, and can reach only this machine."""
    page, errors = browser.new_page(viewport={"width": 1400, "height": 1000}), []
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
