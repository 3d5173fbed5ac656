import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
import sqlalchemy
import time_machine
from optuna.trial import TrialState

from optuna_swarm.workers import (
    Job,
    connection_string,
    open_storage,
    parse_url,
    run_job,
    without_password,
)

pytestmark = pytest.mark.filterwarnings("ignore:Heartbeat of storage")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3cret@host/db",
        "postgresql://ann:p%40s3cret@host/db",
        "postgres://ann@host/db?password=s3cret",
        "postgres://ann@host/db?passwd=s3cret",
        "postgres://ann@host/db?odbc_connect=UID%3Dann%3BPWD%3Ds3cret",
    ],
)
def test_a_password_is_never_shown(url):
    assert without_password(parse_url(url)) == "postgresql+psycopg://ann@host/db"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3cret@host:port/db",
        "postgresql://ann:p@s3cret@host/db",
        "postgresql:/ann:s3cret@host/db",
        "postgress://ann:s3cret@host/db",
        "sqlite:///:memory:",
    ],
)
def test_an_unusable_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match=r"sqlite:///study\.db|write @ as %40") as refusal:
        parse_url(url)
    assert "s3cret" not in str(refusal.value)


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    notes = tmp_path / "notes.db"
    notes.write_text("my notes, which are long enough to hold a header" * 9)
    with pytest.raises(ValueError, match=r"notes\.db: file is not a database"):
        open_storage(parse_url(notes)).__enter__()
    assert notes.read_text().startswith("my notes")


LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="others forbid such names")


@pytest.mark.parametrize(
    "name",
    ["50% অ", "{a} %41", *(pytest.param(n, marks=LINUX_ONLY) for n in ("why?", "caf\udce9"))],
    ids=ascii,
)
def test_a_closed_study_is_one_file_whatever_its_path(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    url = parse_url(folder / "study.db")
    with open_storage(url) as storage:
        optuna.create_study(storage=storage, study_name="s").optimize(lambda trial: 1.0, 2)

    assert [file.name for file in folder.iterdir()] == ["study.db"]
    assert len(optuna.load_study(study_name="s", storage=connection_string(url)).trials) == 2


def test_sqlite_hands_each_queued_trial_to_one_worker(tmp_path):
    url, together = parse_url(tmp_path / "study.db"), threading.Barrier(4)

    def take_ten(_):
        with open_storage(url) as storage:
            study = optuna.load_study(study_name="s", storage=storage)
            together.wait()
            return [study.ask().number for _ in range(10)]

    with open_storage(url) as storage:
        study = optuna.create_study(storage=storage, study_name="s")
        for x in range(40):
            study.enqueue_trial({"x": x})
        with ThreadPoolExecutor(4) as pool:
            taken = [number for numbers in pool.map(take_ten, range(4)) for number in numbers]

    assert sorted(taken) == list(range(40))


def test_a_stale_trial_is_retried_once_even_if_it_never_sent_a_heartbeat(tmp_path):
    db = tmp_path / "study.db"
    with open_storage(parse_url(db)) as storage, time_machine.travel(time.time()) as clock:
        study = optuna.create_study(storage=storage)
        for _ in range(2):
            x = study.ask().suggest_float("x", 0, 1)
            storage.retry_stale_trials(study)
            clock.shift(3600)
            storage.retry_stale_trials(study)
            sql(db, "UPDATE trial_heartbeats SET heartbeat = '2000-01-01 00:00:00'")
            storage.retry_stale_trials(study)

        assert [(t.state, t.params) for t in study.trials] == [(TrialState.FAIL, {"x": x})] * 2


def sql(db, statement):
    with contextlib.closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement).fetchall()


@contextlib.contextmanager
def on_every_engine(event, listener):
    sqlalchemy.event.listen(sqlalchemy.Engine, event, listener)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, event, listener)


@pytest.mark.parametrize(
    "moment", ["CREATE TABLE studies", "CREATE TABLE alembic_version", "INSERT INTO alembic"]
)
@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_a_new_database_may_be_created_by_two_at_once(tmp_path, request, kind, moment):
    if kind == "postgres" and moment.startswith("INSERT"):
        moment = "CREATE TYPE"  # its tables come with their rows, in one transaction
    on_server = kind == "postgres" and request.getfixturevalue("postgres").new_database()
    url, overtaken = parse_url(on_server or tmp_path / "study.db"), []

    def let_a_rival_overtake(connection, cursor, statement, *_):
        if statement.strip().startswith(moment) and not overtaken:
            overtaken.append(statement)
            connection.connection.rollback()  # or the rival would wait for us, in our own thread
            optuna.create_study(storage=without_password(url), study_name="rival")

    with (
        on_every_engine("before_cursor_execute", let_a_rival_overtake),
        open_storage(url) as storage,
    ):
        assert optuna.get_all_study_names(storage) == ["rival"]


def test_a_full_disk_is_named_and_the_job_resumes_afterwards(tmp_path):
    def objective(trial):
        trial.set_user_attr("notes", "x" * 100_000 * trial.number)
        return 1.0

    def forbid_growth(connection, record):
        connection.execute("PRAGMA max_page_count=1")  # SQLite takes its present size instead

    url = parse_url(tmp_path / "study.db")
    study = optuna.create_study(storage=without_password(url), study_name="s")
    sampler = optuna.samplers.RandomSampler()
    job = Job(storage=url, study_name="s", objective=objective, n_trials=2, sampler=sampler)
    with (
        on_every_engine("connect", forbid_growth),
        pytest.raises(OSError, match=r"study\.db failed: database or disk is full"),
    ):
        run_job(job)
    run_job(job)
    assert [trial.value for trial in study.trials] == [1, None, 1]


def finished_study(db, journal_mode):
    with open_storage(parse_url(db)) as storage:
        optuna.create_study(storage=storage, study_name="s").optimize(lambda trial: 7.0, 1)
    assert sql(db, "PRAGMA journal_mode") == [("delete",)]
    sql(db, f"PRAGMA journal_mode={journal_mode}")


def test_a_database_in_write_ahead_mode_leaves_it_and_keeps_what_its_log_held(tmp_path):
    db, copy = tmp_path / "live" / "study.db", tmp_path / "killed" / "study.db"
    db.parent.mkdir()
    finished_study(db, "wal")
    with contextlib.closing(sqlite3.connect(db, isolation_level=None)) as other:
        other.execute("UPDATE trial_values SET value = 8")
        with open_storage(parse_url(db)) as storage:  # it cannot switch yet, and does not wait
            assert optuna.load_study(study_name="s", storage=storage).best_value == 8
        other.execute("UPDATE trial_values SET value = 9")
        shutil.copytree(db.parent, copy.parent)

    with open_storage(parse_url(copy)) as storage:
        assert optuna.load_study(study_name="s", storage=storage).best_value == 9
    assert sql(copy, "PRAGMA journal_mode") == [("delete",)]
    assert list(copy.parent.iterdir()) == [copy]


@pytest.mark.skipif(sys.platform == "win32", reason="a folder's mode means nothing there")
def test_finished_studies_can_be_read_in_a_read_only_folder(tmp_path):
    folder = tmp_path / "50% অ?"
    folder.mkdir()
    for mode in ("delete", "wal"):
        finished_study(folder / mode, mode)
        (folder / mode).chmod(0o444)
    folder.chmod(0o555)
    read = """if True:
        import os, sys, optuna
        from optuna_swarm.workers import open_storage, parse_url
        assert not os.access(sys.argv[1], os.W_OK)
        for mode in ("delete", "wal"):
            with open_storage(parse_url(f"{sys.argv[1]}/{mode}")) as storage:
                print(optuna.load_study(study_name="s", storage=storage).best_value)
    """
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    output = subprocess.check_output([*unprivileged, sys.executable, "-c", read, folder])
    folder.chmod(0o755)
    assert output.split() == [b"7.0", b"7.0"]
