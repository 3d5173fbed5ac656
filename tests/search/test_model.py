import json
import pickle

import numpy as np
import pytest
import safetensors.torch
import torch
from optuna.trial import FixedTrial

from optuna_swarm.data import read
from optuna_swarm.nets import SignCNN, fit, predict
from optuna_swarm.search import Model, load


@pytest.fixture(scope="module")
def model(glyphs):
    data = read(glyphs(60))
    params = {"n_layers": 2, "filters": 32, "kernel_size": 5, "batch_size": 32}
    net = SignCNN.from_trial(FixedTrial(params), data.train)
    fit(net, data.train, epochs=12)
    return Model(net, data.train.classes, data.preprocessing)


def test_a_loaded_model_answers_exactly_as_the_saved_one(model, glyphs, tmp_path):
    pixels, labels = glyphs(9, seed=1)
    model.save(tmp_path / "model.safetensors")
    larger = pixels.repeat(3, axis=1).repeat(3, axis=2)

    assert load(tmp_path).predict(pixels) == model.predict(pixels)
    assert [answer.label for answer in load(tmp_path).predict(larger)] == labels.tolist()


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
        (safetensors.torch.save({}, {"optuna_swarm": '{"format": 2}'}), "Upgrade optuna-swarm"),
    ],
    ids=["pickle", "foreign", "newer"],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


@pytest.mark.slow
def test_onnxruntime_agrees_on_any_batch_size(model, glyphs, tmp_path):
    import onnxruntime

    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for count in (1, 7):
        pixels = glyphs(count, seed=1)[0][..., None]
        (chances,) = session.run(None, {"pixels": pixels.astype(np.float32)})
        np.testing.assert_allclose(chances, predict(model.net, pixels), atol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [*model.classes]
    assert b"optuna_swarm/nets" not in (tmp_path / "model.onnx").read_bytes()
