"""The database that workers share, made to survive crowds, kills and restarts."""

import contextlib
import math
import sqlite3
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
import sqlalchemy
from optuna.exceptions import ExperimentalWarning, StorageInternalError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from .urls import connection_string, is_sqlite, without_password

HEARTBEAT_INTERVAL = 5  # seconds between a running trial's signs of life
MISSED_HEARTBEATS = 4  # a trial that misses this many has lost its worker
CONNECT_TIMEOUT = 300  # seconds to wait for a locked file or a restarting server
CREATE_ATTEMPTS = 30  # each lost race means one more of Optuna's twenty or so tables and types


class SharedStorage(optuna.storages.RDBStorage):
    """Optuna's database storage with heartbeats, which retries each stale trial once."""

    def __init__(self, url: URL, heartbeat_interval: int = HEARTBEAT_INTERVAL) -> None:
        self._on_sqlite = is_sqlite(url)
        self._first_seen: dict[int, float] = {}
        file, server = {"connect_args": {"timeout": CONNECT_TIMEOUT}}, {"pool_pre_ping": True}
        with _allow_experimental():
            super().__init__(
                connection_string(url),
                engine_kwargs=dict(file if self._on_sqlite else server),
                heartbeat_interval=heartbeat_interval,
                grace_period=heartbeat_interval * MISSED_HEARTBEATS,
                heartbeat_stale_trial_callback=optuna.storages.RetryHeartbeatStaleTrialCallback(1),
            )
        if self._on_sqlite:
            self.engine.dispose()
            _leave_wal_mode(str(url.database))
        else:  # only now, so that a wrong address or password is refused at once
            sqlalchemy.event.listen(self.engine, "do_connect", _connect_with_retries)

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        if self._on_sqlite:
            # SQLite ignores Optuna's SELECT FOR UPDATE, so two workers could both take one queued
            # trial, or both retry a stale one. Optuna's transaction continues this locked one.
            self.scoped_session().execute(sqlalchemy.text("BEGIN IMMEDIATE"))
        try:
            return super().set_trial_state_values(trial_id, state, values)
        except StorageInternalError as error:
            if not lost_connection(error):
                raise
            return super().set_trial_state_values(trial_id, state, values)

    def record_heartbeat(self, trial_id: int) -> None:
        # An error would end Optuna's heartbeat thread, and a live trial would pass for dead.
        with contextlib.suppress(StorageInternalError):
            super().record_heartbeat(trial_id)

    def is_finished(self, study: optuna.Study, number: int) -> bool:
        return self.get_trial(self._trial_id(study, number)).state.is_finished()

    def retry_stale_trials(self, study: optuna.Study) -> list[FrozenTrial]:
        """Fail the trials whose workers died, queue each once more, and return all trials.

        Optuna never suspects a trial that was killed before its first heartbeat. So every trial
        that we have watched for a grace period is lent one heartbeat, which starts its clock.
        """
        with _allow_experimental():
            optuna.storages.fail_stale_trials(study)
        trials = study.get_trials(deepcopy=False)
        for trial in (trial for trial in trials if trial.state == TrialState.RUNNING):
            watched = time.time() - self._first_seen.setdefault(trial.number, time.time())
            if watched > (self.grace_period or 0) + 1:  # SQLite's clock has whole seconds
                self._first_seen[trial.number] = math.inf
                self.record_heartbeat(self._trial_id(study, trial.number))
        return trials

    def _trial_id(self, study: optuna.Study, number: int) -> int:
        study_id = self.get_study_id_from_name(study.study_name)
        return self.get_trial_id_from_study_id_trial_number(study_id, number)


@contextlib.contextmanager
def open_storage(url: URL, heartbeat_interval: int = HEARTBEAT_INTERVAL) -> Iterator[SharedStorage]:
    """Open or create the database for the length of a `with` block.

    Raises:
        ValueError: It cannot be opened.
        OSError: It failed inside the block, as on a full disk. Optuna itself blames the data.
    """
    if optuna.__version__.startswith("4."):
        raise ValueError(f"Workers need Optuna 5, not {optuna.__version__}: pip install -U optuna")
    name = without_password(url)
    try:
        storage = _connect(url, heartbeat_interval)
    except (ArgumentError, DBAPIError, StorageInternalError) as error:
        raise ValueError(f"Cannot open the storage {name}: {_reason(error)}") from None
    try:
        yield storage
    except Exception as error:
        if not any(isinstance(cause, StorageInternalError) for cause in _causes(error)):
            raise
        raise OSError(
            f"The storage {name} failed: {_reason(error)}. "
            "Its finished trials are kept, so put that right and run again to resume."
        ) from None
    finally:
        storage.engine.dispose()


def lost_connection(error: BaseException) -> bool:
    """Whether the error goes back to a connection that was cut in mid-transaction."""
    return any(isinstance(e, DBAPIError) and e.connection_invalidated for e in _causes(error))


def _connect(url: URL, heartbeat_interval: int) -> SharedStorage:
    """Optuna creates each table that it finds missing, and another process may get there first."""
    for _ in range(CREATE_ATTEMPTS):
        try:
            return SharedStorage(url, heartbeat_interval)
        except DBAPIError as error:
            if not (isinstance(error, IntegrityError) or "already exists" in _reason(error)):
                raise
    return SharedStorage(url, heartbeat_interval)


def _leave_wal_mode(path: str) -> None:
    """Write-ahead logging sticks to a file, and is unsafe on a network folder.

    The switch fails while another program has the file open, and is then left for next time.
    """
    with (
        contextlib.suppress(sqlite3.OperationalError),
        contextlib.closing(sqlite3.connect(path, timeout=0)) as connection,
    ):
        connection.execute("PRAGMA journal_mode=DELETE")


def _connect_with_retries(dialect: Any, record: object, args: Any, kwargs: Any) -> Any:
    give_up = time.monotonic() + CONNECT_TIMEOUT
    while time.monotonic() < give_up:
        with contextlib.suppress(dialect.loaded_dbapi.OperationalError):
            return dialect.connect(*args, **kwargs)
        time.sleep(1)
    return dialect.connect(*args, **kwargs)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__


def _reason(error: BaseException) -> str:
    """The database's own words, without the statement and the values that SQLAlchemy adds."""
    original = next((e.orig for e in _causes(error) if isinstance(e, DBAPIError)), error)
    return str(original).partition("\n")[0]


def _allow_experimental() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=ExperimentalWarning)
