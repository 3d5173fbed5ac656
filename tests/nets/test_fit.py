import itertools
import math
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
import torch

from optuna_swarm.data import Images
from optuna_swarm.nets import SignCNN, TrainingConfig, fit, predict, training
from optuna_swarm.nets.layers import Layer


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


def test_fit_is_quiet_and_leaves_the_random_state_alone(strokes, capfd, caplog, recwarn):
    net = small_net(strokes[0])
    state = torch.get_rng_state()

    with caplog.at_level("INFO", "lightning.pytorch"):
        fit(net, *strokes, epochs=1)

    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    assert not caplog.records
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
    monkeypatch.setattr(TrainingConfig, "schedule", lambda _, share: progress.append(share) or 1)

    result = fit(small_net(strokes[0]), *strokes, epochs=1000, deadline=now + 100)

    assert len(result.curves["accuracy"]) < 5
    assert progress[0] == 0
    assert progress[-1] > 0.95


def test_a_distant_deadline_changes_nothing_and_a_past_one_still_returns(strokes):
    net = small_net(strokes[0])

    unhurried = fit(net, *strokes, epochs=2, deadline=time.time() + 3600)

    assert unhurried.curves == fit(net, *strokes, epochs=2).curves
    assert len(fit(net, *strokes, epochs=50, deadline=0).curves["accuracy"]) == 1


def test_divergence_is_an_error_not_a_score(strokes):
    net = small_net(strokes[0], "paper")
    net.config = TrainingConfig(learning_rate=math.inf)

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


def test_ctrl_c_reaches_the_caller_and_signals_stay_the_callers(strokes):
    def handlers():
        return signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

    def interrupt(*_):
        during.append(handlers())
        raise KeyboardInterrupt

    net, before, during = small_net(strokes[0]), handlers(), []
    net.register_forward_hook(interrupt)

    with pytest.raises(KeyboardInterrupt):
        fit(net, *strokes, epochs=1)

    assert during == [before] == [handlers()]


def test_past_nets_do_not_pile_up(strokes, monkeypatch):
    monkeypatch.setattr(training, "_MOST_GARBAGE", 100)
    net = small_net(strokes[0])
    fit(net, strokes[0], epochs=1)
    past = weakref.ref(net)

    net = small_net(strokes[0])
    fit(net, strokes[0], epochs=1)

    assert past() is None


def test_fit_is_one_process_even_in_a_slurm_job(strokes, monkeypatch):
    for name, value in {"NTASKS": "4", "PROCID": "3", "JOB_NAME": "search"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)

    assert fit(small_net(strokes[0]), *strokes, epochs=2).accuracy > 0.9


def test_only_mirroring_teaches_the_other_hand():
    labels = np.arange(96) % 2
    pixels = np.random.default_rng(0).integers(0, 40, (96, 12, 12, 1), dtype=np.uint8)
    pixels[labels == 0, :, :4] = 200
    pixels[labels == 1, :, -4:] = 120  # dimmer, and on the other side
    train, other = (
        Images.from_arrays(pixels, labels),
        Images.from_arrays(pixels[:, :, ::-1], labels),
    )

    plain, mirrored = (
        fit(small_net(train), train, other, epochs=5, mirror=m) for m in (False, True)
    )

    assert plain.accuracy < 0.6 < 0.9 < mirrored.accuracy


def test_balanced_accuracy_is_the_mean_recall_and_a_trial_can_be_told_it(strokes):
    train, validation = strokes
    # Of class 0's 21 images, one really shows class 1. The other class present has one image.
    pixels = validation.pixels[[*range(0, 60, 3), 1, 2]]
    skewed = Images(pixels, np.array([0] * 21 + [2]), train.classes, validation.names[:22])
    study = optuna.create_study()

    result = fit(
        small_net(train), train, skewed, epochs=4, trial=study.ask(), metric="balanced_accuracy"
    )

    assert result.accuracy == 21 / 22
    assert result.balanced_accuracy == study.trials[0].intermediate_values[4] == (20 / 21 + 1) / 2
