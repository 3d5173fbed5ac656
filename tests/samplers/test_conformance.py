"""Optuna's own contract for samplers."""

import pytest

contract = pytest.importorskip("optuna.testing.pytest_samplers")


class TestContract(
    contract.BasicSamplerTestCase,
    contract.RelativeSamplerTestCase,
    contract.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self, each_strategy):
        return lambda: each_strategy(seed=0, population_size=3)
