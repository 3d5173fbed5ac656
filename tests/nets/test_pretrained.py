import json
import shutil
from collections import OrderedDict

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from lightning.pytorch import Trainer
from optuna.trial import FixedTrial
from safetensors.torch import load_file, save_file

from optuna_swarm.data import Images, digits, split
from optuna_swarm.nets import ImageDataModule, Pretrained, fit, frozen, predict

TINY = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1}
OTHERS = {
    "ResNetForImageClassification": {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1]},
    "ViTForImageClassification": TINY | {"image_size": 32, "patch_size": 8},
    "SwinModel": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 7},
    "CLIPModel": {"text_config": TINY, "vision_config": TINY | {"image_size": 32, "patch_size": 8}},
}


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setattr(frozen, "_outputs", OrderedDict())


def saved(kind, folder, **settings):
    model = getattr(transformers, kind)
    model(model.config_class(**settings)).save_pretrained(folder)
    return folder


def test_only_the_upper_blocks_and_the_head_learn(pretrained, strokes):
    net = pretrained(learning_rate=3e-3)
    before = {name: weight.clone() for name, weight in net.state_dict().items()}

    curves = fit(net, *strokes, epochs=4).curves

    changed = " ".join(k for k, v in net.state_dict().items() if not torch.equal(v, before[k]))
    assert all(part in changed for part in ["layer.2", "layer.3", "head"])
    assert not any(part in changed for part in ["embeddings", "layer.0", "layer.1"])
    assert curves["loss"][-1] < curves["loss"][0]
    assert net.describe() == "dinov2 at 28 pixels, 2 of 4 blocks frozen > dense 3"


def test_with_every_block_frozen_the_head_still_learns(pretrained, strokes):
    net = pretrained(frozen_share=1)

    losses = fit(net, strokes[0], epochs=2).curves["loss"]

    assert not any(weight.requires_grad for weight in net.backbone.parameters())
    assert losses[1] < losses[0]


def test_the_cache_skips_frozen_blocks_and_changes_no_result(pretrained, strokes, monkeypatch):
    def train(net):
        calls = []
        net.blocks[0].mlp.register_forward_hook(lambda *_: calls.append(1))
        return fit(net, *strokes, epochs=2).curves, len(calls)

    net = pretrained()
    first, again = train(net), train(net)
    monkeypatch.setattr(frozen, "_outputs", OrderedDict())
    monkeypatch.setattr(frozen, "MAX_BYTES", 0)
    uncached = train(pretrained())

    assert first[0] == again[0] == uncached[0]
    # Two epochs have 12 training batches each, and validate on one batch.
    assert (uncached[1], first[1], again[1]) == (26, 25, 0)


@pytest.mark.parametrize("bfloat16", [True, False])
def test_attention_is_plain_only_while_a_cpu_trains_in_bfloat16(
    pretrained, strokes, monkeypatch, bfloat16
):
    monkeypatch.setattr("optuna_swarm.nets.training.has_bfloat16", lambda _: bfloat16)
    net, few, used = pretrained(), strokes[0].take(slice(16)), []
    net.head.register_forward_hook(lambda *_: used.append(net.backbone.config._attn_implementation))

    fit(net, few, epochs=1, device="cpu")
    predict(net, few.pixels, "cpu")

    assert used == ["eager" if bfloat16 else "sdpa", "sdpa"]


def test_a_trained_net_is_whole_without_its_folder(pretrained, backbone, strokes, tmp_path):
    net = pretrained(shutil.copytree(backbone, tmp_path / "copy"))
    fit(net, strokes[0], epochs=1)
    hparams = json.dumps(dict(net.hparams))
    shutil.rmtree(tmp_path / "copy")

    twin = Pretrained(**json.loads(hparams))
    twin.load_state_dict(net.state_dict())

    np.testing.assert_array_equal(predict(twin, strokes[1].pixels), predict(net, strokes[1].pixels))
    assert tmp_path.name not in hparams
    with pytest.raises(ValueError, match="no pretrained weights"):
        fit(twin, strokes[0], epochs=1)


def test_weights_load_under_the_names_of_an_older_transformers(pretrained):
    net = pretrained()
    old = {k.replace("q_proj", "attention.query"): v for k, v in net.state_dict().items()}
    twin = Pretrained(**net.hparams)

    twin.load_state_dict(old)

    torch.testing.assert_close(twin.state_dict(), net.state_dict())


@pytest.mark.parametrize("kind", OTHERS)
def test_other_families_plan_and_train_quietly(pretrained, strokes, tmp_path, capfd, kind):
    folder, few = saved(kind, tmp_path, **OTHERS[kind]), strokes[0].take(slice(16))
    capfd.readouterr()

    plan, net = pretrained(folder, build=Pretrained.plan), pretrained(folder)

    assert plan.size == net.size
    assert plan.operations > 0
    assert "1 of 2 blocks" in plan.describe()
    assert fit(net, few, few, epochs=2).curves == fit(net, few, few, epochs=2).curves
    assert capfd.readouterr() == ("", "")


def test_pixels_are_normalised_as_the_backbone_asks(pretrained, backbone, tmp_path):
    folder, seen = shutil.copytree(backbone, tmp_path / "copy"), []
    asked = {"image_mean": [0, 0.5, 1], "image_std": [1, 0.25, 1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(asked))
    net = pretrained(folder)
    net.backbone.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))

    predict(net, np.full((1, 12, 12, 1), 255, np.uint8), "cpu")

    np.testing.assert_allclose(seen[0].mean((0, 2, 3)), [1, 2, 0], atol=1e-5)


@pytest.mark.parametrize(("side", "answers_at"), [(12, 28), (40, 40), (64, 56)])
def test_answers_use_more_of_an_images_detail_than_training_does(pretrained, side, answers_at):
    images = Images.from_arrays(np.zeros((2, side, side), np.uint8), [0, 1])
    net, sides = pretrained(images=images), []
    net.backbone.register_forward_pre_hook(lambda _, inputs: sides.append(inputs[0].shape[-1]))

    fit(net, images, images, epochs=1)
    predict(net, images.pixels)

    assert sides == [28, answers_at, answers_at]


@pytest.mark.filterwarnings("ignore:::lightning")
def test_a_net_in_evaluation_mode_trains_on_under_a_users_trainer(pretrained):
    images = Images.from_arrays(np.eye(40, dtype=np.uint8)[None].repeat(3, 0), [0, 0, 1])
    net = pretrained(images=images).eval()
    trainer = Trainer(accelerator="cpu", max_epochs=2, barebones=True)

    trainer.fit(net, ImageDataModule(images, images))

    assert net.head.weight.any()


def test_a_backbones_own_code_is_never_run(pretrained, backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "copy")
    (folder / "custom.py").write_text("raise SystemExit('the code ran')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (folder / "config.json").write_text(json.dumps(config))

    assert "auto_map" not in pretrained(folder).hparams["architecture"]

    (folder / "config.json").write_text(json.dumps(config | {"model_type": "custom"}))
    with pytest.raises(ValueError, match="code"):
        pretrained(folder)


def test_pickled_incomplete_and_text_models_are_refused(pretrained, backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "copy")
    weights = load_file(backbone / "model.safetensors")
    del weights["layernorm.bias"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(ValueError, match=r"layernorm\.bias is missing"):
        pretrained(folder)

    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"lacks config\.json or model\.safetensors"):
        pretrained(folder)

    with pytest.raises(ValueError, match="takes no images"):
        pretrained(saved("BertModel", tmp_path / "text", **TINY))


def test_a_failed_download_says_what_to_do(pretrained, monkeypatch):
    def unreachable(name, revision, **_):
        raise OSError(revision)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)

    with pytest.raises(ValueError, match="hf download someone/net --local-dir") as caught:
        pretrained("someone/net@v2")

    assert str(caught.value.__cause__) == "v2"


@pytest.mark.slow
def test_the_default_backbone_learns_digits_from_a_few_images():
    train, validation = split(digits().take(slice(None, None, 25)), 0.25)
    net = Pretrained.from_trial(FixedTrial(Pretrained.FIRST_TRIAL), train)

    assert fit(net, train, validation, epochs=3).accuracy > 0.6
