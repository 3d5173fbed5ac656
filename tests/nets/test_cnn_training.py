import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
import torch

from optuna_swarm.nets import SignCNN, fit, predict
from optuna_swarm.nets.base import Budget
from optuna_swarm.nets.layers import Layer
from optuna_swarm.nets.recipes import Recipe


def small_net(images, protocol="heldout"):
    hidden = [Layer("conv", 8, 3), Layer("max"), Layer("conv", 8, 5), Layer("max")]
    return SignCNN.for_images(hidden, images, batch_size=12, protocol=protocol)


@pytest.mark.parametrize(("protocol", "epochs"), [("heldout", 2), ("paper", 10)])
def test_fit_learns_and_predict_confirms_its_accuracy(strokes, protocol, epochs):
    train, validation = strokes
    net = small_net(train, protocol)

    result = fit(net, train, validation, epochs=epochs)

    probabilities = predict(net, validation.pixels)
    assert result.accuracy == result.curves["accuracy"][-1] > 0.9
    assert len(result.curves["loss"]) == epochs
    assert result.curves["loss"][-1] < result.curves["loss"][0]
    accuracy = np.mean(probabilities.argmax(axis=1) == validation.labels)
    assert accuracy == pytest.approx(result.accuracy, abs=0.02)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)


def test_the_seed_alone_decides_the_result_even_off_the_main_thread(strokes):
    train, _ = strokes
    first = fit(small_net(train), train, epochs=2, seed=1).curves

    with ThreadPoolExecutor(1) as pool:
        again = pool.submit(fit, small_net(train), train, epochs=2, seed=1).result().curves

    assert again == first != fit(small_net(train), train, epochs=2, seed=2).curves


def test_fit_is_quiet_and_leaves_the_random_state_alone(strokes, capfd, recwarn):
    net = small_net(strokes[0])
    state = torch.get_rng_state()

    fit(net, *strokes, epochs=1)

    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    assert not net.training


def test_a_pruner_stops_training_but_never_after_the_last_epoch(strokes):
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(lower=2))
    net = small_net(strokes[0])

    with pytest.raises(optuna.TrialPruned):
        fit(net, *strokes, epochs=3, trial=study.ask())
    finished = fit(net, *strokes, epochs=1, trial=study.ask())

    assert list(study.trials[0].intermediate_values) == [1]
    assert study.trials[1].intermediate_values == {1: finished.accuracy}


def test_a_deadline_compresses_the_whole_schedule(strokes, monkeypatch):
    now, progress = time.time(), []
    ticks = itertools.count(now, 1)
    monkeypatch.setattr(time, "time", lambda: next(ticks))
    monkeypatch.setattr(Recipe, "rate", lambda _, share: progress.append(share) or 1)

    result = fit(small_net(strokes[0]), *strokes, epochs=1000, deadline=now + 100)

    assert len(result.curves["accuracy"]) < 5
    assert progress[0] == 0
    assert progress[-1] > 0.95


def test_a_distant_deadline_changes_nothing_and_a_past_one_still_returns(strokes):
    net = small_net(strokes[0])

    unhurried = fit(net, *strokes, epochs=2, deadline=time.time() + 3600)

    assert unhurried.curves == fit(net, *strokes, epochs=2).curves
    assert len(fit(net, *strokes, epochs=50, deadline=0).curves["accuracy"]) == 1


def test_a_budget_is_spent_by_epochs_or_by_the_clock(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 160)

    assert Budget(10).spent(4) == 0.4
    assert Budget(10, deadline=200, start=100).spent(4) == pytest.approx(0.58)
    assert Budget(10, deadline=160, start=100).spent(4) >= 1


def test_divergence_is_an_error_not_a_score(strokes):
    net = small_net(strokes[0], "paper")
    net.recipe = Recipe(learning_rate=math.inf)

    with pytest.raises(FloatingPointError, match="epoch 1"):
        fit(net, *strokes, epochs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "epochs=0"),
        ({"epochs": 1, "device": "gpu"}, "'gpu' is unknown"),
        ({"epochs": 1, "device": "cuda:99"}, "PyTorch sees"),
    ],
)
def test_bad_arguments_are_named(strokes, options, message):
    with pytest.raises(ValueError, match=message):
        fit(small_net(strokes[0]), *strokes, **options)


def test_predict_takes_any_view_of_pixels_and_any_count(strokes):
    net = small_net(strokes[0])
    pixels = np.tile(strokes[0].pixels, (2, 1, 1, 1))
    pixels.flags.writeable = False

    whole = predict(net, pixels)

    np.testing.assert_allclose(predict(net, pixels[::-1])[::-1], whole, atol=1e-5)
    np.testing.assert_allclose(predict(net, pixels[300:301]), whole[300:301], atol=1e-5)
    with pytest.raises(ValueError, match=r"\(N, 12, 12, 1\)"):
        predict(net, pixels[:, :10])
