import csv
import json
import threading
from socketserver import ThreadingMixIn
from types import SimpleNamespace
from wsgiref.simple_server import WSGIServer, make_server

import optuna
import optuna_dashboard
import pytest
from optuna.artifacts import FileSystemArtifactStore, get_all_artifact_meta
from optuna.storages import InMemoryStorage, RDBStorage
from plotly.graph_objects import Figure

from optuna_swarm import GWOSampler
from optuna_swarm.analysis import compare, dashboard
from optuna_swarm.analysis.dashboard import DashboardCallback, attach_winner


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


@pytest.fixture
def served(tmp_path):
    """A SQLite URL, and the address of the real dashboard that shows it."""
    url = f"sqlite:///{tmp_path}/study.db"
    app = optuna_dashboard.wsgi(RDBStorage(url), artifact_store=FileSystemArtifactStore(tmp_path))
    with make_server("127.0.0.1", 0, app, Server) as server:
        threading.Thread(target=server.serve_forever).start()
        yield url, f"http://127.0.0.1:{server.server_port}/dashboard"
        server.shutdown()


def objective(trial):
    return trial.suggest_float("x", -1, 1) ** 2 + trial.suggest_float("y", -1, 1) ** 2


def test_drawing_takes_its_share_of_the_time_and_no_more(monkeypatch):
    clock, drawn = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(dashboard, "time", SimpleNamespace(time=lambda: clock.now))

    class OneSecondToDraw(DashboardCallback):
        def refresh(self, study):
            drawn.append(clock.now)
            clock.now += 1

    callback = OneSecondToDraw(share=0.02)
    while clock.now < 120:
        callback(None, None)
        clock.now += 1

    assert drawn == [0, 50, 100]


def test_a_refresh_replaces_the_figures_even_longer_ones_with_current_ones():
    storage, callback = InMemoryStorage(), DashboardCallback()
    study = optuna.create_study(storage=storage, sampler=GWOSampler(seed=0, surrogate=False))
    study.optimize(objective, 13, callbacks=[callback])
    longer = Figure(layout={"title": "x" * 30_000})
    optuna_dashboard.save_plotly_graph_object(study, longer, graph_object_id="plot_leaders")

    callback.refresh(study)

    stored = storage.get_all_studies()[0].system_attrs
    figures = optuna_dashboard._custom_plot_data.get_plotly_graph_objects(stored)
    assert set(figures) == {"plot_generations", "plot_leaders", "plot_diversity"}
    assert json.loads(figures["plot_leaders"])["data"][0]["x"][-1] == 12


def test_a_new_winner_replaces_the_old_ones_artifacts(make_search, tmp_path):
    study, model, folder = make_search(), tmp_path / "model.safetensors", tmp_path / "artifacts"
    for weights in ("old", "new"):
        model.write_text(weights)
        attach_winner(study, folder, [model])

    metas = get_all_artifact_meta(study)
    files = {meta.filename: (folder / meta.artifact_id).read_text("utf-8-sig") for meta in metas}
    assert (len(metas), files["model.safetensors"]) == (2, "new")
    rows = list(csv.reader(files["confusion.csv"].splitlines()))
    assert rows[1] == ["ক", "40", "0", "0", "0", "0", "7"]
    assert rows[0][5] == rows[5][0] == "'=1+1"


@pytest.mark.slow
def test_the_real_dashboard_shows_our_figures_columns_and_artifacts(
    make_search, served, page, tmp_path
):
    url, address = served
    study = make_search(url)
    attach_winner(study, tmp_path)
    DashboardCallback().refresh(study)

    page.goto(address)
    page.get_by_text(study.study_name).click()

    page.wait_for_function(
        "document.querySelectorAll('[id^=user-defined-plot] .gtitle').length == 7"
    )
    labels = page.locator("[id^=user-defined-plot] text").all_text_contents()
    assert {"The three leaders", "Diversity", "ক্ষ", "<b>7</b>"} <= set(labels)
    page.get_by_text("confusion.csv").wait_for()

    page.goto(f"{page.url}/smartSelection")
    page.locator("td", has_text="conv ").first.wait_for()
    headers = [text.split("\n")[0].split()[-1] for text in page.locator("th").all_inner_texts()]
    assert {"member", "generation", "size", "seconds", "architecture"} <= set(headers)
    page.locator("th", has_text="member").locator(".MuiTableSortLabel-root").click()
    column = page.locator(f"tbody td:nth-child({headers.index('member') + 1})").all_inner_texts()
    assert column in (sorted("0123" * 5), sorted("0123" * 5, reverse=True))


@pytest.mark.slow
def test_the_real_dashboard_shows_a_comparisons_runs_side_by_side(served, page):
    url, address = served
    compare(objective, [GWOSampler], n_trials=8, seeds=1, storage=url, name="race")

    page.goto(f"{address}/compare-studies?ids=1,2,3")

    page.wait_for_function("document.querySelectorAll('.legendtext').length >= 3")
    legend = " ".join(page.locator(".legendtext").all_text_contents())
    assert all(f"race/{name}Sampler/0" in legend for name in ("GWO", "TPE", "Random"))
