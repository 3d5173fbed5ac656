import math
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import optuna
import pytest
from optuna.trial import TrialState

from optuna_swarm.search.cluster import work_on_cluster
from optuna_swarm.search.job import Job, has_outcome, work
from optuna_swarm.search.processes import helpers
from optuna_swarm.search.storage import parse_url, without_password

COMPLETE, FAIL, RUNNING = TrialState.COMPLETE, TrialState.FAIL, TrialState.RUNNING


def new_job(storage, objective, trials, **settings):
    url = parse_url(storage)
    study = optuna.create_study(storage=without_password(url), direction="maximize")
    sampler = optuna.samplers.RandomSampler(seed=0)
    return study, Job(url, study.study_name, objective, trials, sampler, heartbeat=1, **settings)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "study.db"


@pytest.fixture
def signed():
    """An objective that names its process. It is local, so it travels to workers by value."""

    def objective(trial):
        trial.set_user_attr("pid", os.getpid())
        x = trial.suggest_float("x", 0, 1)
        while trial.study.user_attrs.get("hold"):
            time.sleep(0.05)
        return x

    return objective


def wait_for_running(study, count):
    """The processes of the running trials, once `count` of them have drawn their parameters."""
    give_up = time.time() + 90
    while time.time() < give_up:
        running = [t for t in study.get_trials(states=[RUNNING]) if t.params]
        if len(running) >= count:
            return [trial.user_attrs["pid"] for trial in running]
        time.sleep(0.05)
    pytest.fail(f"{count} workers never started")


def draw(trial):
    return trial.suggest_float("x", 0, 1)


def test_trials_is_the_studys_total_and_a_resumed_search_repeats_nothing(db):
    study, job = new_job(db, draw, 3)
    for total in (3, 3, 6):
        work(replace(job, trials=total, sampler=optuna.samplers.RandomSampler(seed=0)))
    assert len({trial.params["x"] for trial in study.trials}) == len(study.trials) == 6


def test_an_interrupted_trial_does_not_count(db):
    def objective(trial):
        if trial.number == 1:
            raise KeyboardInterrupt
        return draw(trial)

    study, job = new_job(db, objective, 3)
    with pytest.raises(KeyboardInterrupt):
        work(job)
    work(job)
    assert [trial.state for trial in study.trials] == [COMPLETE, FAIL, COMPLETE, COMPLETE]


def test_a_diverging_trial_fails_alone_and_counts_but_a_bug_ends_the_worker(db):
    def objective(trial):
        if trial.number == 0:
            raise FloatingPointError("the loss is NaN")
        return [math.nan, 1.0][trial.number - 1]

    study, job = new_job(db, objective, 3, catch=(FloatingPointError,))
    work(job)
    assert [trial.state for trial in study.trials] == [FAIL, FAIL, COMPLETE]
    assert study.trials[0].user_attrs["error"] == "FloatingPointError: the loss is NaN"
    with pytest.raises(IndexError):
        work(replace(job, trials=4))


def test_skipped_trials_do_not_count_and_cannot_go_on_for_ever(db, monkeypatch):
    def objective(trial):
        if trial.number not in (2, 4):
            trial.set_constraint("operations", 1)
            raise optuna.TrialPruned
        return draw(trial)

    monkeypatch.setattr("optuna_swarm.search.job.MAX_SKIPS", 3)
    study, job = new_job(db, objective, 2)
    work(job)
    assert len(study.trials) == 5
    work(replace(job, trials=3))
    assert len(study.trials) == 8


def test_a_reached_target_ends_the_search_for_good(db):
    study, job = new_job(db, lambda trial: trial.number / 2, 10, target=1.0)
    work(job)
    work(job)
    assert len(study.trials) == 3


def test_past_the_deadline_only_a_first_trial_runs(db):
    study, job = new_job(db, draw, 10, deadline=lambda trials: 0)
    work(job)
    assert len(study.trials) == 1


def test_a_sampler_that_runs_out_of_points_ends_the_search(db):
    study, job = new_job(db, draw, 10)
    work(replace(job, sampler=optuna.samplers.GridSampler({"x": [0.2, 0.4]})))
    assert sorted(trial.value for trial in study.trials) == [0.2, 0.4]


def test_a_worker_that_was_given_up_for_dead_carries_on(db):
    def objective(trial):
        x = draw(trial)
        if trial.number == 0:
            trial.study.tell(0, state=FAIL)
        return x

    study, job = new_job(db, objective, 2)
    work(job)
    assert [trial.state for trial in study.trials] == [FAIL, COMPLETE, COMPLETE]


def test_a_crowd_of_workers_meets_the_total_exactly(db):
    study, job = new_job(db, draw, 2)
    together, seen = threading.Barrier(4), threading.local()

    def look_at_the_same_moment(trials):
        if not vars(seen):
            seen.once = together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [job] * 4, [look_at_the_same_moment] * 4))
    assert sum(map(has_outcome, study.trials)) == 2


def test_a_killed_processes_trial_is_retried_by_the_other(db, signed):
    study, job = new_job(db, signed, 4)
    study.set_user_attr("hold", True)
    with helpers(job, 2) as (victim, survivor):
        wait_for_running(study, 2)
        victim.kill()
        study.set_user_attr("hold", False)
        assert survivor.wait(60) == 0

    (orphan,) = study.get_trials(states=[FAIL])
    points = [trial.params["x"] for trial in study.get_trials(states=[COMPLETE])]
    assert orphan.user_attrs["pid"] == victim.pid
    assert len(set(points)) == len(points) == 4
    assert orphan.params["x"] in points


def test_no_process_or_running_trial_outlives_the_search(db, signed):
    study, job = new_job(db, signed, 4)
    study.set_user_attr("hold", True)
    with helpers(job, 1) as (helper,):
        wait_for_running(study, 1)
    assert helper.returncode == 0
    assert [trial.state for trial in study.trials] == [FAIL]


@pytest.mark.slow
def test_a_trial_lives_through_a_restart_of_postgresql(postgres):
    def objective(trial):
        x = draw(trial)
        if trial.number == 1:
            postgres.restart()
        trial.report(x, 0)
        return x

    study, job = new_job(postgres.new_database(), objective, 3)
    work(job)
    study = optuna.load_study(study_name=job.study, storage=without_password(job.storage))
    assert [trial.state for trial in study.trials] == [COMPLETE] * 3


@pytest.mark.slow
def test_dask_workers_join_and_leave_and_get_the_data_once(db, signed, dask_cluster, tmp_path):
    class Data:
        def __reduce__(self):
            note = "import os; open(path, 'a').write(f'{os.getpid()} ')"
            return exec, (note, {"path": str(tmp_path / "deliveries")})

    data = Data()
    study, job = new_job(db, lambda trial: (data, signed(trial))[1], 6)
    study.set_user_attr("hold", True)
    first = dask_cluster.add_worker()
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(work_on_cluster, job, dask_cluster.address)
        wait_for_running(study, 1)
        second = dask_cluster.add_worker()
        assert set(wait_for_running(study, 2)) == {first.pid, second.pid}
        first.send_signal(signal.SIGKILL)
        study.set_user_attr("hold", False)
        search.result(60)

    (orphan,) = study.get_trials(states=[FAIL])
    complete = study.get_trials(states=[COMPLETE])
    assert len(complete) == 6
    assert orphan.params in [trial.params for trial in complete]
    deliveries = (tmp_path / "deliveries").read_text().split()
    assert deliveries.count(str(first.pid)) == deliveries.count(str(second.pid)) == 1
