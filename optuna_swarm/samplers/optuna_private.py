"""Every use of Optuna's private API, for which it offers no public equal."""

from __future__ import annotations

from typing import Any

from optuna import Study
from optuna.storages import RDBStorage
from optuna.storages._rdb import models
from optuna.storages._rdb.storage import _create_scoped_session
from optuna.trial import FrozenTrial


def identity(study: Study) -> tuple[object, int]:
    """Tell studies apart. Ids repeat across storages, and Hyperband rebuilds the study object."""
    return study._storage, study._study_id


def all_trials(study: Study) -> list[FrozenTrial]:
    """Return every trial, uncopied. Under Hyperband, `get_trials` shows one bracket only."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def write_attrs(
    study: Study, trial: FrozenTrial, system: dict[str, Any], user: dict[str, Any]
) -> None:
    """Write a running trial's attrs, in one transaction where the storage is a database."""
    storage, trial_id = study._storage, trial._trial_id
    backend = getattr(storage, "_backend", storage)
    if not isinstance(backend, RDBStorage):
        for key, value in system.items():
            storage.set_trial_system_attr(trial_id, key, value)
        for key, value in user.items():
            storage.set_trial_user_attr(trial_id, key, value)
        return
    write = backend._set_trial_attr_without_commit
    with _create_scoped_session(backend.scoped_session, True) as session:
        for key, value in system.items():
            write(session, models.TrialSystemAttributeModel, trial_id, key, value)
        for key, value in user.items():
            write(session, models.TrialUserAttributeModel, trial_id, key, value)


def write_study_pieces(study: Study, prefix: str, pieces: list[str]) -> None:
    """Store a text as the system attrs prefix0, prefix1, ..., and blank any beyond its end."""
    storage, study_id = study._storage, study._study_id
    earlier = storage.get_study_system_attrs(study_id)
    attrs = {key: "" for key in earlier if key.startswith(prefix)}
    for key, piece in (attrs | {f"{prefix}{i}": piece for i, piece in enumerate(pieces)}).items():
        if earlier.get(key) != piece:
            storage.set_study_system_attr(study_id, key, piece)
