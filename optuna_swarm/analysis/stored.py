"""A comparison in a storage: one study a run, each tagged with what it belongs to."""

from collections import defaultdict
from typing import Any

import optuna
from optuna.storages import BaseStorage
from optuna.study import Study

from . import attrs
from .comparison import Comparison
from .runs import FORMAT, Outcome, read_outcome

_MUST_MATCH = {
    "name": "it is no part of this comparison",
    "directions": "it has another direction",
    "rules": "it ran with another pruner or number of pending trials",
    "settings": "its sampler had other settings",
}


def claim_studies(storage: BaseStorage, tags: dict[str, dict[str, Any]]) -> None:
    """Create a study for each name in ``tags``, once sure that those that exist are ours."""
    existing = set(optuna.get_all_study_names(storage))
    studies = {
        name: optuna.load_study(study_name=name, storage=storage)
        for name in tags
        if name in existing
    }
    for name, study in studies.items():
        _check_is_ours(study, tags[name])
    for name, tag in tags.items():
        study = studies.get(name) or optuna.create_study(
            study_name=name, storage=storage, directions=tag["directions"]
        )
        study.set_user_attr(attrs.COMPARISON, read_tag(study.user_attrs) | tag)


def _check_is_ours(study: Study, tag: dict[str, Any]) -> None:
    directions = [direction.name.lower() for direction in study.directions]
    if not (study.user_attrs or study.get_trials(deepcopy=False)):
        found = tag | {"directions": directions}  # Interrupted between creating and tagging.
    else:
        found = read_tag(study.user_attrs)
    for key, reason in _MUST_MATCH.items():
        if found.get(key) != tag[key]:
            raise ValueError(
                f"The storage already holds a study {study.study_name!r}, but {reason}. "
                "Give the comparison another name, or the sampler another label."
            )


def read_tag(user_attrs: dict[str, Any]) -> dict[str, Any]:
    """Return what a study's attrs say of its comparison: nothing, if it is part of none."""
    tag = user_attrs.get(attrs.COMPARISON)
    return tag if isinstance(tag, dict) and {"format", "name", "sampler"} <= tag.keys() else {}


def stored_tags(storage: BaseStorage) -> dict[str, dict[str, Any]]:
    """Return every study's tag by study name; it is empty for an ordinary study."""
    return {study.study_name: read_tag(study.user_attrs) for study in storage.get_all_studies()}


def load_comparison(storage: str | BaseStorage, name: str | None = None) -> Comparison:
    """Read back what `compare` stored; ``name`` is needed only if there are several.

    Unfinished runs are left out, and all runs are cut to the smallest budget among them.
    """
    storage = optuna.storages.get_storage(storage)
    tags = _finished_runs(stored_tags(storage), name)
    n_trials = min(tag["n_trials"] for tag in tags.values())
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for study_name, tag in sorted(tags.items(), key=lambda item: item[1]["order"]):
        study = optuna.load_study(study_name=study_name, storage=storage)
        outcomes[tag["sampler"]].append(read_outcome(study, n_trials, tag["curve"]))
    return Comparison.from_outcomes(outcomes, list(tags.values())[-1])


def _finished_runs(tags: dict[str, dict[str, Any]], name: str | None) -> dict[str, dict[str, Any]]:
    names = sorted({tag["name"] for tag in tags.values() if tag})
    if name is None and len(names) == 1:
        name = names[0]
    if name not in names:
        raise ValueError(f"Name one of the storage's comparisons, {names}, not {name!r}.")
    ours = {study: tag for study, tag in tags.items() if tag.get("name") == name}
    if any(tag["format"] > FORMAT for tag in ours.values()):
        raise ValueError(
            f"A later optuna-swarm stored the comparison {name!r}. Upgrade to read it."
        )
    finished = {study: tag for study, tag in ours.items() if "n_trials" in tag}
    if not finished:
        raise ValueError(f"No run of {name!r} has finished. Resume it.")
    return finished
