"""The arithmetic of a search, against values worked out by hand."""

import io

import numpy as np
import optuna
import pytest

from optuna_swarm.data import Images
from optuna_swarm.search import Options
from optuna_swarm.search.budget import Clock, final_epochs, trial_effort
from optuna_swarm.search.model import write_csv
from optuna_swarm.search.options import RECIPE_NAMES
from optuna_swarm.search.protocols import sample
from optuna_swarm.search.recipes import RECIPES, starter, total_trials
from optuna_swarm.search.results import judge, nearest_neighbour, wilson


def flat(shades, labels):
    return Images.from_arrays(np.uint8(shades).reshape(-1, 1, 1).repeat(2, 1).repeat(2, 2), labels)


def test_wilsons_interval_matches_the_textbook():
    assert wilson(81, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe 1998


def test_nearest_neighbour_looks_through_every_training_image():
    train = flat([10] * 5000 + [200], ["dark"] * 5000 + ["light"])
    test = flat([0, 104, 106, 255], ["dark", "dark", "dark", "light"])
    assert nearest_neighbour(train, test)["accuracy"] == 0.75  # 106 is nearer to 200


def test_confusion_has_a_row_for_each_true_class():
    verdict = judge(flat([0, 9, 99], ["a", "a", "b"]), np.array([0, 1, 1]))
    assert verdict["confusion"] == [[1, 1], [0, 1]]
    assert [(m["name"], m["label"], m["predicted"]) for m in verdict["misread"]] == [
        ("2", "a", "b")
    ]


def test_a_sample_keeps_proportions_and_rare_classes():
    images = flat([9] * 902, [0] * 600 + [1] * 300 + [2] * 2)
    assert np.bincount(sample(images, 31, seed=0).labels).tolist() == [20, 10, 1]


@pytest.mark.parametrize(
    ("seconds", "end_of_search"),
    [
        (1, 1000 - 4 - 0.1 - 1.5 * 20),  # a cheap leader leaves the search most of the time
        (100, 300),  # a costly one leaves it the least share
    ],
)
def test_the_search_gets_what_the_final_training_leaves(seconds, end_of_search):
    clock = Clock(start=0, end=1000, trial_work=1000, final_work=20_000, test_images=100)
    leader = optuna.create_trial(value=0.9, user_attrs={"seconds": seconds})
    other = optuna.create_trial(value=0.8, user_attrs={"seconds": 9})
    assert clock.search_ends([other, leader]) == pytest.approx(end_of_search)


@pytest.mark.parametrize(
    ("sound_work", "cap"),
    [
        (10_000, 700 * 4e6 / 10),  # 700 s for ten trials' work, at 4e6 operations a trial-second
        (10**7, 2e6),  # no net fits, but one like the leader is still allowed
        (0, float("inf")),
    ],
)
def test_nets_are_capped_at_what_the_timeout_can_train(sound_work, cap):
    clock = Clock(start=0, end=1000, trial_work=1000, sound_work=sound_work)
    trials = [
        optuna.create_trial(value=0.9, user_attrs={"seconds": 1, "operations": 2e6}),
        optuna.create_trial(value=0.8, user_attrs={"seconds": 2, "operations": 8e6}),
        optuna.create_trial(
            state=optuna.trial.TrialState.PRUNED, user_attrs={"seconds": 0.1, "operations": 8e6}
        ),
    ]
    assert clock.max_operations(trials) == pytest.approx(cap)


@pytest.mark.parametrize(
    ("images", "trial", "final"), [(400, 12, 60), (5000, 4, 60), (27_000, 4, 11), (78_000, 4, 8)]
)
def test_small_sets_get_more_epochs(images, trial, final):
    options = Options("sign-cnn", "data")
    assert trial_effort(options, images, {}) == (trial, 5000)
    assert final_epochs(options, images, trial) == final


def test_a_resumed_study_keeps_its_effort_under_another_timeout():
    options = Options("sign-cnn", "data", timeout=1800)
    assert trial_effort(options, 50_000, {}) == (4, 13_500)
    assert trial_effort(options, 50_000, {"epochs": 4, "trial_images": 5000}) == (4, 5000)


def test_the_papers_budgets_are_the_published_ones():
    totals = {name: total_trials(Options(name, "data", protocol="paper")) for name in RECIPES}
    assert totals == dict(zip(RECIPE_NAMES, [100, 100, 900, 300], strict=True))


def test_the_first_trial_respects_the_users_ranges():
    options = Options("sign-cnn-layerwise", "data", ranges={"filters": (4, 8), "n_layers": (1, 1)})
    assert set(starter(options)) == {"batch_size", *(f"kernel_size_{n}" for n in (1, 2, 3))}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sampler": "bees"}, "sampler='bees' is unknown. Choose from pso, "),
        ({"trials": 0}, "trials=0"),
        ({"epochs": 1.5}, "epochs=1.5"),
        ({"timeout": float("nan")}, "timeout=nan"),
        ({"test_share": 30}, "test_share=30 is no fraction"),
        ({"dask": "tcp://127.0.0.1:1", "workers": 2}, "Leave out workers"),
    ],
)
def test_a_bad_option_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        Options("sign-cnn", "data", **given)


def test_the_command_is_quoted_and_has_no_password():
    given = {"storage": "postgresql://u:pw@h/d", "ranges": {"filters": (8, 16)}, "final": False}
    assert Options("sign-cnn", "my signs; rm", **given).command() == (
        "optuna-swarm search sign-cnn 'my signs; rm' --range=filters=8:16 --no-final "
        "--storage postgresql+psycopg://u@h/d"
    )


def test_names_stay_text_in_a_spreadsheet():
    file = io.StringIO()
    write_csv(file, ["a", "b", "c"], [["=1+1", "-1", 0.5], ["x,y", "@cmd", 1.0]])
    assert file.getvalue() == "a,b,c\n'=1+1,-1,0.5000\n\"x,y\",'@cmd,1.0000\n"
