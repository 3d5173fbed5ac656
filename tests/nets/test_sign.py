import math
from dataclasses import replace

import numpy as np
import optuna
import pytest
from optuna.distributions import IntDistribution
from optuna.trial import FixedTrial

from optuna_swarm.data import Images
from optuna_swarm.nets import LayerwiseSignCNN, SignCNN, fit

PARAMS = {"n_layers": 2, "filters": 32, "kernel_size": 5, "batch_size": 64}


def layerwise(images, *filters):
    params = {"n_layers": len(filters), "batch_size": 32}
    for number, count in enumerate(filters, start=1):
        params |= {f"filters_{number}": count, f"kernel_size_{number}": 1 + 2 * number}
    return LayerwiseSignCNN.plan(FixedTrial(params), images)


def test_the_space_is_the_papers(strokes):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()

    SignCNN.plan(trial, strokes[0])

    assert trial.distributions == {
        "n_layers": IntDistribution(1, 3),
        "filters": IntDistribution(32, 128),
        "kernel_size": IntDistribution(3, 9, step=2),
        "batch_size": IntDistribution(32, 256),
    }


def test_the_papers_net_has_the_size_worked_out_by_hand(strokes):
    net = SignCNN.from_trial(FixedTrial(PARAMS), strokes[0], protocol="paper")

    assert net.describe() == "conv 32@5x5 > max-pool > conv 32@5x5 > max-pool > dense 3"
    assert net.size == (25 * 32 + 32) + (25 * 32 * 32 + 32) + (3 * 3 * 32 * 3 + 3)
    assert net.operations == 144 * 25 * 32 + 36 * 25 * 32 * 32 + 3 * 3 * 32 * 3


@pytest.mark.parametrize("shape", [(1, 4, 1), (5, 9, 3)])
def test_tiny_oblong_and_colour_images_train(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (33, *shape), dtype=np.uint8)
    images = Images(pixels, np.arange(33) % 2, ("a", "b"), np.arange(33).astype(str))
    net = SignCNN.from_trial(FixedTrial(PARAMS | {"n_layers": 3, "batch_size": 32}), images)

    losses = fit(net, images, epochs=10).curves["loss"]

    assert losses[-1] < losses[0]


def test_each_layer_of_variant_two_has_its_own_parameters_and_the_aic_is_the_papers(strokes):
    net = layerwise(strokes[0], 100, 85, 50)

    assert net.describe().startswith("conv 100@3x3 > max-pool > conv 85@5x5 > max-pool > conv 50@7")
    assert net.aic == pytest.approx(466.7897, abs=1e-4)


@pytest.mark.parametrize("count", [10, 1_000_000])
def test_size_breaks_ties_but_never_outweighs_one_image(strokes, count):
    small, larger, largest = (layerwise(strokes[0], *f) for f in ([32], [33], [128] * 3))

    assert small.objective(0.5, count) > larger.objective(0.5, count)
    assert largest.objective(0.5 + 1 / count, count) > small.objective(0.5, count)


def test_ranges_replace_the_defaults_of_every_layer(strokes):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()

    LayerwiseSignCNN.plan(trial, strokes[0], ranges={"n_layers": (2, 2), "filters": (4.0, 8.0)})

    assert trial.distributions["filters_2"] == IntDistribution(4, 8)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"depth": (1, 2)}, "no range named 'depth'.*n_layers"),
        ({"filters": (64, 32)}, "filters=64:32"),
        ({"filters": (0, 32)}, "filters=0:32"),
        ({"batch_size": (8, math.inf)}, "batch_size=8:inf"),
        ({"filters": (math.nan, 8)}, "filters=nan:8"),
        ({"filters": (8.5, 32)}, "whole numbers"),
        ({"kernel_size": (4, 8)}, "odd"),
    ],
)
def test_a_bad_range_is_named(ranges, message):
    with pytest.raises(ValueError, match=message):
        SignCNN.check_ranges(ranges)


def test_an_unknown_protocol_is_named(strokes):
    with pytest.raises(ValueError, match="'Paper' is unknown"):
        SignCNN.from_trial(FixedTrial(PARAMS), strokes[0], protocol="Paper")


def test_the_first_tuned_trial_is_the_untuned_net_under_muon(strokes):
    trial = FixedTrial(SignCNN.FIRST_TRIAL)

    tuned, plain = (SignCNN.plan(trial, strokes[0], tuned=tuned) for tuned in (True, False))

    assert (tuned.describe(), tuned.config) == (plain.describe(), replace(plain.config, muon=True))


def test_a_tuned_trial_sets_the_training_the_depth_and_the_image_size():
    images = Images.from_arrays(np.zeros((4, 64, 48), np.uint8), [0, 1, 0, 1])
    params = {"n_layers": 3, "filters": 32, "kernel_size": 3, "batch_size": 16, "convolutions": 2}
    params |= {"learning_rate": 0.5, "weight_decay": 0.02, "augmentation": 2, "image_size": 24}

    net = SignCNN.from_trial(FixedTrial(params | {"head": "average"}), images, tuned=True)

    assert net.describe().startswith("24x18 pixels > conv 32@3x3 > max-pool > conv 32@3x3 > conv")
    assert net.describe().endswith("max-pool > global-pool > dense 2")
    assert net.operations == 9 * 32 * (24 * 18 + 2 * 32 * (12 * 9 + 6 * 4)) + 32 * 2
    config = net.config
    assert (config.relative_rate, config.weight_decay, config.augmentation) == (0.5, 0.02, 2)
    assert fit(net, images, images, epochs=1).accuracy == 0.5


@pytest.mark.parametrize("name", ["augmentation", "convolutions"])
@pytest.mark.parametrize("options", [{}, {"tuned": True, "protocol": "paper"}])
def test_a_range_that_would_be_ignored_is_refused(strokes, name, options):
    with pytest.raises(ValueError, match=f"{name} is searched only"):
        SignCNN.plan(FixedTrial(PARAMS), strokes[0], ranges={name: (1, 2)}, **options)
