import optuna
import pytest
from optuna.samplers import RandomSampler
from optuna.storages import InMemoryStorage

from optuna_swarm.analysis import compare
from optuna_swarm.analysis.report import report_storage, write_report


def body(path):
    return path.read_text(encoding="utf-8").split("</head>")[-1]


def objective(trial):
    return trial.suggest_float("x", 0, 1)


def stored_comparison(storage):
    options = {"n_trials": 3, "seeds": 2, "name": "race", "show_progress_bar": False}
    return compare(objective, {"<i>mine": RandomSampler}, storage=storage, **options)


def test_a_search_reports_its_verdict_caveat_configuration_and_command(make_search, tmp_path):
    study = make_search()

    html = body(write_report(study, tmp_path / "new" / "report.html"))

    assert "reads 96.77% of the test images correctly (95% interval: 93.76% to 98.36%)" in html
    assert "The test images chose this network." in html
    assert f"<td>{study.best_params['rate']}</td><td>1e-05 to 0.1, log scale</td>" in html
    assert "<pre>optuna-swarm search a &lt;b&gt;</pre>" in html
    assert html.count("<figure>") == 8


def test_the_best_trial_of_a_constrained_study_is_feasible(tmp_path):
    study = optuna.create_study()
    study.optimize(lambda t: t.set_constraint("limit", 1 - t.number) or t.number, 3)

    html = body(write_report(study, tmp_path / "report.html"))

    assert "Trial 1 is the best of 3, with the lowest value: 1." in html


def test_several_objectives_report_their_front(tmp_path):
    study = optuna.create_study(directions=["minimize", "maximize"])
    study.optimize(lambda t: (t.number, min(t.number, 1)), 3)

    assert "holds 2 of the trials" in body(write_report(study, tmp_path / "report.html"))


def test_an_empty_study_has_a_report(tmp_path):
    html = body(write_report(optuna.create_study(), tmp_path / "report.html"))
    assert "No trial has a finite, feasible result yet." in html


def test_a_storage_that_holds_one_comparison_needs_no_name(tmp_path):
    storage = InMemoryStorage()
    result = stored_comparison(storage)

    html = body(report_storage(storage, None, tmp_path / "report.html"))

    assert result.verdict() in html
    assert "<td>&lt;i&gt;mine</td>" in html
    assert "n_trials=3, seeds=2" in html


def test_a_storage_with_more_lists_what_it_holds(tmp_path):
    storage, path = InMemoryStorage(), tmp_path / "report.html"
    with pytest.raises(ValueError, match="holds no study"):
        report_storage(storage, None, path)
    stored_comparison(storage)
    optuna.create_study(study_name="other", storage=storage)

    for name in (None, "typo"):
        with pytest.raises(ValueError, match=r"Name one of: 'other', 'race'\."):
            report_storage(storage, name, path)
    assert "<h1>other</h1>" in body(report_storage(storage, "other", path))


@pytest.mark.parametrize("name", ["study.db", "report.html"])
def test_a_report_overwrites_nothing_but_an_earlier_report(name, tmp_path):
    (path := tmp_path / name).write_text("precious")

    with pytest.raises(ValueError, match="no earlier report"):
        write_report(optuna.create_study(), path)

    assert path.read_text() == "precious"


@pytest.mark.slow
def test_the_report_opens_offline_keeps_names_as_text_and_plays(make_search, page, tmp_path):
    study = make_search()

    page.goto(write_report(study, tmp_path / "report.html").as_uri())

    page.wait_for_function("document.querySelectorAll('.gtitle').length == 8")
    assert page.title() == page.inner_text("h1") == study.study_name
    labels = page.locator("svg text").all_text_contents()
    assert {*study.user_attrs["result"]["classes"], "<i>kind</i>", "<b>wide</b>"} <= set(labels)
    assert page.locator("svg image").count() >= 8
    page.locator(".updatemenu-button", has_text="Play").click()
    page.get_by_text("Generation: 4").wait_for()
