"""What a report says, as plain text and figures. report.html lays it out."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from statistics import fmean
from typing import Any, NamedTuple

from optuna.distributions import CategoricalDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial
from plotly.graph_objects import Figure

from . import attrs, plots
from .comparison import Comparison
from .history import History, record, value_names
from .text import short

_MAX_FRONT = 20  # rows
_COUNTED = "Pruned, failed and infeasible trials are left out."
_LEADERS = "The three best trials so far. Hover over a step for its parameters."


class Table(NamedTuple):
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
    tables: list[Table]
    figures: list[tuple[Figure, str]]
    command: str
    caveat: str = ""


def comparison_page(comparison: Comparison) -> Page:
    """Describe a comparison."""
    tables = [Table("Results", comparison.rows(), comparison.legend())]
    best = comparison.best_params
    if names := list(dict.fromkeys(name for params in best.values() for name in params)):
        rows = [
            [name, *(short(params.get(name, "")) for params in best.values())] for name in names
        ]
        tables.append(Table("Each sampler's best configuration", [["Parameter", *best], *rows]))
    seeds = min(map(len, comparison.curves.values()))
    return Page(
        title=f"Comparison: {comparison.name}",
        subtitle=f"{len(comparison.curves)} samplers, {seeds} seeds, {comparison.n_trials} trials",
        verdict=comparison.verdict(),
        tables=tables,
        figures=[(comparison.plot(), "")],
        command=comparison.command or "",
    )


def study_page(study: Study) -> Page:
    """Describe a study, and its trained winner if it is a network search."""
    history = History.of(study)
    search, result = record(study, attrs.SEARCH), record(study, attrs.RESULT)
    verdict, tables = _best(study, history, result) if len(study.directions) == 1 else _front(study)
    states = Counter(trial.state.name.lower() for trial in study.get_trials(deepcopy=False))
    counts = ", ".join(
        f"{count:,} {state.replace('fail', 'failed')}" for state, count in states.items()
    )
    facts = [f"{key}: {search[key]}" for key in ("recipe", "sampler", "protocol") if key in search]
    return Page(
        title=study.study_name,
        subtitle=" · ".join([*facts, f"trials: {counts or 'none'}"]),
        verdict=_test_verdict(result) if result.get("test_accuracy") is not None else verdict,
        tables=[*_scores(result), *tables],
        figures=[(figure, caption) for figure, caption in _figures(study) if figure.data],
        command=search.get("command") or _python(study, states.total()),
        caveat=result.get("note") or "",
    )


def _best(study: Study, history: History, result: dict[str, Any]) -> tuple[str, list[Table]]:
    ranked = [history.trials[i] for i in history.ranking()]
    if not ranked:
        return "No trial has a finite, feasible result yet.", []
    # A search may break ties, or pick among its finalists, by more than the value.
    best = next((trial for trial in ranked if trial.params == result.get("params")), ranked[0])
    extreme = "lowest" if history.sign > 0 else "highest"
    verdict = (
        f"Trial {best.number} is the best of {len(history.trials):,}, "
        f"with the {extreme} {history.value_name.lower()}: {short(best.value)}."
    )
    rows = [[k, str(v), _range(best.distributions[k])] for k, v in best.params.items()]
    header = ["Parameter", "Value", "Range searched"]
    return verdict, [Table("Best configuration", [header, *rows], _network(best))]


def _front(study: Study) -> tuple[str, list[Table]]:
    front = sorted(study.best_trials, key=lambda trial: trial.values)
    if not front:
        return "No trial has a feasible result yet.", []
    distinct = list({tuple(trial.values): trial for trial in front}.values())
    shown = distinct[:: ceil(len(distinct) / _MAX_FRONT)]
    names = list(dict.fromkeys(name for trial in shown for name in trial.params))
    rows = [
        [str(t.number), *map(short, t.values), *(short(t.params.get(name, "")) for name in names)]
        for t in shown
    ]
    note = (
        f"{len(shown)} of {len(front):,}, spread along the front."
        if len(shown) < len(front)
        else ""
    )
    table = Table("Best configurations", [["Trial", *value_names(study), *names], *rows], note)
    return f"The Pareto front, which no other trial beats, holds {len(front):,} of the trials.", [
        table
    ]


def _test_verdict(result: dict[str, Any]) -> str:
    verdict = (
        f"The winning network reads {result['test_accuracy']:.2%} of the test images correctly"
    )
    if interval := result.get("test_interval"):
        verdict += " (95% interval: {:.2%} to {:.2%})".format(*interval)
    return f"{verdict}."


def _scores(result: dict[str, Any]) -> list[Table]:
    """Set a winner's test accuracy beside the figures that give it meaning."""
    shares = {
        "The winner, in the search": result.get("validation_accuracy"),
        "The winner, fully trained, on the test images": result.get("test_accuracy"),
        "Nearest neighbour, on the test images": result.get("baseline", {}).get("accuracy"),
        "Each test image shown only to its owner's module": result.get("owner_only_accuracy"),
        **{
            f"Mean of {len(folds)} folds: {kind.replace('_', ' ')}": fmean(folds)
            for kind, folds in result.get("cross_validation", {}).items()
        },
    }
    rows = [[name, f"{share:.2%}"] for name, share in shares.items() if share is not None]
    note = "The timeout shortened the final training." if result.get("hurried") else ""
    return [Table("Scores", [["", "Accuracy"], *rows], note)] if len(rows) > 1 else []


def _network(trial: FrozenTrial) -> str:
    found = trial.user_attrs
    if attrs.ARCHITECTURE not in found:
        return ""
    return f"Trial {trial.number}: {found[attrs.ARCHITECTURE]}."


def _range(space: Any) -> str:
    if isinstance(space, CategoricalDistribution):
        return ", ".join(map(short, space.choices))
    step = f", in steps of {short(space.step)}" if space.step not in (None, 1) else ""
    return f"{short(space.low)} to {short(space.high)}{step}{', log scale' if space.log else ''}"


def _figures(study: Study) -> list[tuple[Figure, str]]:
    objectives = range(len(study.directions))
    return [
        (plots.plot_front(study), ""),
        *((plots.plot_generations(study, objective=i), _COUNTED) for i in objectives),
        *((plots.plot_leaders(study, objective=i), _LEADERS) for i in objectives),
        (plots.plot_diversity(study), "A falling line means that the search is closing in."),
        (plots.plot_movement(study), "Press Play, or drag the slider."),
        (plots.plot_accuracy_size(study), "Hover over a point for its architecture."),
        (plots.plot_training_curves(study), ""),
        (plots.plot_confusion(study), "Blue is right; orange, on a scale of its own, is wrong."),
        (plots.plot_misread(study), ""),
    ]


def _python(study: Study, n_trials: int) -> str:
    directions = [direction.name.lower() for direction in study.directions]
    return (
        "# A storage keeps neither the objective nor the sampler: use the same ones and seed.\n"
        f"study = optuna.create_study(directions={directions}, sampler=sampler)\n"
        f"study.optimize(objective, n_trials={n_trials})"
    )
