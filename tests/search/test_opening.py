"""The nets that a search starts from, and the choice of its winner."""

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from optuna_swarm.search import RECIPES, Options, opening, search
from optuna_swarm.search.run import prepare

GIVEN = {"first": {"x": 1}, "second": {"x": 2}}


def given(recipe, side, **options):
    pixels = np.random.default_rng(0).integers(0, 255, (30, side, side), np.uint8)
    options = Options(recipe, (pixels, np.arange(30) % 3), **options)
    _, objective, _ = prepare(RECIPES[recipe].under(options.protocol), options, {})
    return opening.given_trials(objective, options)


def trial(value, place=None, **more):
    return optuna.create_trial(value=value, user_attrs={"given": place} if place else {}, **more)


@pytest.mark.parametrize(
    ("recipe", "side", "options", "places"),
    [
        ("sign-cnn", 64, {}, ["first", "second"]),
        ("sign-cnn-layerwise", 28, {}, ["first", "second"]),
        ("indic-cnn", 32, {}, ["first", "second"]),
        ("sign-cnn", 40, {}, ["first", "second"]),
        ("sign-cnn", 64, {"ranges": {"n_layers": (1, 2)}}, ["in part"]),
        ("sign-cnn", 64, {"ranges": {"n_layers": (1, 3)}}, ["first"]),  # the second has four
        ("sign-cnn", 64, {"protocol": "paper"}, []),
    ],
)
def test_the_deeper_net_is_given_where_the_space_holds_it(recipe, side, options, places):
    assert list(given(recipe, side, **options)) == places


@pytest.mark.parametrize(("side", "places"), [(168, ["first"]), (180, ["first", "second"])])
def test_a_second_net_is_given_only_if_the_images_make_it_differ(backbone, side, places):
    assert list(given("pretrained", side, backbone=str(backbone))) == places


def test_the_first_trial_respects_the_users_ranges():
    ranges = {"filters": (4, 8), "n_layers": (1, 1)}
    first = given("sign-cnn-layerwise", 12, ranges=ranges)["in part"]
    assert "kernel_size_1" in first
    assert not first.keys() & {"n_layers", "filters_1"}


@pytest.mark.parametrize(
    ("earlier", "total", "queued"),
    [
        ([], 30, ["first", "second"]),
        ([], 1, ["first"]),
        ([trial(0.9, "first")], 30, ["second"]),
        ([trial(None, "first", state=TrialState.FAIL)], 30, ["first", "second"]),
        ([trial(0.9)], 30, []),
    ],
)
def test_each_given_net_is_tried_once(earlier, total, queued):
    study = optuna.create_study()
    study.add_trials(earlier)
    for _ in range(2):
        opening.enqueue(study, GIVEN, total)
    waiting = study.get_trials(states=[TrialState.WAITING])
    assert [trial.user_attrs["given"] for trial in waiting] == queued


@pytest.mark.parametrize(
    ("first", "second", "winner"),  # On 100 images, a leader of 0.9 has a standard error of 0.03.
    [(0.89, 0.871, 1), (0.871, 0.869, 0), (0.869, 0.869, 2)],
)
def test_a_rival_must_beat_the_given_nets_by_a_standard_error(first, second, winner):
    trials = [trial(first, "first"), trial(second, "second"), trial(0.9)]
    assert opening.winner(trials, n_scored=100) is trials[winner]


@pytest.mark.parametrize(("notes", "pruned"), [({}, True), ({"given": "second"}, False)])
def test_a_given_net_is_not_pruned_for_a_slow_start(notes, pruned):
    study = optuna.create_study(direction="maximize", pruner=opening.SparingPruner())
    study.add_trial(trial(0.9, intermediate_values=dict.fromkeys(range(1, 9), 0.9)))
    study.enqueue_trial({}, user_attrs=notes)
    slow = study.ask()
    for epoch in range(1, 7):
        slow.report(0.1, epoch)
    assert slow.should_prune() == pruned


def test_a_search_trains_the_deeper_net_after_a_near_tie(glyphs, tmp_path, monkeypatch, capsys):
    def score(self, trial, *_):
        return dict.fromkeys(["accuracy", "balanced_accuracy"], [0.9, 0.89][trial.number])

    monkeypatch.setattr("optuna_swarm.search.validation.FixedPairs.score", score)
    result = search("indic-cnn", glyphs(60), trials=2, final_epochs=1, out=tmp_path)
    assert (result.trial, result.params["n_stages"], result.validation_accuracy) == (1, 4, 0.89)
    assert "within a standard error" in capsys.readouterr().err
    assert "within a standard error" in (tmp_path / "report.html").read_text("utf-8")
