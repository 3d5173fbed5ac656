"""Searches and models that release 0.1.0 stored still open, resume, report and predict alike."""

import contextlib
import json
import sqlite3
import zipfile

import optuna
import pytest

from optuna_swarm.analysis.report import report_storage
from optuna_swarm.search import load, search
from tests.fixtures.format1.searches.make import CASES, HERE, glyphs, options

pytestmark = pytest.mark.parametrize(("recipe", "protocol"), CASES)


@pytest.fixture
def out(recipe, protocol, tmp_path):
    with zipfile.ZipFile(HERE / f"{recipe}-{protocol}.zip") as archive:
        archive.extractall(tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as database:
        database.executescript((tmp_path / "study.sql").read_text("utf-8"))
    return tmp_path


def trials_in(out):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{out}/study.db").trials


def test_the_model_gives_the_same_answers(out):
    _, labels, confidences = zip(*json.loads((out / "answers.json").read_bytes()), strict=True)
    answers = load(out).predict(glyphs(9, seed=1)[0])
    assert tuple(answer.label for answer in answers) == labels
    assert [answer.confidence for answer in answers] == pytest.approx(confidences, abs=1e-4)


@pytest.mark.usefixtures("no_figures")
def test_the_search_is_found_finished_and_can_go_on(recipe, protocol, out):
    stored = json.loads((out / "result.json").read_bytes())
    model, trials = (out / "model.safetensors").read_bytes(), trials_in(out)

    result = search(recipe, glyphs(60), out=out, **options(recipe, protocol))
    for name in ("params", "test_accuracy", "confusion", "misread", "baseline"):
        assert getattr(result, name) == stored[name]
    assert (out / "model.safetensors").read_bytes() == model

    more = options(recipe, protocol) | {"trials": 4, "stop_at_zero_error": False}
    assert search(recipe, glyphs(60), out=out, **more).trials == 4
    assert trials_in(out)[: len(trials)] == trials
    assert "learning_rate" not in trials_in(out)[-1].params


@pytest.mark.slow
def test_the_report_shows_the_test_images(out):
    accuracy = json.loads((out / "result.json").read_bytes())["test_accuracy"]
    page = report_storage(f"sqlite:///{out}/study.db", None, out / "r.html").read_text("utf-8")
    assert f"{accuracy:.2%}" in page
    assert "Confusion matrix" in page
