import json

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.flop_counter import FlopCounterMode

from optuna_swarm.nets import IndicCNN, fit, predict
from optuna_swarm.nets.layers import Layer, Resize

HIDDEN = [Layer("conv", 8, 4), Layer("max"), Layer("conv", 8, 3), Layer("average")]


@pytest.fixture
def net(strokes):
    torch.manual_seed(0)
    return IndicCNN.for_images([*HIDDEN, Layer("dense", 16)], strokes[0], batch_size=12)


def test_json_and_a_state_dict_rebuild_a_net_whose_plain_layers_agree(net, strokes):
    train, validation = strokes
    fit(net, train, epochs=1)

    twin = IndicCNN(**json.loads(json.dumps(net.hparams))).eval()
    twin.load_state_dict(net.state_dict())

    plain = twin(torch.tensor(validation.pixels)).softmax(dim=1).detach()
    np.testing.assert_allclose(plain, predict(net, validation.pixels), atol=1e-5)
    assert all(tensor.is_contiguous() for tensor in net.state_dict().values())


def test_operations_are_what_pytorch_counts(net):
    with FlopCounterMode(display=False) as counter:
        net.eval()(torch.zeros(1, 12, 12, 1))

    assert counter.get_total_flops() == 2 * net.operations


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"precision": "bf16-mixed", "gradient_clip_val": 1}])
def test_a_plain_trainer_trains_and_checkpoints_it(net, strokes, tmp_path, options):
    train, validation = (
        DataLoader(TensorDataset(torch.tensor(x.pixels), torch.tensor(x.labels)), net.batch_size)
        for x in strokes
    )
    trainer = Trainer(
        max_epochs=3, accelerator="cpu", logger=False, default_root_dir=tmp_path, **options
    )

    trainer.fit(net, train, validation)

    assert trainer.callback_metrics["val_accuracy"] > 0.9
    restored = IndicCNN.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert trainer.test(restored, validation)[0]["test_accuracy"] > 0.9


@pytest.mark.parametrize("size", [(5, 7), (20, 31)])
def test_resizing_is_pillows(size):
    pixels = np.random.default_rng(0).random((12, 16), dtype=np.float32)

    resized = Resize((12, 16, 1), size)(torch.tensor(pixels).view(1, 12, 16, 1))

    expected = Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resized.view(size), expected, atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_learns_and_agrees_with_the_cpu(net, strokes):
    pixels = strokes[1].pixels

    assert fit(net, *strokes, epochs=3, device="cuda").accuracy > 0.9

    assert net.device.type == "cpu"
    np.testing.assert_allclose(predict(net, pixels, "cuda"), predict(net, pixels, "cpu"), atol=1e-2)
