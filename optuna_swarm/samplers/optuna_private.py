"""Every use of Optuna's private API, and every difference between its versions.

Samplers cannot work without `Study._storage` and the two ids, which Optuna's own samplers use in
the same way. Any other private name only saves time, and may be missing.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

CONSTRAINTS = "constraints"  # The system attr that every version reads a list of them from.


def identity(study: Study) -> tuple[object, int]:
    """Tell studies apart. Ids repeat across storages, and Hyperband rebuilds the study object."""
    return study._storage, study._study_id


def all_trials(study: Study) -> list[FrozenTrial]:
    """Return every trial, uncopied. Under Hyperband, `get_trials` shows one bracket only."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def constraints(trial: FrozenTrial) -> dict[str, float]:
    """Return a trial's constraints by name. At most zero is feasible."""
    if hasattr(trial, "constraints"):  # From Optuna 5 on.
        return trial.constraints
    return {str(i): value for i, value in enumerate(trial.system_attrs.get(CONSTRAINTS) or ())}


def write_constraints(study: Study, trial: FrozenTrial, values: Sequence[float] | None) -> None:
    """Store what a ``constraints_func`` returned, where Optuna's samplers store it."""
    study._storage.set_trial_system_attr(trial._trial_id, CONSTRAINTS, values)


def write_attrs(
    study: Study, trial: FrozenTrial, system: dict[str, Any], user: dict[str, Any]
) -> None:
    """Write a running trial's attrs."""
    try:
        _write_in_one_transaction(study, trial, system, user)
    except AttributeError, ImportError, TypeError:  # No database, or its internals have changed.
        for key, value in system.items():
            study._storage.set_trial_system_attr(trial._trial_id, key, value)
        for key, value in user.items():
            study._storage.set_trial_user_attr(trial._trial_id, key, value)


def study_system_attrs(study: Study) -> dict[str, Any]:
    """Return the study's system attrs, where artifacts and the dashboard's figures are listed."""
    return study._storage.get_study_system_attrs(study._study_id)


def write_study_text(study: Study, prefix: str, text: str) -> None:
    """Store a text as the system attrs prefix0, prefix1, ..., so that nobody sees half of it.

    A database gets pieces that fit a MySQL column even when escaped, in one transaction.
    """
    storage, study_id = study._storage, study._study_id
    try:
        from optuna.storages._rdb.models import StudySystemAttributeModel as Attr

        session = _backend(study).scoped_session()
    except ImportError, AttributeError:
        blanks = {key: "" for key, old in study_system_attrs(study).items() if old}
        for key, piece in (blanks | {f"{prefix}0": text}).items():
            if key.startswith(prefix):
                storage.set_study_system_attr(study_id, key, piece)
        return
    with session, session.begin():
        ours = Attr.key.startswith(prefix, autoescape=True)
        session.query(Attr).filter(Attr.study_id == study_id, ours).delete(False)
        for i, start in enumerate(range(0, len(text), 5000)):
            piece = json.dumps(text[start : start + 5000])
            session.add(Attr(study_id=study_id, key=f"{prefix}{i}", value_json=piece))


def database_file(study: Study) -> Path | None:
    """Return the SQLite file that holds the study, if one does."""
    engine = getattr(_backend(study), "engine", None)
    if engine is None or engine.name != "sqlite" or not engine.url.database:
        return None
    return Path(engine.url.database)


def _backend(study: Study) -> Any:
    return getattr(study._storage, "_backend", study._storage)


def _write_in_one_transaction(
    study: Study, trial: FrozenTrial, system: dict[str, Any], user: dict[str, Any]
) -> None:
    backend = _backend(study)
    write = backend._set_trial_attr_without_commit

    from optuna.storages._rdb.models import TrialSystemAttributeModel, TrialUserAttributeModel
    from optuna.storages._rdb.storage import _create_scoped_session

    with _create_scoped_session(backend.scoped_session, True) as session:
        for key, value in system.items():
            write(session, TrialSystemAttributeModel, trial._trial_id, key, value)
        for key, value in user.items():
            write(session, TrialUserAttributeModel, trial._trial_id, key, value)
