import pytest
import torch

from optuna_swarm.nets.augmentation import augment
from optuna_swarm.nets.config import HELDOUT, PAPER


def test_one_cycle_rises_for_a_fifth_and_falls_to_zero():
    rates = [HELDOUT.schedule(progress) for progress in (0, 0.1, 0.2, 0.6, 1, 1.5)]

    assert rates == pytest.approx([0.1, 0.55, 1, 0.5, 0, 0])


def test_the_papers_train_with_plain_adam_on_unaltered_images():
    groups = PAPER.groups(torch.nn.Linear(2, 2).parameters())

    assert {(group["lr"], group["weight_decay"]) for group in groups} == {(0.001, 0)}
    assert (PAPER.schedule(0), PAPER.schedule(1), PAPER.augmentation_for(100)) == (1, 1, 0)


def test_a_layers_rate_follows_the_deviation_of_its_initial_weights():
    _, weights = HELDOUT.groups(torch.nn.Conv2d(3, 5, 5).parameters())

    # Xavier's deviation is sqrt(2 / (75 + 125)) = 0.1.
    assert weights["lr"] == pytest.approx(0.1 * HELDOUT.relative_rate)


def test_no_strength_leaves_images_as_they_are():
    images = torch.arange(2 * 3 * 7 * 10.0).view(2, 3, 7, 10).sin()

    torch.testing.assert_close(augment(images, 0), images, atol=1e-4, rtol=0)


def test_warps_move_a_spot_differently_in_each_image_and_never_mirror_it():
    torch.manual_seed(0)
    images = torch.zeros(500, 1, 32, 32)
    images[:, :, 8:11, 8:11] = 10

    brightest = augment(images, 1).flatten(1).argmax(dim=1)

    assert len(brightest.unique()) > 30
    assert (brightest // 32).max() < 16
    assert (brightest % 32).max() < 16
