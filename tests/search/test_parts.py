"""Scores, samples, options and text, against values worked out by hand."""

import numpy as np
import optuna
import pytest

from optuna_swarm.data import Dataset, Images, Preprocessing
from optuna_swarm.search import RECIPES, HeldOut, Options, Scores
from optuna_swarm.search.protocols import sample
from optuna_swarm.search.sampling import make_sampler
from optuna_swarm.search.scores import misread, nearest_neighbour, wilson
from optuna_swarm.search.shell import shell_command
from optuna_swarm.search.text import csv_text


def flat(shades, labels):
    return Images.from_arrays(np.uint8(shades).reshape(-1, 1, 1).repeat(2, 1).repeat(2, 2), labels)


def test_wilsons_interval_matches_the_textbook():
    assert wilson(81, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe 1998


def test_nearest_neighbour_looks_through_every_training_image(monkeypatch):
    monkeypatch.setattr("optuna_swarm.search.scores.BLOCK_VALUES", 16)
    train = flat([10] * 9 + [200], ["dark"] * 9 + ["light"])
    test = flat([0, 104, 106, 255], ["dark", "dark", "dark", "light"])
    assert nearest_neighbour(train, test)["accuracy"] == 0.75  # 106 is nearer to 200


def test_a_rare_class_counts_in_full_towards_balanced_accuracy():
    images, guesses = flat([0] * 6, [*"aaaabc"]).take(slice(5)), np.array([0, 0, 0, 2, 0])
    scores = Scores.of(images, guesses)

    assert scores.counts == [[0, 0, 3], [0, 2, 1], [1, 0, 1]]
    assert (scores.accuracy, scores.balanced_accuracy) == (0.6, 0.375)
    assert scores.recall == {"a": 0.75, "b": 0}
    shown = [(m["name"], m["label"], m["predicted"]) for m in misread(images, guesses)]
    assert shown == [("4", "a", "c"), ("5", "b", "a")]


def test_a_sample_keeps_proportions_and_rare_classes():
    images = flat([9] * 902, [0] * 600 + [1] * 300 + [2] * 2)
    assert np.bincount(sample(images, 31, seed=0).labels).tolist() == [20, 10, 1]


@pytest.mark.parametrize(
    ("sizes", "trained", "calibrated"),
    [([200, 200, 10], [180, 180, 10], [20, 20, 0]), ([10, 10, 10], [10, 10, 10], [2, 2, 2])],
)
def test_calibration_takes_unseen_images_but_none_from_a_rare_class(sizes, trained, calibrated):
    pixels = np.random.default_rng(0).integers(0, 256, (sum(sizes), 8, 8), np.uint8)
    images = Images.from_arrays(pixels, np.repeat([0, 1, 2], sizes))
    final = HeldOut().final_images(Dataset(images, images, Preprocessing(8, 8, 1)), None, None, 0)

    seen, unseen = final.calibration
    assert np.bincount(final.train.labels).tolist() == trained
    assert np.bincount(unseen.labels, minlength=3).tolist() == calibrated
    assert not {*seen.names} & {*unseen.names}
    assert final.trains_twice == (trained == sizes)


def test_the_default_sampler_tries_nets_of_few_operations_first():
    def objective(trial):
        width = trial.suggest_float("width", 0, 4)
        trial.set_user_attr("operations", 10**width)
        return -(trial.suggest_float("x", -1, 1) ** 2)

    def operations(sampler):
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.optimize(objective, 15)
        return sum(trial.user_attrs["operations"] for trial in study.trials)

    ours = [make_sampler(RECIPES["sign-cnn"], Options("", ""), 15, seed) for seed in range(3)]
    blind = [type(ours[0])(seed=seed) for seed in range(3)]
    assert sum(map(operations, ours)) < sum(map(operations, blind)) / 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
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


def test_the_command_is_quoted_and_has_no_password(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    given = {"storage": "postgresql://u:pw@h/d", "ranges": {"filters": (8, 16)}, "final": False}
    assert Options("sign-cnn", "my signs; rm", mirror=True, **given).command() == (
        "optuna-swarm search sign-cnn 'my signs; rm' --range=filters=8:16 --mirror --no-final "
        "--storage postgresql+psycopg://u@h/d"
    )


def test_commands_for_windows_have_double_quotes(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    words = r"C:\runs\a", "R&D", "my signs\\", "it's"
    assert shell_command(*words) == r"""C:\runs\a "R&D" "my signs\\" "it's" """.strip()


def test_names_stay_text_in_a_spreadsheet():
    rows = [["=1+1", "-1", 0.5], ["x,y", "@cmd", 1.0], ["caf\udce9", None, 0.0]]
    assert csv_text(["a", "b", "c"], rows) == (
        "a,b,c\n'=1+1,-1,0.5000\n\"x,y\",'@cmd,1.0000\ncaf\\udce9,,0.0000\n"
    )
