"""What a report says, as plain text and figures. report.html lays it out."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial
from plotly.graph_objects import Figure

from ..samplers.recommendation import recommend
from . import attrs, plots
from .compare.result import Comparison
from .plots.style import thin
from .text import digits_for, listing, percent, readable, readable_column
from .trials import TrialTable, broken_constraints, on_front, value_names
from .winner import NEAR_TIE, describe_accuracy, read_answers, search_record, search_result

_MAX_FRONT = 20  # rows, besides each objective's best
_MAX_FRONT_FIGURES = 6  # Every pair of four objectives.
_EFFECTS = (
    "Each line is the mean over all values of the other parameters. A flat one matters little."
)


class TextTable(NamedTuple):
    """Rows of text, the header first."""

    title: str
    rows: list[list[str]]
    note: str = ""


@dataclass(frozen=True)
class Page:
    """A report's content. Each figure comes with a caption that says how to read it."""

    title: str
    subtitle: str
    verdict: str
    caveats: list[str]
    tables: list[TextTable]
    figures: list[tuple[Figure, str]]
    command: str
    misread: list[dict[str, str]] = field(default_factory=list)


def comparison_page(comparison: Comparison) -> Page:
    """Describe a comparison."""
    tables = [TextTable("Results", comparison.rows(), comparison.legend())]
    labels = [label for label in comparison.ranking() if label in comparison.best_params]
    if columns := _parameter_columns([comparison.best_params[label] for label in labels]):
        tables.append(
            TextTable("Each sampler's best configuration", [["Parameter", *labels], *columns])
        )
    fewest, most = (extreme(map(len, comparison.curves.values())) for extreme in (min, max))
    seeds = f"{most} seeds" if fewest == most else f"{fewest} to {most} seeds"
    return Page(
        title=f"Comparison: {comparison.name}",
        subtitle=f"{len(comparison.curves)} samplers, {seeds}, {comparison.budget} a run",
        verdict=comparison.verdict(),
        caveats=comparison.notes,
        tables=tables,
        figures=[(comparison.plot(), "Hover over a curve for its values.")],
        command=comparison.command or "",
    )


def study_page(study: Study) -> Page:
    """Describe a study, and its trained winner if it is a network search."""
    table, search, result = TrialTable.of(study), search_record(study), search_result(study)
    verdict, tables = _front(study) if table.is_one_of_several else _best(study, table, result)
    if result.get("test_accuracy") is not None:
        verdict = (
            f"The winning network, with {result['size']:,} weights, is right on "
            f"{describe_accuracy(result)}."
        )
    states = Counter(trial.state.name.lower() for trial in study.get_trials(deepcopy=False))
    counts = ", ".join(f"{n:,} {state.replace('fail', 'failed')}" for state, n in states.items())
    facts = [f"{key}: {search[key]}" for key in ("recipe", "sampler", "protocol") if key in search]
    return Page(
        title=study.study_name,
        subtitle=" · ".join([*facts, f"trials: {counts or 'none'}"]),
        verdict=verdict,
        caveats=[result["note"]] if result.get("note") else [],
        tables=[*_scores(result), *tables],
        figures=[(figure, caption) for figure, caption in _figures(study) if figure.data],
        command=(search.get("command") or "") if search else _python(study, states),
        misread=read_answers(study).get("misread", []),
    )


def _best(study: Study, table: TrialTable, result: dict[str, Any]) -> tuple[str, list[TextTable]]:
    ranked = [table.trials[i] for i in table.ranking()]
    if not ranked:
        return f"No trial has a finite, feasible result yet{_others(table)}.", []
    value = readable(ranked[0].value, digits_for(trial.value for trial in ranked[:2]))
    name = table.value_name.lower() if table.value_name[1:].islower() else table.value_name
    verdict = (
        f"Trial {ranked[0].number} has the {'lowest' if table.sign > 0 else 'highest'} "
        f"{name}, {value}: the best of {_scored(table)}{_others(table)}."
    )
    # A search may break ties, or pick among its finalists, by more than the value.
    best = next((trial for trial in ranked if trial.number == result.get("trial")), ranked[0])
    network = best.user_attrs.get(attrs.ARCHITECTURE) if table.is_search else None
    note = f"Trial {best.number}: {network}." if network else f"Trial {best.number}."
    if best.value != ranked[0].value and attrs.GIVEN in best.user_attrs:
        note += f" {NEAR_TIE}"
    tables = [_configuration("Best configuration", best, note)]
    # A search has chosen its winner already, and tested it.
    if not result and (advice := recommend(study)).trial.value != best.value:
        value, low, high = readable_column([advice.value, *advice.interval])
        verdict += (
            f" The results look noisy, so that value is partly luck. Trial {advice.trial.number} "
            f"is the better bet: expect {value} from it (90% interval: {low} to {high})."
        )
        note = f"Trial {advice.trial.number}, judged together with the trials that resemble it."
        tables.insert(0, _configuration("Recommended configuration", advice.trial, note))
    return verdict, tables


def _configuration(title: str, trial: FrozenTrial, note: str) -> TextTable:
    rows = [[k, str(v), _range(trial.distributions[k])] for k, v in trial.params.items()]
    return TextTable(title, [["Parameter", "Value", "Range searched"], *rows], note)


def _scored(table: TrialTable) -> str:
    left_out = table.left_out()
    kind = " feasible" if "infeasible" in left_out else " complete" if left_out else ""
    return f"{len(table.ranking()):,}{kind}"


def _others(table: TrialTable) -> str:
    """Account for the trials that have no result, naming the constraints that they broke."""
    counts = {"pruned": "{:,} pruned", "failed": "{:,} failed", "infinite": "{:,} not finite"}
    complete = [trial for trial in table.trials if trial.state.name == "COMPLETE"]
    broken = Counter(name for trial in complete for name in broken_constraints(trial))
    parts = [
        f"{n:,} broke {f'constraint {name}' if name.isdigit() else f'`{name}`'}"
        for name, n in broken.items()
    ]
    parts += [counts[why].format(n) for why, n in table.left_out().items() if why in counts]
    return f"; {listing(parts)}" if parts else ""


def _front(study: Study) -> tuple[str, list[TextTable]]:
    tables = TrialTable.for_each_objective(study)
    table = tables[0]
    front = [table.trials[i] for i in np.flatnonzero(on_front(tables))]
    if not front:
        return f"No trial has a feasible result yet{_others(table)}.", []
    shown, names = _spread_along(front, study), value_names(study)
    columns = [
        ["Trial", *(str(trial.number) for trial in shown)],
        *([name, *readable_column(t.values[i] for t in shown)] for i, name in enumerate(names)),
        *_parameter_columns([trial.params for trial in shown]),
    ]
    note = f"{len(shown)} of {len(front):,}: the best by each objective, and others between."
    rows = [list(row) for row in zip(*columns, strict=True)]
    return (
        f"The Pareto front, which no other trial beats, holds {len(front):,} of "
        f"{_scored(table)} trials{_others(table)}.",
        [TextTable("Best configurations", rows, note if len(shown) < len(front) else "")],
    )


def _spread_along(front: list[FrozenTrial], study: Study) -> list[FrozenTrial]:
    """Return some of the front's trials, with the best by each objective among them."""
    signs = [1 if direction.name == "MINIMIZE" else -1 for direction in study.directions]
    losses, first = np.unique(
        [t.values for t in front] * np.array(signs), axis=0, return_index=True
    )
    rows = np.union1d(thin(np.arange(len(losses)), _MAX_FRONT), losses.argmin(axis=0))
    return [front[i] for i in first[rows]]


def _parameter_columns(configurations: list[dict[str, Any]]) -> list[list[str]]:
    """Return each parameter's name, followed by its value in each configuration."""
    names = dict.fromkeys(name for params in configurations for name in params)
    return [[k, *readable_column(params.get(k, "") for params in configurations)] for k in names]


def _scores(result: dict[str, Any]) -> list[TextTable]:
    """Set a winner's test accuracy beside the figures that give it meaning."""
    shares = {
        "The winner, in the search": result.get("validation_accuracy"),
        "The winner, fully trained, on the test images": result.get("test_accuracy"),
        "The same, with every class weighing equally": result.get("balanced_accuracy"),
        "Nearest neighbour, on the test images": result.get("baseline", {}).get("accuracy"),
        "Each test image shown only to its owner's module": result.get("owner_only_accuracy"),
        **{
            f"Mean of {len(folds)} folds: {kind.replace('_', ' ')}": fmean(folds)
            for kind, folds in result.get("cross_validation", {}).items()
        },
    }
    rows = [[name, percent(share)] for name, share in shares.items() if share is not None]
    hurried = ["The timeout shortened the final training."] if result.get("hurried") else []
    note = " ".join(dict.fromkeys([*hurried, *result.get("remarks", [])]))
    return [TextTable("Scores", [["", "Accuracy"], *rows], note)] if len(rows) > 1 else []


def _range(space: Any) -> str:
    if isinstance(space, CategoricalDistribution):
        return ", ".join(readable_column(space.choices))
    step = f", in steps of {readable(space.step)}" if space.step not in (None, 1) else ""
    ends = " to ".join(readable_column([space.low, space.high]))
    return f"{ends}{step}{', log scale' if space.log else ''}"


def _figures(study: Study) -> list[tuple[Figure, str]]:
    objectives = range(len(study.directions))
    pairs = list(combinations(objectives, 2))[: max(_MAX_FRONT_FIGURES, len(objectives))]
    hover = "Hover over a point for its parameters."
    return [
        *((plots.plot_front(study, objectives=pair), hover) for pair in pairs),
        *((plots.plot_generations(study, objective=i), "") for i in objectives),
        *((plots.plot_leaders(study, objective=i), hover) for i in objectives),
        *((plots.plot_effects(study, objective=i), _EFFECTS) for i in objectives),
        (plots.plot_diversity(study), "A falling line means that the search is closing in."),
        (plots.plot_movement(study), "Press Play, or drag the slider."),
        (plots.plot_accuracy_size(study), "Hover over a point for its architecture."),
        (plots.plot_training_curves(study), ""),
        (plots.plot_confusion(study), "Blue is right; orange, on a scale of its own, is wrong."),
    ]


def _python(study: Study, states: Counter[str]) -> str:
    directions = [direction.name.lower() for direction in study.directions]
    catch = ", catch=catch" if states["fail"] else ""
    return (
        "# A storage keeps only the trials: use the same objective, sampler, seed and pruner.\n"
        f"study = optuna.create_study(directions={directions}, sampler=sampler, pruner=pruner)\n"
        f"study.optimize(objective, n_trials={states.total()}{catch})"
    )
