"""Optuna's own contract for samplers."""

import pytest
from optuna.testing import pytest_samplers as contract


class TestContract(
    contract.BasicSamplerTestCase,
    contract.RelativeSamplerTestCase,
    contract.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self, any_form):
        return lambda: any_form(seed=0, population_size=3)
