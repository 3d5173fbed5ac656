"""The publications' protocols."""

import pytest

from optuna_swarm.search import RECIPES, search
from optuna_swarm.search.options import BudgetOptions
from optuna_swarm.search.schedule import total_trials

pytestmark = pytest.mark.usefixtures("no_figures")

MODULAR = {"units": (20, 30), "n_layers": (1, 1), "training_share": (0.5, 0.5)}


def test_the_budgets_are_the_published_ones():
    papers = [recipe.paper for recipe in RECIPES.values() if recipe.paper]
    assert [total_trials(paper, BudgetOptions(), None) for paper in papers] == [100, 100, 900, 300]


def test_the_sign_paper_pools_both_parts_and_tests_on_what_it_searched(glyphs, quick):
    quick |= {"final_epochs": None, "test": glyphs(30, seed=1), "protocol": "paper"}
    result = search("sign-cnn", glyphs(60), **quick)

    assert result.test_images == 27
    assert result.test_accuracy == pytest.approx(result.validation_accuracy, abs=1.1 / 27)


def test_nets_over_the_cap_add_no_generations(glyphs, quick, study_of):
    quick |= {"ranges": {"maps": (4, 16), "units": (8, 16)}, "trials": 9, "population_size": 3}
    quick |= {"protocol": "paper", "max_operations": 300_000, "epochs": 1, "final": False}
    trials = study_of(search("indic-cnn", glyphs(30), **quick)).trials

    assert len(trials) == 9
    assert 0 < sum("over_cap" in trial.user_attrs for trial in trials) < 9


def test_the_modular_paper_stops_at_zero_error_and_shows_both_scores(glyphs, quick, study_of):
    quick |= {"ranges": MODULAR, "trials": 6, "epochs": 100, "final_epochs": None}
    clean = glyphs(60, speckle=0.01)
    stopped = search("modular", clean, protocol="paper", **quick)
    winner = study_of(stopped).best_trial

    assert stopped.trials == winner.number + 1 < 6
    assert stopped.owner_only_accuracy == stopped.validation_accuracy == 1
    assert stopped.test_accuracy == winner.user_attrs["all_modules_accuracy"]
    assert stopped.test_images == 30
    whole = search("modular", clean, protocol="paper", stop_at_zero_error=False, **quick)
    assert whole.trials == 6


def test_five_folds_at_half_of_ten_images_train_on_four_a_person(glyphs, quick, trainings):
    quick |= {"ranges": MODULAR, "trials": 1, "folds": 5, "protocol": "paper"}
    result = search("modular", glyphs(30), **quick)

    assert [len(train) for (train,) in trainings] == [15, 15, 12, 12, 12, 12, 12]
    assert [*map(len, result.cross_validation.values())] == [5, 5]
