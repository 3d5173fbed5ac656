import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from optuna.trial import FixedTrial

from optuna_swarm.data import Images, read
from optuna_swarm.nets import Calibration, SignCNN, fit
from optuna_swarm.search import Model, load


@pytest.fixture(scope="module")
def model(glyphs):
    data = read(glyphs(60))
    params = {"n_layers": 2, "filters": 32, "kernel_size": 5, "batch_size": 32}
    net = SignCNN.from_trial(FixedTrial(params), data.train)
    fit(net, data.train, epochs=12)
    calibration = Calibration.fit(net, data.train, Images.from_arrays(*glyphs(60, seed=2)))
    return Model(net, data.train.classes, data.preprocessing, calibration)


def test_a_loaded_model_answers_exactly_as_the_saved_one(model, glyphs, tmp_path):
    pixels, labels = glyphs(9, seed=1)
    model.save(tmp_path / "model.safetensors")
    larger = pixels.repeat(3, axis=1).repeat(3, axis=2)

    assert load(tmp_path).predict(pixels) == model.predict(pixels)
    assert [answer.label for answer in load(tmp_path).predict(larger)] == labels.tolist()


def test_top_gives_the_likeliest_classes_in_order(model, glyphs):
    pixels = glyphs(2, seed=1)[0]
    answers = model.predict(pixels, top=9)

    assert [answer.image for answer in answers] == [*"111222"]
    assert answers[::3] == model.predict(pixels)
    assert answers[0].confidence > answers[1].confidence >= answers[2].confidence


def test_an_image_of_another_kind_is_rejected(model, glyphs):
    pixels, labels = glyphs(30, seed=1)
    *familiar, blank = model.predict([*pixels, np.full((12, 12), 255, np.uint8)], reject=True)

    assert np.mean([answer.label for answer in familiar] == labels) > 0.8
    assert blank.label is None
    assert blank.confidence < model.threshold


def test_a_model_without_a_threshold_cannot_reject(model, glyphs):
    with pytest.raises(ValueError, match="no threshold"):
        replace(model, calibration=None).predict(glyphs(1)[0], reject=True)


def test_evaluate_matches_classes_by_name(model, glyphs):
    pixels = glyphs(9, seed=1)[0][[0, 3, 6, 1]]  # three at the top, and one in the middle
    scores = model.evaluate((pixels, ["top", "top", "top", "নিচ"]))
    assert (scores.accuracy, scores.recall) == (0.75, {"top": 1, "নিচ": 0})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda card, _: card["hparams"].update(n_classes=10**12), "weights do not fit"),
        (lambda card, _: card["preprocessing"].update(height=10**6), "its net has shape="),
        (lambda card, _: card["classes"].pop(), "its net has n_classes=3, not 2"),
        (lambda _, tensors: tensors["layers.0.weight"].mul_(2), "weights have changed"),
    ],
)
def test_a_file_at_odds_with_itself_is_refused_before_allocating(edit, message, model, tmp_path):
    model.save(file := tmp_path / "model.safetensors")
    with safetensors.safe_open(file, "pt") as opened:
        card = json.loads(opened.metadata()["optuna_swarm"])
    edit(card, tensors := safetensors.torch.load(file.read_bytes()))
    file.write_bytes(safetensors.torch.save(tensors, {"optuna_swarm": json.dumps(card)}))

    with pytest.raises(ValueError, match=message):
        load(file)


def test_format_1_opens_as_documented(tmp_path):
    hparams = {"hidden": [], "shape": [1, 2, 1], "n_classes": 2, "batch_size": 8}
    card = {
        "format": 1,
        "net": "SignCNN",
        "hparams": hparams | {"protocol": "paper", "mean": 0, "spread": 255},
        "classes": ["left", "right"],
        "preprocessing": {"height": 1, "width": 2, "channels": 1},
    }
    weights = {"layers.1.weight": torch.eye(2), "layers.1.bias": torch.zeros(2)}
    safetensors.torch.save_file(weights, tmp_path / "m", {"optuna_swarm": json.dumps(card)})

    (answer,) = load(tmp_path / "m").predict(np.uint8([[[0, 255]]]))
    assert answer == ("1", "right", pytest.approx(np.e / (1 + np.e)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"weights": 1}), "is no model of optuna-swarm"),
        (safetensors.torch.save({"w": torch.zeros(1)}), "is no model of optuna-swarm"),
        (safetensors.torch.save({}, {"optuna_swarm": '{"format": 3}'}), "Upgrade optuna-swarm"),
    ],
    ids=["pickle", "foreign", "newer"],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


@pytest.mark.slow
def test_onnxruntime_agrees_on_any_batch_size(model, glyphs, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for count in (1, 7):
        pixels = glyphs(count, seed=1)[0][..., None]
        (chances,) = session.run(None, {"pixels": pixels.astype(np.float32)})
        np.testing.assert_allclose(chances, model.probabilities(pixels), atol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [*model.classes]
    assert b"optuna_swarm/nets" not in (tmp_path / "model.onnx").read_bytes()
