"""Bring a search's folder up to date with its winner, doing nothing that is done already."""

import contextlib
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import optuna

from ..analysis import attrs
from ..analysis.dashboard import attach_winner
from ..analysis.files import write_whole
from ..analysis.report import write_report
from .final import Final
from .folder import ARTIFACTS, MODEL, REPORT, RESULT, TESTED, Folder, json_bytes, read_json
from .model import Model, load
from .options import BudgetOptions
from .results import Result

_OF_MODEL = ("search", "trial", "params", "final_epochs")  # the keys of a basis that shape a model
_OF_SCORES = ("test", "folds")
_OF_TRAINING = ("final_epochs", "hurried", "cross_validation")  # fields that outlive a new test


def finish(
    summary: Result, final: Final, budget: BudgetOptions, folder: Folder, study: optuna.Study
) -> Result:
    """Train and test the winner unless that is done, and write the result and the report."""
    say, basis = final.display.say, _basis(final, budget, study)
    stored = read_json(folder.path / RESULT)
    # If result.json is lost, the study still knows which model is the winner's.
    earlier = (
        stored if isinstance(stored.get("basis"), dict) else study.user_attrs.get(attrs.RESULT, {})
    )
    before, model = earlier.get("basis", {}), None
    if _unchanged(before, basis, _OF_MODEL):
        model = _intact_model(folder, before.get("model"), final)
    tested = "classes" in earlier and (folder.path / TESTED).exists()
    if model and tested and _unchanged(before, basis, _OF_SCORES):
        say("This winner is trained and tested already.")
        result = Result.from_json(earlier | summary.to_json())
        if result.to_json() != stored:
            write_whole(folder.path / RESULT, json_bytes(result.to_json()))
    else:
        training: dict[str, Any] = {name: earlier.get(name) for name in _OF_TRAINING}
        if model is None:
            model, training = final.train()
        content = model.to_bytes()
        scores, answers = final.test(model)
        basis |= {"final_epochs": training["final_epochs"], "model": _sha256(content)}
        result = replace(summary, **training | scores, basis=basis)
        files = {MODEL: content, RESULT: json_bytes(result.to_json()), TESTED: answers}
        folder.replace_results(files, say)
    _publish(result, folder, study)
    return result


def _basis(final: Final, budget: BudgetOptions, study: optuna.Study) -> dict[str, Any]:
    """What the results depend on. The timeout is no part: it bounds a run, and asks for nothing."""
    record, test = study.user_attrs[attrs.SEARCH], final.data.test
    return {
        # If the study was deleted and made anew, the files may stem from other images.
        "search": record["digest"] if record["format"] > 1 else None,
        "trial": final.winner.number,
        "params": final.winner.params,
        "final_epochs": budget.final_epochs,
        "test": test.fingerprint() if test else None,
        "folds": budget.folds,
    }


def _unchanged(before: Mapping[str, Any], now: Mapping[str, Any], keys: tuple[str, ...]) -> bool:
    """An option that is left out asks for no change."""
    return all(now[key] is None or now[key] == before.get(key) for key in keys)


def _intact_model(folder: Folder, sha256: str | None, final: Final) -> Model | None:
    """Return the winner's model. A missing or damaged one is restored from its artifact."""
    current = folder.path / MODEL
    for file in filter(lambda f: f.is_file(), [current, *(folder.path / ARTIFACTS).glob("*")]):
        content = file.read_bytes()
        if sha256 not in (None, _sha256(content)):  # format 1 stored none
            continue
        with contextlib.suppress(ValueError):
            model = load(file, final.objective.recipe)
            if file != current:
                folder.replace_results({MODEL: content}, final.display.say)
                final.display.say(f"{current} was missing or changed. Its copy has restored it.")
            return model
    return None


def _publish(result: Result, folder: Folder, study: optuna.Study) -> None:
    """Show the result in the study, for the dashboard, and in the report."""
    answers = {
        "classes": result.classes,
        "counts": result.confusion_cells,
        "misread": result.misread,
    }
    study.set_user_attr(attrs.RESULT, result.to_attr())
    attach_winner(study, folder.path / ARTIFACTS, [folder.path / MODEL], answers=answers)
    # By way of a draft: in this folder the report is ours to replace, whatever has become of it.
    write_report(study, draft := folder.path / f".{REPORT}")
    draft.replace(folder.path / REPORT)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
