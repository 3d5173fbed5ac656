import copy
from dataclasses import replace

import pytest
import torch

from optuna_swarm.nets.config import HELDOUT
from optuna_swarm.nets.muon import MuonAdamW, orthogonalised


def polished(value):
    for _ in range(4):
        value = 3.4445 * value - 4.775 * value**3 + 2.0315 * value**5
    return value


def weight(*shape):
    return torch.ones(shape, dtype=torch.float64, requires_grad=True)


def step(optimizer, *gradients):
    for group, gradient in zip(optimizer.param_groups, gradients, strict=True):
        (parameter,) = group["params"]
        parameter.grad = torch.tensor(gradient).to(parameter).view_as(parameter)
    optimizer.step()


@pytest.mark.parametrize("tall", [False, True])
def test_weak_directions_become_as_strong_as_the_others(tall):
    matrix = torch.tensor([[0, 99.0, 0], [-20, 0, 0]])  # of length 101
    expected = torch.tensor([[0, polished(99 / 101), 0], [-polished(20 / 101), 0, 0]])

    result = orthogonalised(matrix.T).T if tall else orthogonalised(matrix)

    torch.testing.assert_close(result, expected)
    assert all(0.65 < value < 1.25 for value in torch.linalg.svdvals(result))


def test_marked_groups_take_muons_step_and_the_others_adamws():
    kernel, bias = weight(1, 4, 1, 1), weight(1)
    groups = [{"params": [kernel], "muon": True}, {"params": [bias]}]

    step(MuonAdamW(groups, lr=0.1, weight_decay=0.5), [3, 0, -4, 0], [7])

    # Both decay to 0.95. Muon then goes 0.1 * 0.2 * sqrt(4) along the unit gradient.
    expected = [0.95 - 0.04 * polished(1) * part for part in (0.6, 0, -0.8, 0)]
    assert kernel.flatten().tolist() == pytest.approx(expected)
    assert bias.item() == pytest.approx(0.85)


def test_momentum_outlives_a_checkpoint():
    first, second = (MuonAdamW([{"params": [weight(1, 2)], "muon": True}]) for _ in range(2))
    step(first, [1, 0])

    second.load_state_dict(copy.deepcopy(first.state_dict()))
    step(second, [0, 0])

    pushed, idle = second.param_groups[0]["params"][0][0]
    assert pushed < idle


def test_muon_trains_only_the_convolutions_after_the_first():
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 8, 1), torch.nn.Linear(8, 8)

    groups = replace(HELDOUT, muon=True).groups(layer.weight for layer in layers)

    assert ["muon" in group for group in groups] == [False, False, True, False]
    assert groups[2]["lr"] == pytest.approx(2 * groups[3]["lr"])
