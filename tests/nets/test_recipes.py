import pytest
import torch

from optuna_swarm.nets.recipes import HELDOUT, INDIC_PAPER, SIGN_PAPER, augment


def test_one_cycle_rises_for_a_fifth_and_falls_to_zero():
    rates = [HELDOUT.rate(progress) for progress in (0, 0.1, 0.2, 0.6, 1, 1.5)]

    assert rates == pytest.approx([0.1, 0.55, 1, 0.5, 0, 0])


@pytest.mark.parametrize("recipe", [SIGN_PAPER, INDIC_PAPER])
def test_the_papers_train_with_plain_adam_on_unaltered_images(recipe):
    groups = recipe.groups(torch.nn.Linear(2, 2))

    assert {(g["lr"], g["weight_decay"], g["betas"]) for g in groups} == {(0.001, 0, (0.9, 0.999))}
    assert (recipe.rate(0), recipe.rate(1), recipe.distortion(100)) == (1, 1, 0)


def test_a_layers_rate_follows_the_deviation_of_its_initial_weights():
    _, weights = HELDOUT.groups(torch.nn.Conv2d(3, 5, 5))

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
