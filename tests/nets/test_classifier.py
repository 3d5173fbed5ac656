"""A user's own net, and every net under a user's own Trainer."""

import math

import numpy as np
import optuna
import pytest
import torch
from lightning.pytorch import Trainer
from optuna.trial import FixedTrial
from torch import nn
from torch.utils.data import DataLoader

from optuna_swarm.data import Images
from optuna_swarm.nets import (
    Classifier,
    ImageDataModule,
    ModularNet,
    Pruning,
    SignCNN,
    TrainingConfig,
    fit,
    predict,
)
from optuna_swarm.nets.cpu import layers as fast

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


class Perceptron(Classifier):
    def __init__(self, inputs, width, outputs):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))

    @classmethod
    def from_trial(cls, trial, images):
        return cls(math.prod(images.shape), trial.suggest_int("width", 8, 64), len(images.classes))

    def forward(self, pixels):
        return self.layers(pixels.flatten(1) / 255)


def cnn(images):
    return SignCNN.for_images([("conv", 8, 3), ("max",)], images, batch_size=12)


def tuned_cnn(images):
    torch.manual_seed(0)
    params = SignCNN.FIRST_TRIAL | {"filters": 32, "kernel_size": 3}
    return SignCNN.from_trial(optuna.trial.FixedTrial(params), images, tuned=True)


def modular(images):
    granules = [{"persons": len(images.classes), "hidden": [24], "rule": "scg", "goal": 1e-5}]
    return ModularNet(images.shape, granules)


def trainer(**options):
    torch.manual_seed(0)
    return Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, **options)


def test_three_methods_make_a_net_that_plans_and_learns(strokes):
    trial = FixedTrial({"width": 64})

    plan, net = Perceptron.plan(trial, strokes[0]), Perceptron.from_trial(trial, strokes[0])

    assert plan.describe() == "inputs=144, width=64, outputs=3"
    assert (plan.operations, plan.size) == (144 * 64 + 64 * 3, 145 * 64 + 65 * 3)
    assert 0.5 - 1e-6 < plan.objective(0.5, n_images=100) < 0.5
    first = fit(net, *strokes, epochs=10)
    assert first.accuracy > 0.9
    assert fit(net, *strokes, epochs=10).curves == first.curves


def test_a_net_that_forgot_its_hyperparameters_is_told_so(strokes, monkeypatch):
    monkeypatch.setattr(Perceptron, "save_hyperparameters", lambda _: None)

    with pytest.raises(TypeError, match=r"Call self\.save_hyperparameters"):
        fit(Perceptron(144, 8, 3), *strokes, epochs=1)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_where_images_say_nothing_a_rare_class_is_as_likely_as_a_common_one(smoothing):
    images = Images.from_arrays(np.zeros((40, 2, 2), np.uint8), [0] * 38 + [1] * 2)
    net = Perceptron(4, 8, 2)
    net.batch_size = 40

    def chance_of_the_rare_class(**settings):
        net.config = TrainingConfig(learning_rate=0.1, **settings)
        fit(net, images, epochs=60)
        return predict(net, images.pixels)[0, 1]

    assert chance_of_the_rare_class(label_smoothing=smoothing) == pytest.approx(0.5, abs=0.03)
    assert chance_of_the_rare_class(balanced=False) == pytest.approx(0.05, abs=0.03)


def test_the_modular_net_gives_a_rare_class_even_odds_too():
    images = Images.from_arrays(np.zeros((40, 12, 12), np.uint8), [0] * 38 + [1] * 2)
    net = modular(images)

    fit(net, images, epochs=2)

    np.testing.assert_allclose(predict(net, images.pixels), 0.5, atol=0.01)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "bf16-true", "64-true"])
@pytest.mark.parametrize("make", [cnn, tuned_cnn, modular])
def test_a_users_trainer_fits_and_predicts_in_any_precision(strokes, make, precision):
    train, validation = strokes
    runner = trainer(max_epochs=2, precision=precision)
    net, data = make(train), ImageDataModule(train, validation, 12)

    runner.fit(net, datamodule=data)

    for loader in data.val_dataloader(), DataLoader(torch.tensor(validation.pixels), 16):
        probabilities = torch.cat(runner.predict(net, loader)).numpy()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
        assert np.mean(probabilities.argmax(axis=1) == validation.labels) > 0.85


@pytest.mark.parametrize(
    ("precision", "dtype"), [("32-true", torch.float32), ("bf16-mixed", torch.bfloat16)]
)
def test_the_fast_forms_run_in_the_trainers_precision(strokes, monkeypatch, precision, dtype):
    seen, convolve = set(), fast.convolve
    monkeypatch.setattr(fast, "convolve", lambda x, w: seen.add(x.dtype) or convolve(x, w))

    trainer(max_steps=2, precision=precision).fit(cnn(strokes[0]), ImageDataModule(*strokes))

    assert seen == {dtype}


@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook", "full_backward_hook"])
@pytest.mark.parametrize("part", ["", "layers", "layers.0"])
@pytest.mark.filterwarnings("ignore:Full backward hook")
def test_hooks_fire_in_training(strokes, kind, part):
    net, calls = cnn(strokes[0]), []
    getattr(net.get_submodule(part), f"register_{kind}")(lambda *_: calls.append(1))

    trainer(max_steps=2).fit(net, ImageDataModule(strokes[0]))

    assert len(calls) == 2


def test_the_pruning_callback_works_in_a_users_trainer(strokes):
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(lower=2))
    runner = trainer(max_epochs=3, callbacks=Pruning(study.ask()))

    with pytest.raises(optuna.TrialPruned, match="epoch 1"):
        runner.fit(cnn(strokes[0]), ImageDataModule(*strokes))
