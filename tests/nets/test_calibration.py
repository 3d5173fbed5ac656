import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from optuna_swarm.data import Images
from optuna_swarm.nets import (
    Calibration,
    Classifier,
    ModularNet,
    SignCNN,
    export_onnx,
    fit,
    predict,
)


def cnn(images):
    hidden = [("conv", 8, 4), ("max",), ("conv", 8, 3), ("average",)]
    return SignCNN.for_images(hidden, images, batch_size=12, image_size=10)


def modular(images):
    return ModularNet(images.shape, [{"persons": 3, "hidden": [24], "rule": "scg", "goal": 1e-5}])


class Overconfident(Classifier):
    """Reads the log odds off the first pixel, and triples them. Its features say nothing."""

    @classmethod
    def from_trial(cls, trial, images):
        return cls()

    def forward(self, pixels):
        return torch.stack([torch.zeros(len(pixels)), 3 * (pixels[:, 0, 0, 0] - 128) / 32], dim=1)

    def logits_and_features(self, pixels):
        return self(pixels), torch.ones(len(pixels), 2)


def test_the_temperature_undoes_overconfidence_and_the_threshold_accepts_95_percent():
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (8000, 1, 1, 1), dtype=np.uint8)
    labels = random.random(8000) < 1 / (1 + np.exp((128.0 - pixels.ravel()) / 32))
    images = Images(pixels, labels.astype(np.int64), ("a", "b"), np.arange(8000).astype(str))

    calibration = Calibration.fit(Overconfident(), images, images, "cpu")

    probabilities = predict(Overconfident(), pixels, "cpu", calibration)
    right, confidence = probabilities.argmax(1) == labels, probabilities.max(1)
    assert calibration.temperature.item() == pytest.approx(3, rel=0.1)
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.01)
    assert np.mean(confidence[right] >= calibration.threshold) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("make", [cnn, modular])
def test_confidence_falls_for_things_of_another_kind_and_answers_stay(strokes, make):
    train, validation = strokes
    net = make(train)
    fit(net, train, epochs=4)
    fitted = Calibration.fit(net, train, validation)
    diagonal = 255 * np.eye(12, dtype=np.uint8)
    others = np.stack([0 * diagonal, 0 * diagonal + 255, diagonal])[..., None]

    for calibration in Calibration(**load(save(fitted.state_dict()))), fitted.moved_to(net, train):
        familiar = predict(net, validation.pixels, calibration=calibration)
        assert np.median(familiar.max(1)) > 0.9
        assert predict(net, others, calibration=calibration).max() < min(0.3, calibration.threshold)
        np.testing.assert_array_equal(familiar.argmax(1), predict(net, validation.pixels).argmax(1))


def test_a_class_without_training_images_and_blank_images_still_calibrate(strokes):
    train = strokes[0].take(strokes[0].labels < 2)
    train.pixels[:] = 0
    net = cnn(train)

    calibration = Calibration.fit(net, train, train)

    assert np.isfinite(predict(net, strokes[1].pixels, calibration=calibration)).all()
    with pytest.raises(ValueError, match="0 images cannot calibrate"):
        Calibration.fit(net, train, train.take(slice(0)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cnn", "uncalibrated", "modular", "pretrained"])
def test_onnxruntime_answers_as_predict_does_for_any_batch(strokes, pretrained, kind):
    onnxruntime = pytest.importorskip("onnxruntime")
    train, validation = strokes
    net = pretrained() if kind == "pretrained" else (modular if kind == "modular" else cnn)(train)
    fit(net, train, epochs=2)
    calibration = None if kind == "uncalibrated" else Calibration.fit(net, train, validation)

    session = onnxruntime.InferenceSession(export_onnx(net, train.shape, calibration, {"a": "b"}))

    assert session.get_modelmeta().custom_metadata_map["a"] == "b"
    for pixels in validation.pixels[:1], validation.pixels:
        (answers,) = session.run(["probabilities"], {"pixels": pixels.astype(np.float32)})
        np.testing.assert_allclose(answers, predict(net, pixels, "cpu", calibration), atol=1e-3)


@pytest.mark.parametrize(("bfloat16", "work"), [(False, 180 + 60 + 8), (True, 124)])
def test_its_work_is_the_images_that_it_scores(monkeypatch, strokes, bfloat16, work):
    monkeypatch.setattr("optuna_swarm.nets.calibration.has_bfloat16", lambda _: bfloat16)

    assert Calibration.work(*strokes) == work
