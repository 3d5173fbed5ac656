import csv
import json
import shlex
import time

import numpy as np
import optuna
import pytest
import torch
from optuna.trial import TrialState

from optuna_swarm import EarlyStopping, GWOSampler
from optuna_swarm.search import compare, load, objective, search
from optuna_swarm.search.job import has_outcome, was_skipped

pytestmark = pytest.mark.usefixtures("no_figures")

SMALL = {
    "sign-cnn": {"filters": (4, 8)},
    "sign-cnn-layerwise": {"filters": (4, 8)},
    "indic-cnn": {"maps": (4, 8), "units": (16, 32)},
    "modular": {"units": (20, 30), "n_layers": (1, 1)},
}


def study_of(result):
    return optuna.load_study(study_name=result.study, storage=shlex.split(result.dashboard)[1])


@pytest.fixture
def trainings(monkeypatch):
    """The images of each `fit` that a trial starts."""
    seen, fit = [], objective.fit

    def noting(net, *images, **settings):
        seen.append(images)
        return fit(net, *images, **settings)

    monkeypatch.setattr(objective, "fit", noting)
    return seen


@pytest.mark.parametrize("protocol", ["heldout", "paper"])
@pytest.mark.parametrize("recipe", SMALL)
def test_the_saved_model_repeats_the_reported_accuracy(recipe, protocol, glyphs, quick):
    pixels, labels = glyphs(90)
    quick |= {"ranges": SMALL[recipe], "protocol": protocol, "epochs": 4, "final_epochs": 30}
    result = search(recipe, (pixels, labels), **quick)

    with (quick["out"] / "test.csv").open(encoding="utf-8") as file:
        held = [int(row["image"]) - 1 for row in csv.DictReader(file)]
    answers = [answer.label for answer in load(quick["out"]).predict(pixels[held])]
    saved = json.loads((quick["out"] / "result.json").read_bytes())
    assert np.mean(answers == labels[held]) == result.test_accuracy == saved["test_accuracy"]
    assert np.trace(saved["confusion"]) == round(result.test_accuracy * len(held))
    assert saved["params"] == study_of(result).best_params
    assert ("note" in saved) == (protocol == "paper")
    assert result.test_accuracy > 0.8 or protocol == "paper"


def test_the_test_images_affect_no_choice(glyphs, quick, tmp_path):
    pixels, labels = glyphs(30, seed=1)
    first = search("sign-cnn", glyphs(60), test=(pixels, labels), **quick)
    quick["out"] = tmp_path / "other"
    second = search("sign-cnn", glyphs(60), test=(255 - pixels, labels[::-1]), **quick)

    assert [t.value for t in study_of(first).trials] == [t.value for t in study_of(second).trials]
    weights = [load(result.out).net.state_dict() for result in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_the_same_call_finishes_an_interrupted_search_and_then_rests(glyphs, quick):
    def interrupt(study, trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search("sign-cnn", glyphs(60), callbacks=[interrupt], **quick)
    finished = search("sign-cnn", glyphs(60), **quick)
    saved_at = (quick["out"] / "model.safetensors").stat().st_mtime_ns

    assert search("sign-cnn", glyphs(60), **quick) == finished
    assert len(study_of(finished).trials) == 2
    assert (quick["out"] / "model.safetensors").stat().st_mtime_ns == saved_at


def test_a_deleted_study_does_not_hand_its_model_to_other_images(glyphs, quick):
    quick |= {"trials": 1, "test": glyphs(30, seed=1)}
    search("sign-cnn", glyphs(60), **quick)
    before = (quick["out"] / "model.safetensors").read_bytes()
    (quick["out"] / "study.db").unlink()
    search("sign-cnn", glyphs(90, seed=2), **quick)

    assert (quick["out"] / "model.safetensors").read_bytes() != before
    assert (quick["out"] / "earlier/1/model.safetensors").read_bytes() == before


def test_a_new_final_training_keeps_the_earlier_results(glyphs, quick):
    search("sign-cnn", glyphs(60), **quick)
    before = (quick["out"] / "model.safetensors").read_bytes()
    result = search("sign-cnn", glyphs(60), **quick | {"final_epochs": 7, "folds": 2})

    assert (quick["out"] / "earlier/1/model.safetensors").read_bytes() == before
    assert (quick["out"] / "model.safetensors").read_bytes() != before
    assert len(result.cross_validation["accuracy"]) == 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"recipe": "sign-cnn-layerwise"}, "recipe 'sign-cnn', not 'sign-cnn-layerwise'"),
        ({"protocol": "paper"}, "protocol 'heldout', not 'paper'"),
        ({"test_share": 0.5}, "other data"),
        ({"epochs": 3}, "epochs 2, not 3"),
        ({"seed": 1}, "seed 0, not 1"),
        ({"study": "second"}, "holds the results of the study 'sign-cnn-images'"),
    ],
)
def test_another_search_cannot_join_the_study(change, reason, glyphs, quick):
    call = quick | {"recipe": "sign-cnn", "data": glyphs(60), "trials": 1, "final": False}
    result = search(**call)
    with pytest.raises(ValueError, match=reason):
        search(**call | change | {"trials": 2})
    assert len(study_of(result).trials) == 1


def test_a_strangers_results_and_studies_are_left_alone(glyphs, quick, tmp_path):
    (tmp_path / "result.json").write_text("mine")
    with pytest.raises(ValueError, match=r"already holds a result\.json"):
        search("sign-cnn", glyphs(60), **quick | {"out": tmp_path})

    url = f"sqlite:///{tmp_path}/mine.db"
    optuna.create_study(study_name="s", storage=url, direction="maximize").optimize(lambda t: 1, 1)
    with pytest.raises(ValueError, match="is not a search's"):
        search("sign-cnn", glyphs(60), storage=url, study="s", **quick)


@pytest.mark.parametrize("sampler", ["tpe", "random", "nsga2", "firefly", GWOSampler(seed=1)])
def test_any_sampler_finds_affordable_nets_and_none_other_trains(sampler, glyphs, quick, trainings):
    quick |= {"ranges": {"maps": (4, 32), "units": (8, 16)}, "trials": 4, "final": False}
    result = search("indic-cnn", glyphs(30), sampler=sampler, max_operations=90_000, **quick)

    trials = study_of(result).trials
    assert sum(map(has_outcome, trials)) == 4 >= len(trainings)
    assert any(map(was_skipped, trials))
    assert all((t.constraints["cost"] <= 0) == has_outcome(t) for t in trials)


def test_a_cap_that_nothing_meets_is_explained_and_can_be_raised(glyphs, quick, monkeypatch):
    monkeypatch.setattr("optuna_swarm.search.job.MAX_SKIPS", 3)
    with pytest.raises(ValueError, match="raise max_operations"):
        search("sign-cnn", glyphs(30), max_operations=10, **quick)
    assert search("sign-cnn", glyphs(30), final=False, **quick).trials == 2


def test_no_net_trains_twice(glyphs, quick, trainings):
    quick["ranges"] |= {"filters": (4, 4), "n_layers": (1, 2), "batch_size": (8, 8)}
    quick |= {"trials": 8, "sampler": "random", "pruner": "none", "final": False}
    trials = study_of(search("sign-cnn", glyphs(60), **quick)).trials

    assert len(trainings) == len({(t.params["n_layers"], t.value) for t in trials}) == 2
    assert len(trials) == 8


@pytest.mark.parametrize(("recipe", "cost"), [("sign-cnn", "size"), ("sign-cnn-layerwise", "aic")])
def test_equal_accuracy_goes_to_the_smaller_net(recipe, cost, glyphs, quick):
    quick["ranges"] |= {"filters": (8, 32), "n_layers": (1, 1)}
    quick |= {"trials": 4, "epochs": 8, "pruner": "none", "final": False}
    study = study_of(search(recipe, glyphs(90), **quick))

    tied = [t.user_attrs[cost] for t in study.trials if t.user_attrs["accuracy"] == 1]
    assert len(set(tied)) > 1
    assert study.best_trial.user_attrs[cost] == min(tied)
    assert study.best_value > 1 - 1 / 18


@pytest.mark.parametrize("fault", ["divergence", "memory"])
def test_a_diverging_or_starved_trial_fails_alone(fault, glyphs, quick, monkeypatch):
    fit = objective.fit

    def faulty(net, *images, trial, **settings):
        if trial.number == 0 and fault == "memory":
            torch.empty(2**60, dtype=torch.uint8)
        if trial.number == 0:
            net.spread = float("nan")
        return fit(net, *images, trial=trial, **settings)

    monkeypatch.setattr(objective, "fit", faulty)
    trials = study_of(search("sign-cnn", glyphs(60), final=False, **quick)).trials
    assert [trial.state for trial in trials] == [TrialState.FAIL, TrialState.COMPLETE]


def test_modular_trials_share_folds_that_hold_out_every_image_once(glyphs, quick, trainings):
    quick |= {"ranges": SMALL["modular"], "pruner": "none", "final": False}
    search("modular", glyphs(30), **quick)

    held = [scored.names.tolist() for _, scored in trainings]
    assert held[:3] == held[3:]
    assert len({name for names in held[:3] for name in names}) == sum(map(len, held[:3])) == 24


def test_the_modular_paper_stops_at_zero_error_and_shows_both_scores(glyphs, quick):
    ranges = SMALL["modular"] | {"training_share": (0.5, 0.5)}
    quick |= {"ranges": ranges, "trials": 6, "epochs": 100, "final_epochs": None}
    clean = glyphs(60, speckle=0.01)
    stopped = search("modular", clean, protocol="paper", **quick)
    winner = study_of(stopped).best_trial

    assert stopped.trials == winner.number + 1 < 6
    assert stopped.owner_only_accuracy == stopped.validation_accuracy == 1
    assert stopped.test_accuracy == winner.user_attrs["all_modules_accuracy"]
    assert stopped.test_images == 30
    whole = search("modular", clean, protocol="paper", stop_at_zero_error=False, **quick)
    assert whole.trials == 6


def test_the_sign_paper_pools_both_parts_and_tests_on_what_it_searched(glyphs, quick):
    quick |= {"final_epochs": None, "test": glyphs(30, seed=1), "protocol": "paper"}
    result = search("sign-cnn", glyphs(60), **quick)

    assert result.test_images == 27
    assert result.test_accuracy == pytest.approx(result.validation_accuracy, abs=1.1 / 27)


def test_a_timeout_cuts_the_search_and_the_final_training_short(glyphs, quick):
    quick |= {"trials": 10**6, "final_epochs": 10**6, "timeout": 5}
    result = search("sign-cnn", glyphs(60), **quick)

    assert result.hurried
    assert 1 <= result.trials < 10**6


def test_a_net_too_slow_for_the_timeout_is_skipped(glyphs, quick, monkeypatch):
    monkeypatch.setattr("optuna_swarm.search.budget.SOUND_EPOCHS", 10**9)
    monkeypatch.setattr("optuna_swarm.search.budget.TIMED_FINAL_EPOCHS", 1)
    quick["ranges"] |= {"n_layers": (1, 1)}
    quick |= {"trials": 1, "final_epochs": None, "timeout": 600, "pruner": "none"}
    study = study_of(search("sign-cnn", glyphs(60), **quick))
    filters = study.best_params["filters"]
    for count in (8, 4):
        study.enqueue_trial({"filters": count})
    search("sign-cnn", glyphs(60), **quick | {"trials": 2})

    assert 4 < filters < 8
    assert [was_skipped(trial) for trial in study.trials] == [False, True, False]


def test_a_winner_with_no_time_left_still_trains_as_long_as_its_trial(glyphs, quick):
    quick |= {"trials": 1, "epochs": 30, "final_epochs": None}
    search("sign-cnn", glyphs(90), final=False, **quick)
    assert search("sign-cnn", glyphs(90), timeout=0.001, **quick).test_accuracy > 0.8


def test_callbacks_can_stop_a_search(glyphs, quick):
    quick |= {"trials": 9, "callbacks": [EarlyStopping(target=0)], "final": False}
    assert search("sign-cnn", glyphs(60), **quick).trials == 1


def test_a_search_leaves_global_state_as_it_was(glyphs, quick):
    def state():
        verbosity = optuna.logging.get_verbosity()
        return torch.get_num_threads(), verbosity, torch.get_rng_state().tolist()

    before = state()
    load(search("sign-cnn", glyphs(60), **quick).out)
    assert state() == before


def test_compare_runs_every_sampler_into_one_storage_and_resumes(glyphs, quick, trainings):
    del quick["final_epochs"]
    comparison = compare("sign-cnn", glyphs(60), ["pso"], seeds=2, **quick)
    trained = len(trainings)
    compare("sign-cnn", glyphs(60), ["pso"], seeds=2, **quick)

    names = optuna.get_all_study_names(f"sqlite:///{quick['out']}/study.db")
    assert {name.split("/", 1)[1] for name in names} == {
        f"{sampler}/{seed}" for sampler in ("pso", "tpe", "random") for seed in (0, 1)
    }
    assert comparison.curves["pso"].shape == (2, 2)
    assert len(trainings) == trained


def test_a_comparison_under_a_paper_protocol_reports_its_caveat(glyphs, quick):
    del quick["final_epochs"]
    compare("sign-cnn", glyphs(30), ["tpe"], seeds=1, protocol="paper", **quick | {"trials": 1})
    [report] = quick["out"].glob("*.html")
    assert "its winner on the test images" in report.read_text("utf-8")


@pytest.mark.slow
def test_local_workers_share_one_search(glyphs, quick):
    def wait_for_the_other(study, trial):
        while trial.number == 0 and len(study.trials) < 2:
            time.sleep(0.1)

    quick |= {"trials": 6, "workers": 2, "callbacks": [wait_for_the_other]}
    result = search("sign-cnn", glyphs(60), **quick)

    done = [t for t in study_of(result).trials if has_outcome(t)]
    assert len({t.user_attrs["net"] for t in done}) == len(done) == 6


@pytest.mark.slow
def test_a_dask_cluster_searches_into_postgresql_and_no_password_is_kept(
    glyphs, quick, dask_cluster, postgres, trainings, capsys
):
    dask_cluster.add_worker()
    url = postgres.new_database().replace("swarm@", "swarm:s3cret@")
    pixels, labels = glyphs(60)
    np.savez(data := dask_cluster.folder / "glyphs.npz", images=pixels, labels=labels)
    quick |= {"dask": dask_cluster.address, "storage": url, "progress": True}
    result = search("sign-cnn", data, **quick)

    study = study_of(result)
    assert [t.state.is_finished() for t in study.trials] == [True, True]
    assert not trainings
    assert "--storage postgresql+psycopg://swarm@" in study.user_attrs["search"]["command"]
    written = [file.read_bytes() for file in quick["out"].rglob("*") if file.is_file()]
    assert "s3cret" not in f"{written} {study.user_attrs} {capsys.readouterr()}"
