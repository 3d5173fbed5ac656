"""What every proposal promises: valid, repeatable, new, and better than chance."""

import math
import pickle
import random
import subprocess
import sys

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from threadpoolctl import threadpool_info, threadpool_limits

from optuna_swarm import GWOSampler, PSOSampler
from optuna_swarm.samplers import SAMPLERS


def run(sampler, objective, n_trials, **options):
    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, n_trials)
    return study


def params(study):
    return [trial.params for trial in study.trials]


def distinct(trials):
    return len({tuple(sorted(trial.params.items())) for trial in trials})


def sphere(trial):
    return sum((trial.suggest_float(f"x{i}", -5, 5) - at) ** 2 for i, at in enumerate((3, -2, 1)))


lows, widths = st.integers(-1000, 1000), st.integers(0, 40)
distributions = st.one_of(
    st.builds(lambda a, w: FloatDistribution(a / 7, (a + w) / 7), lows, widths),
    st.builds(lambda a, w: FloatDistribution(a / 4, (a + w) / 4, step=0.25), lows, widths),
    st.builds(lambda w: FloatDistribution(1e-20, 10.0 ** (w - 19), log=True), widths),
    st.builds(lambda a, w: IntDistribution(a, a + 3 * w, step=3), lows, widths),
    st.builds(lambda w: IntDistribution(1, 3**w, log=True), st.integers(0, 30)),
    st.builds(
        lambda w: CategoricalDistribution([None, "a", 2, 0.5, math.inf][: w % 5 + 1]), widths
    ),
)


@given(
    st.lists(distributions, min_size=1, max_size=4), st.sampled_from(sorted(SAMPLERS)), st.data()
)
def test_proposals_are_valid_whatever_the_space_and_the_results(space, name, data):
    space = dict(zip("abcd", space, strict=False))
    study = optuna.create_study(sampler=SAMPLERS[name](seed=0, population_size=3))
    for value in data.draw(st.lists(st.floats(allow_nan=False), min_size=10, max_size=10)):
        trial = study.ask(space)
        for key, proposed in trial.relative_params.items():
            assert space[key]._contains(space[key].to_internal_repr(proposed))
        study.tell(trial, value)


def test_maximising_minus_f_equals_minimising_f(any_form, mixed):
    down = run(any_form(seed=1), mixed, 20)
    up = run(any_form(seed=1), lambda trial: -mixed(trial), 20, direction="maximize")
    assert params(up) == params(down)


def test_a_fresh_sampler_for_each_trial_changes_nothing(any_form, mixed):
    study = optuna.create_study()
    for _ in range(24):
        study.sampler = any_form(seed=2)
        study.optimize(mixed, 1)
    assert params(study) == params(run(any_form(seed=2), mixed, 24))


def test_seeds_differ_and_no_seed_differs_each_time():
    runs = [params(run(PSOSampler(seed=seed), sphere, 3)) for seed in (0, 1, None, None)]
    assert len({repr(points) for points in runs}) == 4


def test_a_pickled_sampler_carries_on_alike(any_form, mixed):
    study = run(any_form(), mixed, 8)
    twin = pickle.loads(pickle.dumps(study))
    for each in (study, twin):
        each.optimize(mixed, 4)
    assert params(twin) == params(study)


def test_global_random_state_and_thread_settings_are_untouched(mixed):
    def state():
        return repr((random.getstate(), np.random.get_state(), threadpool_info()))  # noqa: NPY002

    PSOSampler()
    with threadpool_limits(2):
        before = state()
        optuna.create_study(sampler=PSOSampler()).optimize(mixed, 20, n_jobs=3)
        assert state() == before


def test_a_sampler_loads_no_heavy_library():
    code = (
        "import optuna, optuna_swarm, sys;"
        "study = optuna.create_study(sampler=optuna_swarm.PSOSampler());"
        "study.optimize(lambda trial: trial.suggest_float('x', 0, 1), 9);"
        "print({'torch', 'lightning', 'pandas', 'plotly'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_shifted_optimum_is_found_far_better_than_by_chance(novel_form):
    def typical(make):
        return np.median([run(make(seed=seed), sphere, 70).best_value for seed in range(5)])

    assert typical(novel_form) < typical(RandomSampler) / 2


def test_the_surrogate_needs_a_third_of_tpes_trials_on_a_mixed_space(mixed):
    ours = [run(PSOSampler(seed=seed), mixed, 30).best_value for seed in range(5)]
    theirs = [run(TPESampler(seed=seed), mixed, 90).best_value for seed in range(5)]
    assert np.median(ours) < np.median(theirs)


def grid(trial):
    return trial.suggest_int("a", 0, 3) + len(trial.suggest_categorical("b", ["x", "yy", "zzz"]))


def layers(trial):
    return sum(trial.suggest_int(f"units{i}", 1, 2) for i in range(trial.suggest_int("n", 1, 3)))


def either(trial):
    a, b = trial.suggest_int("a", 0, 2), trial.suggest_int("b", 0, 1)
    return trial.suggest_int("c", 0, 2) if (a + b) % 2 else a


def logarithmic(trial):
    return trial.suggest_int("n", 1, 25, log=True)


@pytest.mark.parametrize(
    ("objective", "size"), [(grid, 12), (layers, 2 + 4 + 8), (either, 3 + 9), (logarithmic, 25)]
)
def test_every_point_is_tried_before_any_repeats(novel_form, objective, size):
    trials = run(novel_form(seed=0), objective, size + 3).trials
    assert distinct(trials[:size]) == distinct(trials) == size


def test_running_trials_are_not_repeated(novel_form):
    study = optuna.create_study(sampler=novel_form(seed=0))
    for number in range(14):
        trial = study.ask()
        value = layers(trial)
        if number % 3 == 0:
            study.tell(trial, value)
    assert distinct(study.trials) == 14


def test_a_trial_that_is_still_suggesting_keeps_its_point():
    study = optuna.create_study(sampler=GWOSampler(seed=0))
    for a in range(4):  # So that no value of "a" could be what switches "b" off.
        study.enqueue_trial({"a": a})
    study.optimize(grid, 4)
    trials = [study.ask() for _ in range(8)]
    for trial in trials:
        trial.suggest_int("a", 0, 3)
    for trial in trials:
        grid(trial)
    assert distinct(study.trials) == 12


def test_a_range_that_depends_on_another_parameter_is_covered():
    def triangle(trial):
        return -trial.suggest_int("b", 0, trial.suggest_int("a", 0, 4))

    assert distinct(run(PSOSampler(seed=0), triangle, 20).trials) == 15


@pytest.mark.parametrize(("low", "high", "best"), [(0, 3, 2), (0, 40, 33), (20, 30, 27)])
def test_a_range_that_changes_is_searched_as_it_now_is(default_form, low, high, best):
    def objective(low, high):
        return lambda trial: (trial.suggest_float("x", low, high) - best) ** 2

    study = run(default_form(seed=0), objective(0, 10), 8)
    study.optimize(objective(low, high), 20)
    later = np.array([trial.params["x"] for trial in study.trials[8:]])
    assert low <= later.min() <= later.max() <= high
    assert np.abs(later - best).min() < (high - low) / 100


def test_a_parameter_added_later_reopens_the_old_points():
    study = run(PSOSampler(seed=0), lambda trial: trial.suggest_int("a", 0, 3), 4)
    study.optimize(grid, 12)
    assert distinct(study.trials[4:]) == 12


def test_a_float_added_later_is_searched_under_every_choice():
    study = run(PSOSampler(seed=0), lambda trial: len(trial.suggest_categorical("k", KINDS)), 6)
    study.optimize(reversed_choice, 30)
    assert min(trial.value for trial in study.trials[6:]) < -2.9


KINDS = "x", "yy", "zzz"


def reversed_choice(trial):
    return -len(trial.suggest_categorical("k", KINDS)) + trial.suggest_float("y", 0, 1)


@pytest.mark.parametrize("fails", [True, False])
def test_a_trial_cut_short_does_not_ban_its_choice(fails):
    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.enqueue_trial({"k": "zzz"})
    cut = study.ask()
    cut.suggest_categorical("k", KINDS)
    if fails:
        study.tell(cut, math.nan)
    study.optimize(reversed_choice, 40)
    assert study.best_value < -2.9


def test_choices_that_compare_equal_do_not_trap_the_search():
    seen = set()  # Optuna stores 1.0 as 1, so only the objective can tell them apart.

    def objective(trial):
        choice, n = trial.suggest_categorical("c", [1, 1.0, "sqrt"]), trial.suggest_int("n", 0, 5)
        seen.add((repr(choice), n))
        return (choice != 1) + n

    run(PSOSampler(seed=0), objective, 18)
    assert len(seen) == 18


def test_resuming_is_exact_when_a_range_depends_on_another_parameter():
    def objective(trial):
        a = trial.suggest_float("a", 0.1, 5)
        return (a - 2) ** 2 - trial.suggest_float("b", 0, a)

    study = optuna.create_study()
    for _ in range(25):
        study.sampler = PSOSampler(seed=0)
        study.optimize(objective, 1)
    assert params(study) == params(run(PSOSampler(seed=0), objective, 25))


def test_published_fireflies_only_jitter_when_none_is_brighter():
    trials = run(SAMPLERS["firefly"].from_paper(seed=0), lambda t: sphere(t) * 0, 20).trials
    before, after = np.reshape([list(trial.params.values()) for trial in trials], (2, 10, 3))
    assert (after != before).all()
    assert 2 < np.abs(after - before).max() < 2.5  # Up to half of α = 0.5, of a range of 10.


def test_published_wolves_are_drawn_to_zero_wherever_it_lies_in_the_range():
    def centred(trial):
        return sum(trial.suggest_float(f"x{i}", -60, 100) ** 2 for i in range(4))

    assert run(GWOSampler.from_paper(seed=0), centred, 300).best_value < 0.01


@pytest.mark.parametrize("outcome", [math.nan, math.inf, -math.inf, "prune", "fail"])
def test_a_trial_without_a_finite_result_never_leads(outcome):
    def objective(trial):
        x = trial.suggest_float("x", 0, 100)
        if x < 50:
            return abs(x - 10)
        trial.report(-1e9, 0)
        if isinstance(outcome, str):
            raise optuna.TrialPruned if outcome == "prune" else ArithmeticError
        return outcome

    # Published wolves at the end of their schedule go straight to the mean of the leaders.
    study = optuna.create_study(sampler=GWOSampler.from_paper(population_size=5, n_trials=1))
    for x in (90, 8, 95, 11, 14, 90, 40, 40, 40, 40):
        study.enqueue_trial({"x": x})
    study.optimize(objective, 11, catch=[ArithmeticError])
    assert study.trials[-1].params["x"] == pytest.approx(11)


@pytest.mark.parametrize("outcome", [math.nan, math.inf, 7.0])
def test_a_study_with_nothing_to_learn_from_keeps_exploring(any_form, outcome):
    assert distinct(run(any_form(seed=0), lambda t: sphere(t) * 0 + outcome, 15).trials) >= 5


def test_published_leaders_come_from_earlier_generations_only(mixed):
    def generation(first_value):
        study = run(PSOSampler.from_paper(seed=0), mixed, 10)
        study.optimize(lambda trial: mixed(trial) + first_value, 1)
        study.optimize(mixed, 10)
        return params(study)

    usual, lucky = generation(0), generation(-1000)
    assert usual[:20] == lucky[:20]
    assert usual[20] != lucky[20]


def test_member_and_generation_are_numeric_user_attrs():
    study = optuna.create_study(sampler=PSOSampler(population_size=3))
    study.enqueue_trial({"x0": 0, "x1": 0, "x2": 0})
    study.optimize(sphere, 5)
    labels = [
        (trial.user_attrs["generation"], trial.user_attrs["member"]) for trial in study.trials
    ]
    assert labels == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("name", "value"),
    [("population_size", 2), ("seed", -1), ("seed", 1.5), ("n_trials", 0), ("surrogate", "no")],
)
def test_a_bad_argument_is_named_with_its_cure(name, value):
    with pytest.raises((TypeError, ValueError), match=f"{name}={value!r} .* Pass "):
        PSOSampler(**{name: value})
