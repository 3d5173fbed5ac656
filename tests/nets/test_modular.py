import json

import numpy as np
import optuna
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from optuna.trial import FixedTrial
from scipy.ndimage import gaussian_filter
from torch.utils.data import DataLoader, TensorDataset

from optuna_swarm.data import Images, ImageStyle, folds, read
from optuna_swarm.nets import ModularNet, fit, predict
from optuna_swarm.nets.modular import accuracies, same_numbers_split, suggest_split
from optuna_swarm.nets.modular.granules import granulate
from optuna_swarm.nets.modular.regions import EdgeRegions, PixelRegions

PROTOCOLS = ["heldout", "paper"]


def portraits(persons=6, each=6, shape=(18, 15)):
    """Noisy copies of one smooth pattern a person."""
    rng = np.random.default_rng(0)
    patterns = gaussian_filter(rng.normal(size=(persons, *shape)), (0, 1, 1))
    pixels = 128 + 150 * patterns.repeat(each, 0) + rng.normal(0, 8, (persons * each, *shape))
    labels = np.arange(persons).repeat(each)
    return Images.from_arrays(pixels.clip(0, 255).astype(np.uint8), labels)


def build(shape=(18, 15, 1), persons=(2, 4), rule="scg", goal=1e-5, hidden=(24,), **options):
    granules = [{"persons": n, "hidden": list(hidden), "rule": rule, "goal": goal} for n in persons]
    return ModularNet(list(shape), granules, **options)


def answering(outputs, **options):
    """A net of two modules whose six region nets give these outputs for any image."""
    net = build(persons=(2, 2), protocol="paper", **options)
    for region_net, output in zip(net.nets, outputs, strict=True):
        region_net[-1].load_state_dict({"weight": torch.zeros(2, 24), "bias": torch.tensor(output)})
    return net


def random_trial(seed=0):
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()


@given(st.integers(1, 10), st.integers(0, 200), st.integers(0, 100))
def test_modules_own_every_person_and_at_least_two_each(n_modules, spare, seed):
    sizes = granulate(2 * n_modules + spare, n_modules, seed)
    assert (len(sizes), sum(sizes)) == (n_modules, 2 * n_modules + spare)
    assert min(sizes) >= 2
    assert sizes == granulate(2 * n_modules + spare, n_modules, seed)


def test_a_trial_designs_each_module():
    params = {"n_modules": 2, "module1_n_layers": 1, "module1_units1": 20}
    params |= {"module2_n_layers": 2, "module2_units1": 30, "module2_units2": 40}
    params |= {"module1_rule": "scg", "module2_rule": "gdx"}
    params |= {"module1_goal": 1e-4, "module2_goal": 1e-5}

    net = ModularNet.from_trial(FixedTrial(params), portraits(persons=4), protocol="paper")

    assert net.describe() == "2 persons: 20 SCG | 2 persons: 30-40 GDX"
    # A band is 6 x 15 pixels.
    assert net.operations == 3 * (90 * 20 + 20 * 2 + 90 * 30 + 30 * 40 + 40 * 2)
    assert net.size == net.operations + 3 * (20 + 2 + 30 + 40 + 2)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_ranges_and_the_number_of_persons_bound_the_space(protocol):
    trial = random_trial()
    net = ModularNet.plan(trial, portraits(7), protocol=protocol, ranges={"units": (5, 6)})
    assert trial.distributions["n_modules"].high == 3
    assert trial.distributions["module1_n_layers"].high == {"heldout": 2, "paper": 5}[protocol]
    assert {units for module in net.granules for units in module["hidden"]} <= {5, 6}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"n_modules": (4, 4)}}, "6 persons cannot fill 4 modules"),
        ({"ranges": {"training_share": (0.2, 0.5)}}, "Only the paper protocol"),
        ({"integration": "vote"}, "'vote' is unknown"),
    ],
)
def test_impossible_settings_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        ModularNet.from_trial(random_trial(), portraits(), **options)


def test_the_papers_regions_are_horizontal_bands_scaled_to_plus_and_minus_one():
    pixels = torch.tensor([0, 51, 204, 255]).view(1, 4, 1, 1)
    top, middle, bottom = PixelRegions((4, 1, 1))(pixels)
    np.testing.assert_allclose(top, [[-1, -0.6]], atol=1e-6)
    np.testing.assert_allclose([middle.item(), bottom.item()], [0.6, 1], atol=1e-6)


def test_edges_ignore_brightness_and_contrast():
    regions, pixels = EdgeRegions((18, 15, 1), 6), torch.tensor(portraits().pixels).float()
    torch.testing.assert_close(regions(pixels / 2 + 60), regions(pixels), atol=2e-3, rtol=0)


def test_images_are_mirrored_only_where_that_keeps_their_class():
    def examples_per_image(first, second):
        pixels, labels = torch.cat([first, second]), torch.tensor([0, 0, 0, 1, 1, 1])
        return len(EdgeRegions((18, 15, 1), 2).examples(pixels, labels, fit=True)[1]) / 6

    b, q = torch.tensor(portraits(2, 3).pixels // 2).split(3)
    assert examples_per_image(b, b.flip(2)) == 5  # the image and four shifts
    assert examples_per_image(b + b.flip(2), q + q.flip(2)) == 6


@pytest.mark.parametrize(("integration", "winner"), [("average", 1), ("winner-takes-all", 2)])
def test_integration_decides_between_a_steady_answer_and_a_loud_one(integration, winner):
    net = answering([[0, 0.6]] * 3 + [[0.9, 0], [0.1, 0], [0.2, 0]], integration=integration)
    assert predict(net, portraits().pixels[:1]).argmax() == winner


def test_the_owner_only_score_hides_mistakes_between_modules():
    net = answering([[0, 0.6]] * 3 + [[0.5, 0]] * 3)
    # Person 1 always wins, but within the second module person 2 does.
    assert accuracies(net, portraits(persons=4)) == (0.5, 0.25)


@pytest.mark.parametrize(("each", "share", "kept"), [(14, 0.75, 11), (10, 0.45, 5), (2, 0.8, 1)])
def test_the_papers_split_takes_the_same_numbers_of_every_person(each, share, kept):
    train, test = same_numbers_split(portraits(3, each), share)
    numbers = ((train.names.astype(int) - 1) % each).reshape(3, kept)
    assert (numbers == numbers[0]).all()
    assert len({*train.names, *test.names}) == len(train) + len(test) == 3 * each


def test_the_papers_split_copes_with_unequal_numbers_of_images():
    train, _ = same_numbers_split(portraits(2, 8).take(slice(6, None)), 0.5)
    assert np.bincount(train.labels).tolist() == [1, 4]


def test_a_trial_chooses_the_share_under_its_cap_and_can_be_replayed():
    trial, images, cap = random_trial(), portraits(each=10), {"training_share": (0.2, 0.5)}
    train, _ = suggest_split(trial, images, ranges=cap)
    again, _ = suggest_split(FixedTrial(trial.params, trial.number), images, ranges=cap)
    assert trial.distributions["training_share"].high == 0.5
    assert len(train) == 6 * round(10 * trial.params["training_share"])
    assert train.names.tolist() == again.names.tolist()


@pytest.mark.parametrize("rule", ["scg", "gdx", "gda"])
def test_by_default_all_modules_compete_and_the_right_person_wins(rule):
    result = fit(build(rule=rule), *same_numbers_split(portraits(), 0.5), epochs=20)
    assert result.accuracy == 1
    assert result.curves["loss"][-1] < result.curves["loss"][0]


def test_under_the_paper_protocol_a_module_learns_from_its_own_persons_alone():
    images, nets = portraits(), [build(protocol="paper"), build(protocol="paper")]
    fit(nets[0], images, epochs=20)
    fit(nets[1], images.take(images.labels < 2), epochs=20)
    torch.testing.assert_close(nets[0].nets[:3].state_dict(), nets[1].nets[:3].state_dict())
    assert accuracies(nets[0], images).owner_only == 1


def test_region_nets_stop_at_their_goal():
    losses = fit(build(protocol="paper", goal=0.01), portraits(), epochs=500).curves["loss"]
    assert 0.001 < losses[-1] == losses[0] <= 0.01


def test_fit_reports_five_times_or_once_an_epoch_and_heeds_a_deadline():
    def reports(**limits):
        return len(fit(build(), portraits(), **limits).curves["loss"])

    assert [reports(epochs=epochs) for epochs in (1, 3, 12)] == [1, 3, 5]
    assert reports(epochs=500, deadline=0) == 1


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_json_and_weights_rebuild_a_trained_net(protocol):
    net, images = build(protocol=protocol), portraits()
    fit(net, images, epochs=3)
    rebuilt = ModularNet(**json.loads(json.dumps(dict(net.hparams))))
    rebuilt.load_state_dict(net.state_dict())
    np.testing.assert_array_equal(predict(rebuilt, images.pixels), predict(net, images.pixels))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_plain_trainer_takes_the_steps_that_fit_takes_and_can_go_on(protocol, tmp_path):
    def train(net, epochs):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        saver = ModelCheckpoint(tmp_path)
        trainer = Trainer(max_epochs=epochs, accelerator="cpu", callbacks=saver, **quiet)
        trainer.fit(net, loader, loader)
        return trainer.callback_metrics["train_loss"].item(), saver.best_model_path

    images, net = portraits(), build(protocol=protocol)
    loader = DataLoader(TensorDataset(*map(torch.tensor, (images.pixels, images.labels))), 10)
    expected = fit(build(protocol=protocol), images, epochs=4).curves["loss"][-1]
    net.on_train_batch_start = lambda *_: torch.manual_seed(0)

    loss, checkpoint = train(net, 4)
    later_loss, _ = train(ModularNet.load_from_checkpoint(checkpoint), 1)

    assert loss == pytest.approx(expected)
    assert later_loss < loss


@pytest.mark.parametrize(
    ("persons", "each", "shape"), [(200, 3, (18, 15)), (4, 100, (6, 5)), (4, 4, (5, 60))]
)
def test_many_persons_many_images_and_odd_shapes_are_learned(persons, each, shape):
    net = build((*shape, 1), granulate(persons, 2), hidden=[100])
    result = fit(net, *same_numbers_split(portraits(persons, each, shape), 0.6), epochs=2)
    assert result.accuracy > 0.95


def test_blank_images_give_even_odds():
    images = Images.from_arrays(np.zeros((12, 18, 15), np.uint8), np.arange(12) % 6)
    net = build()
    fit(net, images, epochs=2)
    np.testing.assert_allclose(predict(net, images.pixels), 1 / 6, atol=1e-3)


@pytest.mark.slow
def test_an_unsearched_net_recognises_real_faces(shared):
    faces = read(shared / "data" / "orl_faces", ImageStyle(56, colour=False)).train
    train, _ = same_numbers_split(faces, 0.5)
    net = ModularNet.from_trial(random_trial(), train)
    assert np.mean([fit(net, *fold, epochs=20).accuracy for fold in folds(train, 5)]) > 0.93
