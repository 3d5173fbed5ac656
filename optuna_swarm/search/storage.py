"""The database that a search's workers share, made to survive crowds, kills and restarts."""

import contextlib
import math
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.exceptions import ExperimentalWarning, StorageInternalError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError, DBAPIError

HEARTBEAT = 5  # seconds between a running trial's signs of life
MISSED_BEATS = 4  # a trial that misses this many has lost its worker
PATIENCE = 300  # seconds to wait for a locked file or a restarting server
_SECRET = re.compile(r"(passw(or)?d\w*|pwd)=", re.IGNORECASE)  # ODBC nests it in another option


def parse_url(storage: str | Path) -> URL:
    """Read a database URL, or the path of a SQLite file. The result prints without its password."""
    if isinstance(storage, Path) or not re.search(r"://|:[^/\\]+@", storage):
        return URL.create("sqlite", database=str(Path(storage).resolve()))
    # No message echoes the text, since it may hold a password.
    try:
        url = sqlalchemy.make_url(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", storage))
        url.get_dialect()
    except (ArgumentError, ValueError):
        raise ValueError(
            "The storage is not a database URL. "
            "Write it like sqlite:///study.db or postgresql://user@host/database."
        ) from None
    if not is_sqlite(url):
        # SQLAlchemy ends a password at its first @, and would show the rest as the host.
        if "@" in f"{url.host}{url.database}":
            raise ValueError("The storage's URL has a second @. In a password, write @ as %40.")
        return url
    if url.database in (None, "", ":memory:"):
        raise ValueError("A search cannot resume from memory. Name a file: sqlite:///study.db.")
    return url.set(database=str(Path(str(url.database)).resolve()))


def is_sqlite(url: URL) -> bool:
    return url.get_backend_name() == "sqlite"


def without_password(url: URL) -> str:
    """The URL as it may be printed or stored."""
    query = {key: value for key, value in url.query.items() if not _SECRET.search(f"{key}={value}")}
    public = URL.create(url.drivername, url.username, None, url.host, url.port, url.database, query)
    return public.render_as_string()


def lost_connection(error: BaseException | None) -> bool:
    """Whether the error goes back to a connection that was cut in mid-transaction."""
    while error is not None:
        if isinstance(error, DBAPIError) and error.connection_invalidated:
            return True
        error = error.__context__
    return False


class SharedStorage(optuna.storages.RDBStorage):
    """Optuna's database storage with heartbeats, which retries each orphaned trial once."""

    def __init__(self, url: URL, heartbeat: int = HEARTBEAT) -> None:
        self._on_sqlite = is_sqlite(url)
        self._first_seen: dict[int, float] = {}
        file, server = {"connect_args": {"timeout": PATIENCE}}, {"pool_pre_ping": True}
        with _stable():
            super().__init__(
                url.render_as_string(hide_password=False),
                engine_kwargs=dict(file if self._on_sqlite else server),
                heartbeat_interval=heartbeat,
                grace_period=heartbeat * MISSED_BEATS,
                heartbeat_stale_trial_callback=optuna.storages.RetryHeartbeatStaleTrialCallback(1),
            )
        # Only now, so that a wrong address or password is refused at once.
        if self._on_sqlite:
            sqlalchemy.event.listen(self.engine, "connect", _log_ahead)
            self.engine.dispose()
        else:
            sqlalchemy.event.listen(self.engine, "do_connect", _connect_patiently)

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        if self._on_sqlite:
            # SQLite ignores Optuna's SELECT FOR UPDATE, so two workers could both take one queued
            # trial, or both retry one orphan. Optuna's transaction continues this locked one.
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

    def trial_id(self, study: optuna.Study, number: int) -> int:
        study_id = self.get_study_id_from_name(study.study_name)
        return self.get_trial_id_from_study_id_trial_number(study_id, number)

    def retry_orphans(self, study: optuna.Study) -> list[FrozenTrial]:
        """Fail the trials whose workers died, queue each once more, and return all trials.

        Optuna never suspects a trial that was killed before its first heartbeat. So every trial
        that we have watched for a grace period is lent one beat, which starts its clock.
        """
        with _stable():
            optuna.storages.fail_stale_trials(study)
        trials = study.get_trials(deepcopy=False)
        for trial in (trial for trial in trials if trial.state == TrialState.RUNNING):
            watched = time.time() - self._first_seen.setdefault(trial.number, time.time())
            if watched > (self.grace_period or 0) + 1:  # SQLite's clock has whole seconds
                self._first_seen[trial.number] = math.inf
                self.record_heartbeat(self.trial_id(study, trial.number))
        return trials


@contextlib.contextmanager
def open_storage(url: URL, heartbeat: int = HEARTBEAT) -> Iterator[SharedStorage]:
    """Open the database. Closing it folds SQLite's log back into the one file."""
    try:
        storage = SharedStorage(url, heartbeat)
    except (ArgumentError, DBAPIError) as error:
        reason = str(getattr(error, "orig", error)).splitlines()[0]
        raise ValueError(f"Cannot open the storage {without_password(url)}: {reason}") from None
    try:
        yield storage
    finally:
        storage.engine.dispose()


def _stable() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=ExperimentalWarning)


def _log_ahead(connection: Any, record: object) -> None:
    """Let SQLite's readers and writer work at once, without a disk flush for every parameter."""
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")


def _connect_patiently(dialect: Any, record: object, args: Any, kwargs: Any) -> Any:
    give_up = time.time() + PATIENCE
    while time.time() < give_up:
        with contextlib.suppress(dialect.loaded_dbapi.OperationalError):
            return dialect.connect(*args, **kwargs)
        time.sleep(1)
    return dialect.connect(*args, **kwargs)
