"""The nets of the first release load, predict and train as they did then."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file

from optuna_swarm import nets
from optuna_swarm.data import Images

FILES = sorted(Path(__file__).parents[1].glob("fixtures/format1/nets/*.safetensors"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_stored_net_predicts_alike_and_its_seed_trains_it_again(file):
    with safe_open(file, "pt") as opened:
        card = json.loads(opened.metadata()["card"])
    weights = load_file(file)
    pixels, expected = weights.pop("pixels").numpy(), weights.pop("probabilities")
    images = Images.from_arrays(pixels, np.arange(len(pixels)) % 4)
    net = getattr(nets, card["net"])(**card["hparams"]).double()

    net.load_state_dict(weights)
    np.testing.assert_allclose(nets.predict(net, pixels, "cpu"), expected, atol=1e-6)

    curves = nets.fit(net, images, images, epochs=card["epochs"], seed=1, device="cpu").curves
    assert curves["loss"] == pytest.approx(card["curves"]["loss"], rel=1e-5)
    assert curves["accuracy"] == card["curves"]["accuracy"]
