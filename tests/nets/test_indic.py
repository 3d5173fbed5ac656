import numpy as np
import optuna
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from optuna.trial import FixedTrial

from optuna_swarm.data import Images
from optuna_swarm.nets import IndicCNN, fit
from optuna_swarm.nets.indic import SLOT_TYPES

GLYPHS = Images.from_arrays(np.zeros((2, 32, 32), np.uint8), [0, 1])
OFF = ("disabled", 0)


def plan(slots, **options):
    params = {}
    for number, (kind, payload) in enumerate(slots, start=1):
        params |= {f"type_{number:02}": kind, f"payload_{number:02}": payload}
    return IndicCNN.plan(FixedTrial(params), GLYPHS, protocol="paper", **options)


def test_the_papers_example_is_kernel_four_with_64_maps():
    net = plan([("conv", 0b011_00111111_1), ("pool", 0b10), ("pool", 0b01), *[OFF] * 16])

    assert net.describe() == "conv 64@4x4 > max-pool > average-pool > dense 2"


def test_fields_are_clamped_and_illegal_layers_skipped():
    slots = [("pool", 0), ("dense", 5), ("conv", 4095), *[OFF] * 14, ("dense", 4095), ("conv", 0)]

    assert plan(slots).describe() == "conv 32@3x3 > dense 6 > dense 2048 > dense 2"
    assert plan(slots, ranges={"maps": (8, 16)}).describe().startswith("conv 8@3x3 > dense 6")
    assert (
        plan(slots, max_dense=2).describe() == "conv 32@3x3 > conv 256@5x5 > dense 2048 > dense 2"
    )


def test_any_number_of_dense_layers_may_follow_the_first_convolution():
    assert plan([("dense", 6)] * 19).describe() == f"conv 32@3x3{' > dense 7' * 18} > dense 2"


def test_too_short_a_net_gets_its_last_slot_as_a_dense_layer():
    assert plan([*[OFF] * 18, ("disabled", 9)]).describe() == "conv 32@3x3 > dense 10 > dense 2"


@given(
    st.lists(st.tuples(st.sampled_from(SLOT_TYPES), st.integers(0, 4095)), min_size=19, max_size=19)
)
def test_every_point_of_the_papers_space_is_a_valid_net(slots):
    net = plan(slots).eval()

    kinds = [layer.kind for layer in net.architecture]
    assert 3 <= len(kinds) <= 20
    assert kinds[0] == "conv"
    assert set(kinds[kinds.index("dense") :]) == {"dense"}
    assert net(torch.zeros(2, 32, 32, 1, device="meta")).shape == (2, 2)


def test_the_largest_net_is_measured_without_being_allocated():
    net = plan([*[("conv", 4095)] * 17, *[("dense", 4095)] * 2])

    convolutions = 1024 * 25 * 256 * (1 + 16 * 256)
    assert net.operations == convolutions + 2048 * (1024 * 256 + 2048 + 2)
    assert all(parameter.is_meta for parameter in net.parameters())


class Extreme(optuna.samplers.RandomSampler):
    def __init__(self, end):
        super().__init__(seed=0)
        self.end = end

    def sample_independent(self, study, trial, name, distribution):
        return getattr(distribution, self.end, "max")


@pytest.mark.parametrize(("end", "layers"), [("low", 3), ("high", 20)])
def test_the_default_space_runs_from_three_to_twenty_layers(end, layers):
    trial = optuna.create_study(sampler=Extreme(end)).ask()

    assert len(IndicCNN.plan(trial, GLYPHS).architecture) == layers


def test_only_the_stages_in_use_have_parameters(strokes):
    trial = optuna.create_study(sampler=Extreme("low")).ask()

    net = IndicCNN.from_trial(trial, strokes[0])

    names = {"n_stages", "convolutions_1", "maps_1", "kernel_1", "pooling_1", "n_dense"}
    assert set(trial.params) == names
    assert fit(net, *strokes, epochs=10).accuracy > 0.9


def test_a_range_that_the_papers_encoding_would_ignore_is_refused():
    with pytest.raises(ValueError, match="no range named 'n_stages'"):
        plan([OFF] * 19, ranges={"n_stages": (1, 2)})
