import json
import pickle
import subprocess
import sys
import threading
import time

import optuna
import pytest
import sqlalchemy
import time_machine
from optuna.storages import InMemoryStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from plotly.graph_objects import Figure

from optuna_swarm import GWOSampler
from optuna_swarm.analysis import dashboard
from optuna_swarm.analysis.dashboard import DashboardCallback, attach_winner

optuna_dashboard = pytest.importorskip("optuna_dashboard")


def objective(trial):
    return trial.suggest_float("x", -1, 1) ** 2 + trial.suggest_float("y", -1, 1) ** 2


def figures(storage):
    """Return the figures as the dashboard reads them."""
    stored = storage.get_all_studies()[0].system_attrs
    found = optuna_dashboard._custom_plot_data.get_plotly_graph_objects(stored)
    return {name: json.loads(text) for name, text in found.items()}


def subtitle(storage):
    return figures(storage)["plot_leaders"]["layout"]["title"]["subtitle"]["text"]


@pytest.fixture
def timers(monkeypatch):
    """The timers that the callback has set, which never go off by themselves."""
    started = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: started.append(timer))
    monkeypatch.setattr(dashboard.atexit, "register", lambda function: None)
    return started


def test_each_group_of_figures_takes_its_share_of_the_time(timers, monkeypatch):
    quick, slow, study = [], [], optuna.create_study()

    def draw(study, figures):
        times, seconds = (slow, 4) if "plot_effects" in figures else (quick, 1)
        times.append(time.time())
        clock.shift(seconds)
        monkeypatch.setitem(sys.modules, "a library that loads once", sys)

    monkeypatch.setattr(dashboard, "draw", draw)
    callback = DashboardCallback(share=0.04)
    with time_machine.travel(0, tick=False) as clock:
        while time.time() < 210:
            callback(study, None)
            clock.shift(1)

    # Only a short pause follows the drawing that loaded the library.
    assert (quick, slow) == ([0, 6, 56, 106, 156, 206], [1, 201])


def test_trials_that_finish_in_a_pause_are_drawn_when_it_is_over(timers, monkeypatch):
    study = optuna.create_study(storage=(storage := InMemoryStorage()))
    callback, draw = DashboardCallback(), dashboard.draw
    with time_machine.travel(0, tick=False) as clock:
        monkeypatch.setattr(dashboard, "draw", lambda *given: (draw(*given), clock.shift(0.5)))
        study.optimize(objective, 5, callbacks=[callback])
        assert subtitle(storage) == "Up to trial 0"

        for timer in timers:
            timer.function()

    assert subtitle(storage) == "Up to trial 4"
    assert isinstance(pickle.loads(pickle.dumps(callback)), DashboardCallback)


@pytest.mark.slow
def test_a_script_that_ends_leaves_its_last_trial_drawn(tmp_path):
    url = f"sqlite:///{tmp_path}/study.db"
    script = f"""
import optuna
from optuna_swarm.analysis.dashboard import DashboardCallback
study = optuna.create_study(storage={url!r})
study.optimize(lambda t: t.suggest_float("x", 0, 1), 6, callbacks=[DashboardCallback(share=1e-6)])
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)

    assert subtitle(RDBStorage(url)) == "Up to trial 5"


def test_a_drawing_that_fails_does_not_end_the_study(timers, monkeypatch, caplog):
    monkeypatch.setattr(dashboard, "write_study_text", lambda *_: 1 / 0)
    study = optuna.create_study()

    study.optimize(objective, 2, callbacks=[DashboardCallback()])

    assert len(study.trials) == 2
    assert "were not drawn: ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_a_refresh_replaces_the_figures_even_longer_ones(kind, tmp_path):
    journal = JournalStorage(JournalFileBackend(str(tmp_path / "log")))
    storage = RDBStorage("sqlite:///:memory:") if kind == "sqlite" else journal
    study = optuna.create_study(storage=storage, sampler=GWOSampler(seed=0, surrogate=False))
    study.optimize(objective, 4)
    longer = Figure(layout={"title": "x" * 30_000})
    optuna_dashboard.save_plotly_graph_object(study, longer, graph_object_id="plot_leaders")

    DashboardCallback().refresh(study)

    assert set(figures(storage)) == {"plot_generations", "plot_leaders", "plot_diversity"}
    assert subtitle(storage) == "Up to trial 3"


def test_ctrl_c_in_the_middle_of_a_figure_leaves_the_old_one(tmp_path):
    storage = RDBStorage(f"sqlite:///{tmp_path}/study.db")
    study = optuna.create_study(storage=storage)
    dashboard.write_study_text(study, "dashboard:plot_data:a:", json.dumps("क" * 20_000))
    pieces = storage.get_all_studies()[0].system_attrs.values()
    assert max(len(json.dumps(piece)) for piece in pieces) < 65_535  # MySQL's limit

    @sqlalchemy.event.listens_for(storage.engine, "before_cursor_execute")
    def interrupt(connection, cursor, statement, parameters, *_):
        if "dashboard:plot_data:a:2" in str(parameters):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dashboard.write_study_text(study, "dashboard:plot_data:a:", json.dumps("x" * 30_000))

    assert figures(storage) == {"a": "क" * 20_000}


def test_an_earlier_winners_misread_images_go(make_search, answers, tmp_path):
    study = make_search(storage := InMemoryStorage())
    DashboardCallback().refresh(study)
    assert len(figures(storage)["plot_misread"]["layout"]["images"]) == 8

    attach_winner(study, tmp_path, answers=answers | {"counts": [[0, 0, 9]], "misread": []})
    DashboardCallback().refresh(study)

    layout = figures(storage)["plot_misread"]["layout"]
    assert "images" not in layout
    assert layout["annotations"][0]["text"] == "No test image was misread."
