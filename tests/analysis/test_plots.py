import re

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from optuna_swarm import PSOSampler
from optuna_swarm.analysis import Comparison, plots
from optuna_swarm.analysis.dashboard import attach_winner
from optuna_swarm.samplers.record import FORMAT, KEY

STUDY_PLOTS = [getattr(plots, name) for name in plots.__all__ if name != "plot_comparison"]
SPACE = {
    "x": FloatDistribution(0, 1),
    "rate": FloatDistribution(1e-4, 1, log=True),
    "kind": CategoricalDistribution(["a", "<b>$b$"]),
}


def trial(value=0.0, params=None, **fields):
    params = params or {}
    fields.setdefault("state", TrialState.FAIL if value is None else TrialState.COMPLETE)
    return create_trial(
        value=value, params=params, distributions={name: SPACE[name] for name in params}, **fields
    )


def swarm(trials, size=2, direction="minimize"):
    """Return a study of these trials, as if a swarm of that size, or sizes, had drawn them."""
    study = optuna.create_study(direction=direction)
    for number, added in enumerate(trials):
        own = int(np.broadcast_to(size, len(trials))[number])
        added.system_attrs[KEY] = {"format": FORMAT, "number": number, "population_size": own}
        study.add_trial(added)
    return study


def search(trials, **record):
    study = swarm(trials)
    study.set_user_attr("search", {"format": 2, "recipe": "mine", "protocol": "heldout"} | record)
    return study


def lines(figure):
    return {trace.name: list(trace.y) for trace in figure.data if trace.name}


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_generations_show_their_best_mean_and_worst(direction, sign):
    study = swarm([trial(sign * v) for v in (4, 1, 7, 5, 2, 2)], size=3, direction=direction)

    expected = {"Worst": [7, 5], "Mean": [4, 3], "Best": [1, 2], "Best so far": [1, 1]}
    assert lines(plots.plot_generations(study)) == {
        name: [sign * value for value in values] for name, values in expected.items()
    }


def test_failed_pruned_infinite_and_infeasible_trials_are_no_results():
    unscored = [trial(None), trial(-1, state=TrialState.PRUNED), trial(np.inf)]
    study = swarm([trial(3), *unscored, trial(-2, system_attrs={"constraints": [1]})], size=10)
    study.ask()

    figure = plots.plot_generations(study)

    assert set(map(tuple, lines(figure).values())) == {(3,)}
    assert figure.layout.title.subtitle.text == (
        "Up to trial 4, without 1 failed, 1 pruned, 1 infinite, 1 infeasible"
    )


def test_late_trials_stay_in_late_generations_when_the_swarm_grows():
    study = swarm([trial(value) for value in range(12)], size=[2] * 6 + [4] * 6)
    assert lines(plots.plot_generations(study))["Best"] == [0, 2, 4, 6, 8]


@pytest.mark.parametrize("plot", STUDY_PLOTS)
def test_a_users_own_attrs_change_no_figure(plot):
    def study(trial_attrs, study_attrs):
        made = optuna.create_study()
        for value in (0.5, 0.25, 0.75):
            fields = {"user_attrs": trial_attrs, "intermediate_values": {0: value}}
            made.add_trial(trial(value, {"x": value, "rate": value}, **fields))
        for key, value in study_attrs.items():
            made.set_user_attr(key, value)
        return made

    own = {"accuracy": 95, "size": 3, "curves": {"roc": [[0, 1]]}, "generation": 7, "member": 2}
    theirs = study(own, {"search": {"recipe": "cake"}, "result": {"test_accuracy": 95}})

    assert plot(theirs).to_json() == plot(study({}, {})).to_json()


def test_without_a_swarm_ten_trials_make_a_batch():
    study = optuna.create_study()
    study.add_trials([trial(value) for value in range(15)])

    figure = plots.plot_generations(study)

    assert (lines(figure)["Best"], figure.layout.xaxis.title.text) == (
        [0, 10],
        "Batch of 10 trials",
    )


def test_a_new_leader_pushes_the_others_down():
    figure = plots.plot_leaders(swarm([trial(value) for value in (5, 7, 6, 9, 1, 8)]))

    assert list(figure.data[-1].x) == [0, 1, 2, 4, 5]
    assert [trace.line.width for trace in figure.data] == [8, 5, 2]  # None hides another.
    assert lines(figure) == {"Best": [5, 5, 5, 1, 1], "Second": [7, 6, 5, 5], "Third": [7, 6, 6]}


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        # Half the range apart: a variance of 1/8, against 1/12 for uniform draws.
        ("x", [0.25, 0.75, 0.5, 0.5], 1.5),
        ("rate", [1e-3, 1e-1, 1e-2, 1e-2], 1.5),
        # These always differ; random draws would half the time.
        ("kind", ["a", "<b>$b$", "a", "a"], 2),
    ],
)
def test_diversity_is_measured_on_each_parameters_own_scale(name, values, expected):
    figure = plots.plot_diversity(swarm([trial(0, {name: value}) for value in values]))
    assert figure.data[0].y == pytest.approx([expected**0.5, 0])


def test_random_search_has_a_diversity_near_one():
    def objective(t):
        return t.suggest_int("n", 1, 8) + t.suggest_categorical("c", [1, 2, 3])

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 200)

    assert plots.plot_diversity(study).data[0].y.mean() == pytest.approx(1, abs=0.06)


def test_members_move_frame_by_frame_and_hide_where_a_parameter_is_off():
    points = [{"rate": 0.1, "kind": "a"}, {"rate": 0.01, "kind": "<b>$b$"}]
    points += [{"rate": 0.001, "kind": "a"}, {"kind": "a"}]
    study = swarm([trial(value, p) for value, p in zip([2, 1, 0, None], points, strict=True)])

    figure = plots.plot_movement(study, ["rate", "kind"])

    members, best = zip(*(frame.data for frame in figure.frames), strict=True)
    np.testing.assert_array_equal([m.x for m in members], [[0.1, 0.01], [0.001, np.nan]])
    np.testing.assert_array_equal(np.round([m.y for m in members]), [[0, 1], [0, 0]])
    assert [list(trace.x) for trace in best] == [[0.01], [0.001]]
    assert figure.layout.xaxis.type == "log"
    assert figure.layout.yaxis.ticktext == ("a", "&lt;b&gt;&#36;b&#36;")
    with pytest.raises(ValueError, match=r"two of \['rate', 'kind'\]"):
        plots.plot_movement(study, ["rate", "typo"])


def test_a_real_swarm_is_drawn_by_its_own_generations():
    study = optuna.create_study(sampler=PSOSampler(seed=0, population_size=4, surrogate=False))
    study.optimize(lambda t: t.suggest_float("x", 0, 1) + t.suggest_float("y", 0, 1), 12)

    frames = plots.plot_movement(study).frames

    assert [frame.data[0].text for frame in frames] == [("0", "1", "2", "3")] * 3


def test_a_long_study_keeps_its_last_generation_in_a_short_animation():
    study = swarm([trial(i, {"x": i / 400, "rate": 0.1}) for i in range(400)])

    frames = plots.plot_movement(study).frames

    assert (len(frames), frames[-1].name) == (60, "199")


def test_several_objectives_are_drawn_one_by_one_or_as_a_front():
    study = optuna.create_study(directions=["minimize", "maximize"])
    study.add_trials([create_trial(values=values) for values in ([1, 1], [2, 5], [3, 4])])

    assert lines(plots.plot_generations(study, objective=1))["Best"] == [5]
    assert lines(plots.plot_front(study)) == {"Beaten": [4], "Pareto front": [1, 5]}
    with pytest.raises(ValueError, match="Pass 0 to 1"):
        plots.plot_leaders(study, objective=2)


def test_effects_come_by_importance_and_follow_the_objective():
    def objective(t):
        t.suggest_float("idle", 1e-3, 1, log=True)
        kind = t.suggest_categorical("kind", ["plain", "<b>"])
        return 1, 10 * t.suggest_float("x", 0, 1) + 3 * (kind == "<b>")

    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(directions=["minimize", "maximize"], sampler=sampler)
    study.optimize(objective, 40)

    figure = plots.plot_effects(study, objective=1)

    x, kind, idle = figure.data
    assert np.polyfit(x.x, x.y, 1)[0] == pytest.approx(10, rel=0.1)
    assert (np.diff(kind.y), np.ptp(idle.y)) == (
        pytest.approx(3, abs=0.3),
        pytest.approx(0, abs=0.3),
    )
    # Variances of 100 / 12 and 9 / 4 are shares of 79% and 21%.
    assert re.fullmatch(r"x<br>\((7[5-9]|8[0-3])&#37;\)", figure.layout.xaxis.title.text)
    assert figure.layout.xaxis2.ticktext == ("plain", "&lt;b&gt;")
    assert figure.layout.xaxis3.type == "log"


def test_only_networks_that_beat_every_smaller_one_are_joined():
    nets = [(300, 0.9), (100, 0.8), (200, 0.7), (100, 0.6)]
    study = search([trial(a, user_attrs={"size": size, "accuracy": a}) for size, a in nets])

    assert lines(plots.plot_accuracy_size(study))["Best for their size"] == [0.8, 0.9]


def test_training_curves_are_the_best_trials_or_else_what_they_reported():
    recorded = search([trial(v, user_attrs={"curves": {"loss": [9, v]}}) for v in (3, 1, 1, 2)])
    reported = swarm([trial(1, intermediate_values={0: 4, 5: 1})])

    assert lines(plots.plot_training_curves(recorded, top=2)) == {
        "Trial 1": [9, 1],
        "Trial 3": [9, 2],
    }
    assert plots.plot_training_curves(reported).data[0].x == (0, 5)


@pytest.mark.parametrize(
    "record", [{"format": 1, "recipe": "modular"}, {"curve_step": "Fifth of the epochs"}]
)
def test_modular_curves_are_not_passed_off_as_epochs(record):
    study = search([trial(1, user_attrs={"curves": {"accuracy": [0.5, 0.75]}})], **record)

    layout = plots.plot_training_curves(study).layout
    assert (layout.xaxis.title.text, layout.yaxis.tickformat) == ("Fifth of the epochs", "~%")


def test_long_class_names_are_cut_below_a_misread_image_and_whole_on_hover(
    make_search, answers, tmp_path
):
    image = {"name": "1.png", "label": "character_31_petchiryakha", "predicted": "ka", "png": ""}
    answers |= {"classes": [image["label"], *"bcde", "ka"], "misread": [image]}
    attach_winner(study := make_search(), tmp_path, answers=answers)

    [captions] = plots.plot_misread(study).data
    assert captions.text == ("charac…ryakha<br>→ ka",)
    assert captions.hovertext == ("1.png: character_31_petchiryakha → ka",)


def test_confusion_has_true_classes_in_rows(make_search):
    right, wrong = plots.plot_confusion(make_search()).data

    assert (np.nansum(right.z), np.nansum(wrong.z), wrong.z[0, 5]) == (240, 8, 7)
    assert wrong.hovertext[0][5] == "7 of ক read as &lt;b&gt;7&lt;/b&gt;"


def test_of_many_classes_the_most_confused_are_drawn(make_search, tmp_path):
    counts = [*([i, i, 3] for i in range(1000)), [900, 7, 5], [20, 30, 2], [40, 50, 1]]
    answers = {"classes": [f"c{i}" for i in range(1000)], "counts": counts, "misread": []}
    attach_winner(study := make_search(), tmp_path, answers=answers)

    figure = plots.plot_confusion(study, max_classes=4)

    assert figure.layout.xaxis.ticktext == ("c7", "c20", "c30", "c900")
    assert (figure.data[1].z[3, 0], figure.data[1].z[1, 2]) == (5, 2)
    assert figure.layout.title.subtitle.text.endswith("4 of 1,000 classes, with 7 of 8 mistakes")


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_comparison_draws_gaps_to_the_best_inside_quartile_bands(direction, sign):
    runs = sign * (np.array([[np.inf, 1], [np.inf, 2], [5, 3], [6, 4], [7, 5]]) - 100)

    figure = Comparison({"a": runs, "b": runs}, direction=direction).plot()

    band, _, median, _ = figure.data
    assert (list(median.y), list(band.x), list(band.y)) == ([6, 2], [2, 2], [1, 3])
    assert median.text == (str(-93 * sign), str(-97 * sign))
    assert figure.layout.yaxis.type == "log"


def test_a_curve_that_reaches_the_best_ends_on_a_tick_called_zero():
    figure = Comparison({"a": [[4, 0]], "b": [[4, 1e-3]]}).plot()

    yaxis, (*_, a, b) = figure.layout.yaxis, figure.data
    assert 0 < a.y[-1] < b.y[-1]
    assert dict(zip(yaxis.tickvals, yaxis.ticktext, strict=True))[a.y[-1]] == "0"


def test_with_three_objectives_a_point_that_looks_beaten_is_explained():
    study = optuna.create_study(directions=["minimize"] * 3)
    for x, values in enumerate([[1, 1, 9], [2, 2, 1], [3, 3, 9]]):
        study.add_trial(
            create_trial(values=values, params={"x": x / 2}, distributions={"x": SPACE["x"]})
        )

    figure = plots.plot_front(study)

    assert lines(figure) == {
        "Beaten": [3],
        "On the front by another objective": [2],
        "Pareto front": [1],
    }
    assert figure.data[1].hovertext == ("<b>Trial 1: 2, 2, 1</b><br>x = 0.5",)
    assert plots.plot_leaders(study, objective=2).layout.title.text.endswith(": Objective 2")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("plot", STUDY_PLOTS)
def test_a_study_with_nothing_to_show_says_why(plot):
    failed = swarm([trial(None, {"x": 0.5})])
    for key in ("result", "search"):
        failed.set_user_attr(key, "a user's own")

    for study in (optuna.create_study(), failed):
        figure = plot(study)
        assert not figure.data
        assert figure.layout.annotations[0].text
