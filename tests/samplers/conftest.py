from functools import partial

import pytest

from optuna_swarm.samplers import SAMPLERS

DEFAULT = dict(SAMPLERS)
ALONE = {f"{name}-alone": partial(cls, surrogate=False) for name, cls in SAMPLERS.items()}
PAPER = {
    f"{name}-paper": partial(cls.from_paper, population_size=5) for name, cls in SAMPLERS.items()
}


def forms(makers):
    return pytest.fixture(params=makers.values(), ids=makers)(lambda request: request.param)


default_form = forms(DEFAULT)
novel_form = forms(DEFAULT | ALONE)  # The forms that never repeat a point.
any_form = forms(DEFAULT | ALONE | PAPER)
# Optuna's contract concerns the code around the rule, so one rule for each strategy will do.
each_strategy = forms(
    {"gwo": DEFAULT["gwo"], "pso": ALONE["pso-alone"], "qpso": PAPER["qpso-paper"]}
)


@pytest.fixture
def mixed():
    """An objective with every kind of distribution, and a conditional branch."""

    def objective(trial):
        loss = (trial.suggest_float("x", -5, 5) - 2) ** 2
        loss += trial.suggest_float("rate", 1e-5, 1, log=True) ** 0.2
        loss += abs(trial.suggest_float("share", 0, 1, step=0.1) - 0.3)
        loss += abs(trial.suggest_int("width", 1, 512, log=True) - 40) / 100
        if trial.suggest_categorical("kind", [None, "deep", 2.5]) == "deep":
            return loss + trial.suggest_int("depth", 0, 10, step=2) / 10
        return loss + 1

    return objective
