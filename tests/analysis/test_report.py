import errno
import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest
from markupsafe import escape
from optuna.distributions import FloatDistribution
from optuna.samplers import RandomSampler
from optuna.storages import InMemoryStorage
from optuna.trial import TrialState, create_trial

from optuna_swarm.analysis import compare
from optuna_swarm.analysis.pages import study_page
from optuna_swarm.analysis.report import report_storage, write_report

RELEASED = Path(__file__).parents[1] / "fixtures/format1/searches"


def body(path):
    return path.read_text(encoding="utf-8").split("</head>")[-1]


def objective(trial):
    return trial.suggest_float("x", 0, 1)


def stored_comparison(storage):
    options = {"n_trials": 3, "seeds": 2, "name": "pair", "show_progress_bar": False}
    return compare(objective, {"<i>mine": RandomSampler}, storage=storage, **options)


def test_a_search_reports_its_verdict_caveat_configuration_and_command(make_search, tmp_path):
    study = make_search()

    html = body(write_report(study, tmp_path / "new" / "report.html"))

    assert "51,200 weights, is right on 96.77% of 248 test images (95% interval: 93.76% to" in html
    assert "The test images chose this network." in html
    assert f"<td>{study.best_params['rate']}</td><td>1e-05 to 0.1, log scale</td>" in html
    assert "<pre>optuna-swarm search a &lt;b&gt;</pre>" in html
    assert (html.count("<figure>"), html.count("<img ")) == (8, 8)


def test_the_verdict_names_the_constraint_that_lower_trials_broke(named_constraints, tmp_path):
    study = optuna.create_study()
    study.optimize(lambda t: t.set_constraint("sum", 2 - t.number) or t.number + 0.99996, 5)
    study.add_trial(create_trial(state=TrialState.PRUNED))

    assert (
        "Trial 2 has the lowest value, 2.99996: the best of 3 feasible; 2 broke `sum` and 1 pruned."
    ) in body(write_report(study, tmp_path / "report.html"))


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_lucky_best_trial_is_set_beside_the_recommended_one(noise):
    study, space = optuna.create_study(), {"x": FloatDistribution(0, 1)}
    for i, x in enumerate(np.linspace(0, 1, 61).tolist()):
        luck = noise * (-2.8 if i == 20 else np.sin(i * i))  # Trial 20 is off the optimum, 0.5.
        value = 4 * (x - 0.5) ** 2 + luck
        study.add_trial(create_trial(value=value, params={"x": x}, distributions=space))

    page = study_page(study)

    assert page.verdict.startswith(f"Trial {20 if noise else 30} has the lowest value")
    assert ("is the better bet" in page.verdict) == bool(noise)
    assert [table.title for table in page.tables[:-1]] == ["Recommended configuration"] * bool(
        noise
    )
    assert float(page.tables[0].rows[1][1]) == pytest.approx(0.5, abs=0.1)


def test_an_infinite_or_infeasible_trial_pushes_none_off_the_front():
    study = optuna.create_study(directions=["minimize"] * 2)
    assert study_page(study).verdict == "No trial has a feasible result yet."
    study.add_trials(
        [create_trial(values=v) for v in ([1, 2], [2, 1], [2, 1], [3, 3], [0, -np.inf])]
    )
    study.add_trial(create_trial(values=[0, 0], system_attrs={"constraints": [1]}))

    assert study_page(study).verdict.endswith(
        "holds 3 of 4 feasible trials; 1 broke constraint 0 and 1 not finite."
    )


def test_the_front_keeps_each_objectives_best():
    study = optuna.create_study(directions=["minimize", "maximize", "maximize"])
    study.add_trials([create_trial(values=[1e4 + i, i, i == 1]) for i in range(90)])

    page = study_page(study)

    assert "holds 90 of 90 trials" in page.verdict
    rows = page.tables[0].rows
    assert (rows[1][:2], rows[2][0], rows[-1][:2]) == (["0", "10000"], "1", ["89", "10089"])
    assert len(rows) == 1 + 21


@pytest.mark.parametrize("archive", ["sign-cnn-heldout", "modular-paper"])
def test_a_search_stored_by_the_first_release_is_reported_whole(archive, restore, tmp_path):
    shutil.unpack_archive(RELEASED / f"{archive}.zip", tmp_path)
    result = json.loads((tmp_path / "result.json").read_bytes())
    study = optuna.load_study(study_name=None, storage=restore(tmp_path / "study.sql"))

    page = study_page(study)

    assert f"{result['test_accuracy']:.2%} of {result['test_images']} test images" in page.verdict
    assert page.misread == result["misread"]
    right, wrong = page.figures[-1][0].data
    assert np.nansum([right.z, wrong.z], axis=0).tolist() == result["confusion"]


def test_an_empty_study_has_a_report(tmp_path):
    html = body(write_report(optuna.create_study(), tmp_path / "report.html"))
    assert "No trial has a finite, feasible result yet." in html


def test_a_storage_that_holds_one_comparison_needs_no_name(tmp_path):
    storage = InMemoryStorage()
    result = stored_comparison(storage)

    html = body(report_storage(storage, None, tmp_path / "report.html"))

    assert escape(result.verdict()) in html
    assert "<td>&lt;i&gt;mine</td>" in html
    assert "n_trials=3,\n    seeds=2" in html


def test_a_storage_with_more_lists_what_it_holds(tmp_path):
    storage, path = InMemoryStorage(), tmp_path / "report.html"
    with pytest.raises(ValueError, match="holds no study"):
        report_storage(storage, None, path)
    stored_comparison(storage)
    optuna.create_study(study_name="other", storage=storage)

    for name in (None, "typo"):
        with pytest.raises(ValueError, match=r"Name one of: 'other', 'pair'\."):
            report_storage(storage, name, path)
    assert "<h1>other</h1>" in body(report_storage(storage, "other", path))


@pytest.mark.parametrize("name", ["study.db", "report.html"])
def test_a_report_overwrites_nothing_but_an_earlier_report(name, tmp_path):
    (path := tmp_path / name).write_text("precious")

    with pytest.raises(ValueError, match="no earlier report"):
        write_report(optuna.create_study(), path)

    assert path.read_text() == "precious"


@pytest.mark.parametrize("kept", [0, 40, 100_000, None])
def test_an_earlier_report_is_replaced_even_if_it_was_cut_short(kept, tmp_path):
    path = write_report(optuna.create_study(study_name="old"), tmp_path / "report.html")
    path.write_bytes(path.read_bytes()[:kept])

    assert "<h1>new</h1>" in body(write_report(optuna.create_study(study_name="new"), path))


def test_a_full_disk_leaves_the_earlier_report_and_nothing_else(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write_report(optuna.create_study(study_name="old"), tmp_path / "report.html")
    monkeypatch.setattr("os.fsync", fail)

    with pytest.raises(OSError, match=r"No space left.*report\.html"):
        write_report(optuna.create_study(), path)

    assert "<h1>old</h1>" in body(path)
    assert list(tmp_path.iterdir()) == [path]
