"""The real dashboard and the reports, in a real browser."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

import numpy as np
import pytest
from optuna.artifacts import FileSystemArtifactStore
from optuna.storages import RDBStorage

from optuna_swarm import GWOSampler
from optuna_swarm.analysis import Comparison, compare
from optuna_swarm.analysis.dashboard import DashboardCallback, attach_winner
from optuna_swarm.analysis.report import write_report

expect = pytest.importorskip("playwright.sync_api").expect
optuna_dashboard = pytest.importorskip("optuna_dashboard")
pytestmark = pytest.mark.slow

PATIENCE = 600  # seconds
OUR_FIGURES = "[id^=user-defined-plot]"
# Each piece of a figure's text that another prints over. Rows of text share a little white space.
OVERPRINTED = """() => [...document.querySelectorAll('figure')].flatMap(figure => {
    const kinds = 'h3, [class$=tick] text, [class$=title], .legendtext';
    const isSlanted = text => /rotate\\((?!0|-?90)/.test(text.getAttribute('transform'));
    const texts = [...figure.querySelectorAll(kinds)].filter(t => t.textContent && !isSlanted(t));
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    const boxes = texts.map(text => text.getBoundingClientRect());
    return texts.filter((text, i) => texts.some((other, j) => !text.contains(other)
        && !other.contains(text) && overlap(boxes[i], boxes[j]))).map(text => text.textContent);
})"""


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


@pytest.fixture
def served(tmp_path):
    """A SQLite URL, and the address of the real dashboard that shows it."""
    url = f"sqlite:///{tmp_path}/study.db"
    app = optuna_dashboard.wsgi(RDBStorage(url), artifact_store=FileSystemArtifactStore(tmp_path))
    with make_server("127.0.0.1", 0, app, Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url, f"http://127.0.0.1:{server.server_port}/dashboard"
        server.shutdown()


@pytest.fixture
def bars(tmp_path):
    """A folder of three classes of speckled images, each with a bar at a height of its own."""
    pytest.importorskip("lightning")
    image, rng = pytest.importorskip("PIL.Image"), np.random.default_rng(0)
    for row, name in enumerate(["top", "middle", "নিচ"]):
        (folder := tmp_path / "bars" / name).mkdir(parents=True)
        for i in range(20):
            pixels = (rng.random((12, 12)) < 0.15).astype(np.uint8) * 255
            pixels[1 + 4 * row : 3 + 4 * row] = 255
            image.fromarray(pixels).save(folder / f"{i}.png")
    return tmp_path / "bars"


def open_report(page, path):
    page.goto(path.as_uri())
    expect(page.locator(".plot .draglayer")).to_have_count(page.locator("figure").count())


def test_the_dashboard_shows_our_figures_columns_and_artifacts(make_search, served, page):
    url, address = served
    study = make_search(url)
    DashboardCallback().refresh(study)

    page.goto(address)
    page.get_by_text(study.study_name).click()

    figures = page.locator(OUR_FIGURES)
    expect(figures.first).to_contain_text("96.77% of 248 test images")
    for text in ("The three leaders", "Diversity", "ক্ষ", "<b>7</b>"):
        expect(figures.get_by_text(text, exact=True).first).to_be_visible()
    expect(page.get_by_text("confusion.csv")).to_be_visible()

    page.goto(f"{page.url}/smartSelection")
    for column in ("member", "generation", "size", "seconds", "architecture"):
        expect(page.locator("th", has_text=column)).to_have_count(1)


def test_the_dashboard_shows_a_comparisons_runs_side_by_side(served, page):
    url, address = served
    options = {"n_trials": 3, "seeds": 1, "storage": url, "name": "bowl"}
    compare(lambda trial: trial.suggest_float("x", -1, 1) ** 2, [GWOSampler], **options)

    page.goto(f"{address}/compare-studies?ids=1,2,3")

    for name in ("GWO", "TPE", "Random"):
        expect(page.locator(".legendtext", has_text=f"bowl/{name}Sampler/0").first).to_be_visible()


def test_a_network_search_is_watched_live_from_its_first_trials_to_its_result(
    bars, served, page, tmp_path
):
    from optuna_swarm.search import search

    url, address = served
    halfway, go_on = threading.Event(), threading.Event()

    def pause(study, trial):
        if trial.number == 1:
            halfway.set()
            go_on.wait(PATIENCE)

    budget = {"trials": 3, "epochs": 2, "final_epochs": 2, "ranges": {"filters": (4, 8)}}
    options = {"storage": url, "out": tmp_path / "run", "callbacks": [pause], "progress": False}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(search, "sign-cnn", bars, **budget, **options)
        running.add_done_callback(lambda _: halfway.set())
        try:
            assert halfway.wait(PATIENCE)
            assert not running.done(), running.result()
            page.goto(f"{address}/studies/1")
            leaders = page.locator(OUR_FIGURES, has_text="The three leaders")
            expect(leaders).to_contain_text(re.compile("Up to trial [01]"))
        finally:
            go_on.set()
        result = running.result(PATIENCE)

    # The page keeps itself up to date.
    expect(leaders).to_contain_text("Up to trial 2")
    accuracy = f"{result.test_accuracy:.2%} of {result.test_images} test images"
    expect(page.locator(OUR_FIGURES).first).to_contain_text(accuracy)
    expect(page.get_by_text("Objective 0")).to_have_count(0)


def test_a_modular_searchs_report_gives_its_result_and_its_own_steps(bars, page, tmp_path):
    from optuna_swarm.search import search

    result = search("modular", bars, trials=3, out=tmp_path / "run", progress=False)

    open_report(page, tmp_path / "run" / "report.html")

    expect(page.locator(".verdict")).to_contain_text(
        f"with {result.size:,} weights, is right on {result.test_accuracy:.2%} of "
        f"{result.test_images} test images"
    )
    expect(page.locator("figure", has_text="Training curves")).to_contain_text(
        "Fifth of the epochs"
    )
    expect(page.locator("figure", has_text="Confusion matrix")).to_contain_text("নিচ")


def test_the_compare_commands_report_says_what_the_command_printed(bars, page, tmp_path):
    line = "compare sign-cnn bars --sampler gwo --seeds 1 --trials 2 --epochs 1 --range filters=4:8"
    printed = subprocess.check_output(
        [sys.executable, "-m", "optuna_swarm", *line.split()],
        cwd=tmp_path,
        text=True,
        timeout=PATIENCE,
    )

    [report] = tmp_path.glob("runs/*/*.html")
    open_report(page, report)

    assert page.inner_text(".verdict") in printed
    expect(page.locator(".legendtext")).to_have_text(["gwo", "tpe", "random"])
    expect(page.locator("th", has_text="Seconds spent")).to_be_in_viewport()
    expect(page.locator("pre")).to_contain_text("optuna-swarm compare sign-cnn bars")


def test_the_report_opens_offline_keeps_names_as_text_and_plays(make_search, page, tmp_path):
    study = make_search()

    open_report(page, write_report(study, tmp_path / "report.html"))

    assert page.title() == page.inner_text("h1") == study.study_name
    for text in ("ক্ষ", "=1+1", "<b>7</b>", "<i>kind</i>", "<b>wide</b>"):
        expect(page.locator("svg").get_by_text(text).first).to_be_visible()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 8
    page.locator(".updatemenu-button", has_text="Play").click()
    expect(page.get_by_text("Generation: 4")).to_be_visible()


@pytest.mark.parametrize(
    ("width", "scheme", "brightness"), [(1280, "light", 255), (390, "dark", 20)]
)
def test_nothing_overprints_and_figures_take_the_pages_colour(
    width, scheme, brightness, make_search, page, tmp_path
):
    classes = [f"character_{i}_petchiryakha" for i in range(46)]
    answers = {"classes": classes, "counts": [[i, i, 300] for i in range(46)], "misread": []}
    attach_winner(study := make_search(), tmp_path, answers=answers)
    comparison = Comparison({f"QuantumBehavedPSOSampler {i}": [[9, 5, -i]] for i in range(7)})
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)

    for subject in (comparison, study):
        open_report(page, write_report(subject, tmp_path / "report.html"))
        assert page.evaluate(OVERPRINTED) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    expect(page.locator("body")).to_have_css("background-color", re.compile(rf"rgb\({brightness},"))
    expect(page.locator(".main-svg").first).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    assert page.locator(".slider-rail-rect").bounding_box()["width"] > 150
    # Without a drag mode, Plotly leaves a swipe to the page.
    assert page.evaluate("document.querySelector('.plot').layout.dragmode === false") == (
        width < 600
    )
    expect(page.locator(".modebar-btn").first).to_have_count(int(width > 600))
