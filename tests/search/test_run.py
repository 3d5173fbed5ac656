"""Whole searches: what trains, what chooses and what tests."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import optuna
import pytest
import time_machine
import torch
from optuna.trial import TrialState

from optuna_swarm import EarlyStopping, GWOSampler
from optuna_swarm.data import Images, read
from optuna_swarm.search import load, objective, search
from optuna_swarm.workers import has_outcome, was_skipped

pytestmark = pytest.mark.usefixtures("no_figures")

SMALL = {
    "sign-cnn": {"filters": (4, 8)},
    "sign-cnn-layerwise": {"filters": (4, 8)},
    "indic-cnn": {"maps": (4, 8), "units": (16, 32)},
    "modular": {"units": (20, 30), "n_layers": (1, 1), "n_modules": (1, 2)},
}


def pixels_of(images):
    return {image.tobytes() for image in images.pixels}


@pytest.mark.parametrize("protocol", ["heldout", pytest.param("paper", marks=pytest.mark.slow)])
@pytest.mark.parametrize("recipe", SMALL)
def test_the_saved_model_repeats_the_reported_accuracy(recipe, protocol, glyphs, quick, study_of):
    pixels, labels = glyphs(90)
    quick |= {"ranges": SMALL[recipe], "protocol": protocol, "final_epochs": 15}
    result = search(recipe, (pixels, labels), **quick)

    with (quick["out"] / "test.csv").open(encoding="utf-8-sig") as file:
        held = [int(row["image"]) - 1 for row in csv.DictReader(file)]
    answers = [answer.label for answer in load(quick["out"]).predict(pixels[held])]
    saved = json.loads((quick["out"] / "result.json").read_bytes())
    assert np.mean(answers == labels[held]) == result.test_accuracy == saved["test_accuracy"]
    assert np.trace(saved["confusion"]) == round(result.test_accuracy * len(held))
    assert saved["params"] == study_of(result).best_params
    assert ("note" in saved) == ("threshold" not in saved) == (protocol == "paper")
    assert result.test_accuracy > 0.8 or protocol == "paper"


def test_the_test_images_affect_no_choice(glyphs, quick, tmp_path, study_of):
    pixels, labels = glyphs(30, seed=1)
    first = search("sign-cnn", glyphs(60), test=(pixels, labels), **quick)
    quick["out"] = tmp_path / "other"
    second = search("sign-cnn", glyphs(60), test=(255 - pixels, labels[::-1]), **quick)

    assert [t.value for t in study_of(first).trials] == [t.value for t in study_of(second).trials]
    assert load(first.out).to_bytes() == load(second.out).to_bytes()
    assert (first.advice, "pretrained" in second.advice) == (None, True)


def test_copies_of_test_images_never_train(glyphs, quick, trainings):
    pixels, labels = glyphs(69)
    test = Images.from_arrays(pixels[54:], labels[54:])
    result = search("sign-cnn", (pixels[:60], labels[:60]), test=test, **quick)

    assert result.test_copies == 6
    assert "left out of training: 6." in str(result)
    assert not any(pixels_of(part) & pixels_of(test) for parts in trainings for part in parts)


def test_a_sets_own_validation_part_scores_the_trials(glyphs, quick, trainings):
    own = Images.from_arrays(*glyphs(15, seed=1))
    data = replace(read(glyphs(60), test=glyphs(15, seed=2)), validation=own)
    search("sign-cnn", data, **quick)

    assert [pixels_of(parts[1]) for parts in trainings if len(parts) == 2] == [pixels_of(own)] * 2
    assert len(trainings[-1][0]) == 75


def test_rare_classes_count_in_full(glyphs, quick, study_of):
    pixels, labels = glyphs(180)
    kept = (labels != "top") | (np.arange(180) < 24)
    data = pixels[kept], labels[kept]
    result = search("sign-cnn", data, test=glyphs(30, seed=1), **quick | {"epochs": 1})

    best = study_of(result).best_trial
    assert best.value == pytest.approx(best.user_attrs["balanced_accuracy"], abs=1e-4)
    assert result.recall["top"] > 0.8


@pytest.mark.parametrize("sampler", ["nsga2", GWOSampler(seed=1)])
def test_any_sampler_finds_affordable_nets_and_none_other_trains(
    sampler, glyphs, quick, trainings, study_of
):
    quick |= {"ranges": {"maps": (4, 32), "units": (8, 16)}, "trials": 3, "final": False}
    quick["out"].mkdir()
    url = f"sqlite:///{quick['out']}/study.db"
    study = optuna.create_study(study_name="indic-cnn-images", storage=url, direction="maximize")
    study.enqueue_trial({"n_stages": 2, "convolutions_1": 2, "maps_1": 8, "kernel_1": 5})
    result = search("indic-cnn", glyphs(30), sampler=sampler, max_operations=90_000, **quick)

    trials = study_of(result).trials
    assert sum(map(has_outcome, trials)) == 3 >= len(trainings)
    assert was_skipped(trials[0])
    assert all((t.constraints["cost"] <= 0) == has_outcome(t) for t in trials)


@pytest.mark.parametrize("protocol", ["heldout", "paper"])
def test_a_cap_that_nothing_meets_is_explained_and_can_be_raised(
    protocol, glyphs, quick, monkeypatch
):
    monkeypatch.setattr("optuna_swarm.workers.worker.MAX_SKIPS", 3)
    quick |= {"protocol": protocol, "final": False}
    with pytest.raises(ValueError, match="raise max_operations"):
        search("sign-cnn", glyphs(30), max_operations=10, **quick)
    assert search("sign-cnn", glyphs(30), **quick | {"trials": 3}).trials == 3


def test_no_net_trains_twice(glyphs, quick, trainings, study_of):
    quick["ranges"] |= {"filters": (4, 4), "n_layers": (1, 2), "batch_size": (8, 8)}
    quick |= {"trials": 8, "sampler": "random", "protocol": "paper", "final": False}
    trials = study_of(search("sign-cnn", glyphs(60), **quick)).trials

    assert len(trainings) == len({(t.params["n_layers"], t.value) for t in trials}) == 2
    assert len(trials) == 8


@pytest.mark.parametrize("fault", ["divergence", "memory"])
def test_a_diverging_or_starved_trial_fails_alone(fault, glyphs, quick, monkeypatch, study_of):
    fit = objective.fit

    def faulty(net, *images, trial, **settings):
        if trial.number == 0 and fault == "memory":
            torch.empty(2**60, dtype=torch.uint8)
        if trial.number == 0:
            net.register_forward_hook(lambda net, pixels, logits: logits * float("nan"))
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


def test_a_timeout_ends_the_search_and_the_same_call_then_changes_nothing(glyphs, quick, trainings):
    with time_machine.travel(0, tick=False) as clock:
        quick |= {"trials": 50, "timeout": 100, "callbacks": [lambda *_: clock.shift(40)]}
        first = search("sign-cnn", glyphs(60), **quick)
        trainings.clear()
        later = [search("sign-cnn", glyphs(60), **quick | {"timeout": t}) for t in (100, 9, None)]

    assert first.trials == 3
    assert later == [first] * 3
    assert not trainings


def test_callbacks_can_stop_a_search(glyphs, quick):
    quick |= {"trials": 9, "callbacks": [EarlyStopping(target=0)], "final": False}
    assert search("sign-cnn", glyphs(60), **quick).trials == 1


def test_a_search_leaves_global_state_as_it_was(glyphs, quick):
    def state():
        return (
            torch.get_num_threads(),
            optuna.logging.get_verbosity(),
            torch.get_rng_state().tolist(),
        )

    before = state()
    load(search("sign-cnn", glyphs(60), **quick).out)
    assert state() == before


@pytest.mark.slow
def test_a_dask_cluster_searches_into_postgresql_and_no_password_is_kept(
    glyphs, quick, dask_cluster, postgres, trainings, capsys, study_of
):
    dask_cluster.add_worker()
    url = postgres.new_database().replace("swarm@", "swarm:s3cret@")
    pixels, labels = glyphs(60)
    np.savez(data := dask_cluster.folder / "glyphs.npz", images=pixels, labels=labels)
    quick |= {"dask": dask_cluster.address, "storage": url, "progress": True}
    result = search("sign-cnn", data, **quick)

    study = study_of(result)
    assert result.trials == 2
    assert all(len(parts) == 1 for parts in trainings)
    assert "--storage postgresql+psycopg://swarm@" in study.user_attrs["search"]["command"]
    written = [file.read_bytes() for file in quick["out"].rglob("*") if file.is_file()]
    assert "s3cret" not in f"{written} {study.user_attrs} {capsys.readouterr()}"


@pytest.mark.slow
def test_a_pretrained_model_is_whole_without_its_backbone(glyphs, quick, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(backbone := tmp_path / "backbone")
    pixels, labels = glyphs(30, seed=1)
    quick |= {"ranges": {"image_size": (28, 28)}, "backbone": backbone, "test": (pixels, labels)}
    result = search("pretrained", glyphs(60), **quick)
    shutil.rmtree(backbone)

    assert result.architecture.startswith("resnet at 28 pixels")
    assert load(result.out).evaluate((pixels, labels)).counts == result.confusion_cells
