import contextlib
import errno
import io
import math
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import optuna
import pytest
from optuna.trial import TrialState

from optuna_swarm.workers import Job, has_outcome, parse_url, processes, run_job, without_password
from optuna_swarm.workers.processes import worker_processes

COMPLETE, FAIL, RUNNING = TrialState.COMPLETE, TrialState.FAIL, TrialState.RUNNING
HOUR = 3600  # as a heartbeat interval: however slow the machine, no live worker passes for dead


def new_job(storage, objective, n_trials, directions=("maximize",), **settings):
    url = parse_url(storage)
    study = optuna.create_study(storage=without_password(url), directions=directions)
    return study, Job(
        storage=url,
        study_name=study.study_name,
        objective=objective,
        n_trials=n_trials,
        sampler=optuna.samplers.RandomSampler(seed=0),
        heartbeat_interval=HOUR,
        **settings,
    )


@pytest.fixture
def db(tmp_path):
    return tmp_path / "study.db"


@pytest.fixture
def gate(tmp_path):
    """A file that `held` waits for."""
    return tmp_path / "gate"


@pytest.fixture
def held(gate):
    """An objective that names its process and waits. Being local, it travels by value."""

    def objective(trial):
        trial.set_user_attr("pid", os.getpid())
        x = trial.suggest_float("x", 0, 1)
        while not gate.exists():
            time.sleep(0.05)
        return x

    return objective


def sql(db, statement, *values):
    with contextlib.closing(sqlite3.connect(db, timeout=HOUR)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def wait_for_running(db, study, count):
    """The running trials by process, once `count` have their parameters and a heartbeat."""
    while True:
        # A trial's attrs and params are read by separate queries, so either may be the older.
        trials = study.get_trials(states=[RUNNING])
        running = {t.user_attrs["pid"]: t for t in trials if t.params and "pid" in t.user_attrs}
        if len(running) == len(sql(db, "SELECT * FROM trial_heartbeats")) == count:
            return running
        time.sleep(0.05)


def kill_long_ago(db, process, trial):
    process.kill()
    process.wait()
    backdate = "UPDATE trial_heartbeats SET heartbeat = '2000-01-01 00:00:00' WHERE trial_id = "
    sql(db, f"{backdate} (SELECT trial_id FROM trials WHERE number = ?)", trial.number)


def draw(trial):
    return trial.suggest_float("x", 0, 1)


def test_trials_is_the_studys_total_and_a_resumed_job_repeats_nothing(db):
    study, job = new_job(db, draw, 3)
    for total in (3, 3, 6):
        run_job(replace(job, n_trials=total, sampler=optuna.samplers.RandomSampler(seed=0)))
    assert len({trial.params["x"] for trial in study.trials}) == len(study.trials) == 6


def test_an_interrupted_trial_does_not_count(db):
    def objective(trial):
        if trial.number == 1:
            raise KeyboardInterrupt
        return draw(trial)

    study, job = new_job(db, objective, 3)
    with pytest.raises(KeyboardInterrupt):
        run_job(job)
    run_job(job)
    assert [trial.state for trial in study.trials] == [COMPLETE, FAIL, COMPLETE, COMPLETE]


def test_a_diverging_trial_fails_alone_and_counts_but_a_bug_ends_the_worker(db):
    def objective(trial):
        if trial.number == 0:
            raise FloatingPointError("the loss is NaN")
        return [math.nan, 1.0][trial.number - 1]

    study, job = new_job(db, objective, 3, catch=(FloatingPointError,))
    run_job(job)
    assert [trial.state for trial in study.trials] == [FAIL, FAIL, COMPLETE]
    assert study.trials[0].user_attrs["error"] == "FloatingPointError: the loss is NaN"
    with pytest.raises(IndexError):
        run_job(replace(job, n_trials=4))


def test_skipped_trials_do_not_count_and_cannot_go_on_for_ever(db, monkeypatch):
    def objective(trial):
        if trial.number not in (2, 4):
            trial.set_constraint("operations", 1)
            raise optuna.TrialPruned
        return draw(trial)

    monkeypatch.setattr("optuna_swarm.workers.worker.MAX_SKIPS", 3)
    study, job = new_job(db, objective, 2)
    run_job(job)
    assert len(study.trials) == 5
    run_job(replace(job, n_trials=3))
    assert len(study.trials) == 8


def test_a_met_stop_condition_ends_the_job_for_good(db):
    def reached(trials):
        return any(trial.value == 1 for trial in trials)

    study, job = new_job(db, lambda trial: trial.number / 2, 10, stop_when=reached)
    run_job(job)
    run_job(job)
    assert len(study.trials) == 3


def test_past_the_deadline_only_a_first_trial_runs(db):
    study, job = new_job(db, draw, 10, deadline=lambda trials: 0)
    run_job(job)
    assert len(study.trials) == 1


def test_a_sampler_that_runs_out_of_points_ends_the_job(db):
    study, job = new_job(db, draw, 10)
    run_job(replace(job, sampler=optuna.samplers.GridSampler({"x": [0.2, 0.4]})))
    assert sorted(trial.value for trial in study.trials) == [0.2, 0.4]


def test_a_worker_that_was_given_up_for_dead_carries_on(db):
    def objective(trial):
        x = draw(trial)
        if trial.number == 0:
            trial.study.tell(0, state=FAIL)
        return x

    study, job = new_job(db, objective, 2)
    run_job(job)
    assert [trial.state for trial in study.trials] == [FAIL, COMPLETE, COMPLETE]


def test_a_crowd_of_workers_meets_the_total_exactly(db):
    study, job = new_job(db, draw, 2)
    together, seen = threading.Barrier(4), threading.local()

    def look_at_the_same_moment(trials):
        if not vars(seen):
            seen.once = together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run_job(job, watch=look_at_the_same_moment), range(4)))
    assert sum(map(has_outcome, study.trials)) == 2


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
        RuntimeError("bad allocation"),
    ],
    ids=["Python", "POSIX", "Windows", "Apple", "MSVC"],
)
def test_running_out_of_memory_fails_one_trial_however_it_is_worded(db, error):
    def objective(trial):
        raise error if trial.number == 0 else RuntimeError("shapes do not match")

    study, job = new_job(db, objective, 2)
    with pytest.raises(RuntimeError, match="shapes"):
        run_job(job)
    assert [has_outcome(trial) for trial in study.trials] == [True, False]


def test_several_objectives_work_and_a_wrong_number_of_values_counts_as_a_failure(db):
    returned = [(1, 2), 3, (4, math.nan)]
    study, job = new_job(db, lambda trial: returned[trial.number], 3, ["minimize"] * 2)
    run_job(job)
    assert [trial.values for trial in study.trials] == [[1, 2], None, None]
    assert study.trials[1].user_attrs["error"] == "The objective returned 3."


def test_a_killed_processes_trial_is_retried_by_the_other(db, held, gate):
    study, job = new_job(db, held, 4)
    with worker_processes(job, 2) as (victim, survivor):
        kill_long_ago(db, victim, wait_for_running(db, study, 2)[victim.pid])
        gate.touch()
        assert survivor.wait() == 0

    (stale,) = study.get_trials(states=[FAIL])
    points = [trial.params["x"] for trial in study.get_trials(states=[COMPLETE])]
    assert stale.user_attrs["pid"] == victim.pid
    assert len(set(points)) == len(points) == 4
    assert stale.params["x"] in points


def test_no_process_or_running_trial_outlives_the_job(db, held, monkeypatch):
    monkeypatch.setattr(processes, "SHUTDOWN_TIMEOUT", HOUR)
    study, job = new_job(db, held, 4)
    with worker_processes(job, 1) as (worker,):
        wait_for_running(db, study, 1)
    assert worker.returncode == 0
    assert [trial.state for trial in study.trials] == [FAIL]


def test_a_workers_standard_input_is_not_the_pipe_that_its_thread_reads(db):
    def objective(trial):
        return float(os.path.samestat(os.fstat(0), os.stat(os.devnull)))  # noqa: PTH116

    study, job = new_job(db, objective, 1)
    with worker_processes(job, 1) as (worker,):
        assert worker.wait() == 0
    assert study.best_value == 1


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL], ids=["POSIX", "Windows"])
def test_a_worker_that_dies_before_it_reads_its_job_harms_nobody(db, monkeypatch, code):
    closed = threading.Event()

    class DeadPipe(io.RawIOBase):
        def write(self, data):
            raise OSError(code, os.strerror(code))

        def close(self):
            closed.set()

    def start_dead(threads):
        process = subprocess.Popen([sys.executable, "-c", ""])
        process.stdin = DeadPipe()
        return process

    monkeypatch.setattr(processes, "_start", start_dead)
    monkeypatch.setattr(threading, "excepthook", (errors := []).append)
    study, job = new_job(db, draw, 2)
    before = set(threading.enumerate())
    run_job(job, workers=2)
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert (len(study.trials), closed.is_set(), errors) == (2, True, [])


@pytest.mark.slow
def test_a_trial_lives_through_a_restart_of_postgresql(postgres):
    def objective(trial):
        x = draw(trial)
        if trial.number == 1:
            postgres.restart()
        trial.report(x, 0)
        return x

    study, job = new_job(postgres.new_database(), objective, 3)
    run_job(job)
    study = optuna.load_study(study_name=job.study_name, storage=without_password(job.storage))
    assert [trial.state for trial in study.trials] == [COMPLETE] * 3


@pytest.mark.slow
def test_dask_workers_join_and_leave_and_get_the_data_once(db, held, gate, dask_cluster, tmp_path):
    class Data:
        def __reduce__(self):
            note = "import os; open(path, 'a').write(f'{os.getpid()} ')"
            return exec, (note, {"path": str(tmp_path / "deliveries")})

    data = Data()
    study, job = new_job(db, lambda trial: (data, held(trial))[1], 6)
    first = dask_cluster.add_worker()
    running = threading.Thread(target=partial(run_job, job, dask=dask_cluster.address), daemon=True)
    running.start()
    wait_for_running(db, study, 1)
    second = dask_cluster.add_worker()
    kill_long_ago(db, first, wait_for_running(db, study, 2)[first.pid])
    gate.touch()
    running.join()

    (stale,) = study.get_trials(states=[FAIL])
    complete = study.get_trials(states=[COMPLETE])
    assert len(complete) == 6
    assert stale.params in [trial.params for trial in complete]
    deliveries = (tmp_path / "deliveries").read_text().split()
    assert deliveries.count(str(first.pid)) == deliveries.count(str(second.pid)) == 1
