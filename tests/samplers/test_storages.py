"""The study is the only memory, wherever it is kept."""

import copy
import json
import runpy
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optuna
import pytest
from optuna import storages
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from optuna_swarm import PSOSampler, QPSOSampler
from optuna_swarm.samplers import SAMPLERS, record

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

WORKER = """
import sys, optuna
from optuna_swarm.samplers import SAMPLERS

def objective(trial):
    x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", 1e-3, 10, log=True)
    extra = trial.suggest_int("n", 1, 9) if trial.suggest_categorical("deep", [False, True]) else 3
    return (x - 2) ** 2 + (y - 1) ** 2 + extra

optuna.logging.set_verbosity(optuna.logging.ERROR)
url, n_trials, *names = sys.argv[1:]
for name in names:
    study = optuna.load_study(study_name=name, storage=url, sampler=SAMPLERS[name](seed=7))
    study.optimize(objective, int(n_trials))
"""


def work(url, n_trials, *names):
    subprocess.run(
        [sys.executable, "-c", WORKER, url, str(n_trials), *names], check=True, timeout=120
    )


def params(study):
    return [trial.params for trial in study.trials]


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/study.db"


@pytest.fixture
def journal(tmp_path):
    return storages.JournalStorage(JournalFileBackend(str(tmp_path / "journal.log")))


@pytest.fixture
def grpc_proxy():
    pytest.importorskip("grpc")
    from optuna.storages._grpc.server import make_server

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = make_server(storages.InMemoryStorage(), "127.0.0.1", port)
    server.start()
    proxy = storages.GrpcStorageProxy(host="127.0.0.1", port=port)
    yield proxy
    proxy.close()
    server.stop(None)


@pytest.mark.parametrize("storage", ["sqlite", "journal", "postgres_url", "grpc_proxy"])
def test_a_resumed_study_equals_one_run_in_memory(storage, request, mixed):
    whole = optuna.create_study(sampler=PSOSampler(seed=0))
    whole.optimize(mixed, 18)
    storage = request.getfixturevalue(storage)
    name = optuna.create_study(storage=storage).study_name
    for n_trials in (1, 8, 9):
        study = optuna.load_study(study_name=name, storage=storage, sampler=PSOSampler(seed=0))
        study.optimize(mixed, n_trials)
    assert params(study) == params(whole)
    assert study.trials[-1].user_attrs == {"member": 5, "generation": 2}


def test_resuming_in_a_new_process_equals_the_uninterrupted_run(tmp_path):
    whole, parts = (f"sqlite:///{tmp_path}/{name}.db" for name in ("whole", "parts"))
    studies = [
        [optuna.create_study(storage=u, study_name=n) for n in SAMPLERS] for u in (whole, parts)
    ]
    for url, n_trials in ((whole, 10), (parts, 7), (parts, 3)):
        work(url, n_trials, *SAMPLERS)
    for one, other in zip(*studies, strict=True):
        assert len(one.trials) == 10
        assert params(one) == params(other)


def test_processes_that_share_a_seed_and_a_database_draw_different_starts(sqlite):
    study = optuna.create_study(storage=sqlite, study_name="gwo")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: work(sqlite, 6, "gwo"), range(2)))
    assert [record.population_size(trial) for trial in study.trials] == [6] * 12
    assert len({trial.params["x"] for trial in study.trials[:6]}) == 6
    assert all(trial.state == TrialState.COMPLETE for trial in study.trials)


def test_workers_that_share_a_seed_form_one_swarm(journal, mixed):
    name = optuna.create_study(storage=journal).study_name
    workers = [
        optuna.load_study(study_name=name, storage=journal, sampler=PSOSampler(seed=7))
        for _ in range(3)
    ]
    for _ in range(15):
        asked = [(worker, trial := worker.ask(), mixed(trial)) for worker in workers]
        for worker, trial, value in reversed(asked):
            worker.tell(trial, value)
    assert len({repr(sorted(point.items())) for point in params(workers[0])}) == 45
    assert workers[0].best_value < 0.8


def test_a_deleted_study_leaves_no_trace_in_its_successor(sqlite, mixed):
    storage, sampler = storages.get_storage(sqlite), PSOSampler(seed=0)
    first = optuna.create_study(storage=storage, study_name="reused", sampler=sampler)
    first.optimize(mixed, 8)
    optuna.delete_study(study_name="reused", storage=storage)
    second = optuna.create_study(storage=storage, study_name="reused", sampler=sampler)
    fresh = optuna.create_study(sampler=PSOSampler(seed=1))
    fresh.optimize(lambda trial: -mixed(trial), 10)
    second.add_trials(fresh.trials)
    fresh.sampler = PSOSampler(seed=0)
    for study in (second, fresh):
        study.optimize(lambda trial: -mixed(trial), 2)
    assert params(second) == params(fresh)


def test_a_copied_study_carries_on_alike(sqlite, journal, mixed):
    study = optuna.create_study(storage=journal, study_name="s", sampler=QPSOSampler(seed=0))
    study.optimize(mixed, 9)
    optuna.copy_study(from_study_name="s", from_storage=journal, to_storage=sqlite)
    twin = optuna.load_study(study_name="s", storage=sqlite, sampler=QPSOSampler(seed=0))
    for each in (study, twin):
        each.optimize(mixed, 3)
    assert params(twin) == params(study)


def test_a_retried_trial_keeps_its_parameters_and_gets_its_own_record(mixed):
    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.optimize(mixed, 8)
    orphan = study.ask()
    x = orphan.suggest_float("x", -5, 5)
    # Optuna 4 knows the callback by another name.
    retry = (
        getattr(storages, "RetryHeartbeatStaleTrialCallback", None)
        or storages.RetryFailedTrialCallback
    )
    retry()(study, study.tell(orphan, state=TrialState.FAIL))
    study.optimize(mixed, 1)
    again = study.trials[9]
    assert again.params["x"] == x
    assert again.system_attrs[record.KEY]["number"] == 9
    assert again.user_attrs == {"member": 3, "generation": 1}


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored | {"format": 3},
        lambda stored: stored | {"number": -1},
        lambda stored: stored | {"plan": ["x"]},
        lambda stored: stored | {"memory": [[float("nan")]] * len(stored.get("names", ()))},
        lambda stored: stored | {"notes": {"kernel": {"loss0": [[1], "x"]}}},
        lambda stored: json.dumps(stored)[:20],
        lambda stored: None,
    ],
)
def test_a_newer_or_damaged_record_counts_as_none_and_is_left_alone(damage, mixed):
    source = optuna.create_study(sampler=PSOSampler(seed=0))
    source.optimize(mixed, 10)
    damaged, bare = (optuna.create_study(sampler=PSOSampler(seed=0)) for _ in range(2))
    for trial in source.trials:
        stored = trial.system_attrs.pop(record.KEY, {})
        bare.add_trial(copy.deepcopy(trial))
        trial.system_attrs[record.KEY] = damage(stored)
        damaged.add_trial(trial)
    before = repr([trial.system_attrs for trial in damaged.trials])
    for study in (damaged, bare):
        study.optimize(mixed, 4)
    assert params(damaged) == params(bare)
    assert repr([trial.system_attrs for trial in damaged.trials[:10]]) == before


def test_a_format_1_record_moves_the_particle_on_by_its_velocity():
    study = optuna.create_study(sampler=PSOSampler.from_paper(population_size=3))
    space = {"x": optuna.distributions.FloatDistribution(0, 10)}
    stored = {"format": 1, "names": ["x"], "rule": "pso", "memory": [[0.2]]}
    for number, x in enumerate((4.0, 8.0, 9.0)):
        attrs = {"optuna_swarm": stored | {"number": number, "plan": [x]}}
        trial = optuna.create_trial(
            params={"x": x}, distributions=space, value=x, system_attrs=attrs
        )
        study.add_trial(trial)
    # The leader feels no pull, and keeps 0.85 of a fifth of the range.
    assert study.ask(space).params["x"] == pytest.approx(5.7)


def test_a_trial_stores_one_small_record(mixed):
    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.optimize(mixed, 20)
    for trial in study.trials[1:]:
        assert list(trial.system_attrs) == [record.KEY]
        assert len(json.dumps(trial.system_attrs, allow_nan=False)) < 600


@pytest.mark.parametrize("name", ["pso", "qpso", "gwo"])
def test_a_study_of_format_1_opens_whole_and_carries_on(name, tmp_path):
    released = Path(__file__).parents[1] / "fixtures/format1/studies"
    storage = storages.JournalStorage(
        JournalFileBackend(str(shutil.copy(released / "journal.log", tmp_path)))
    )
    sampler = SAMPLERS[name](seed=0, population_size=4)
    study = optuna.load_study(study_name=name, storage=storage, sampler=sampler)
    before = study.trials
    assert all(record.load(trial).names == ["depth", "kind", "x"] for trial in before[6:])

    study.optimize(runpy.run_path(released / "make.py")["objective"], 16)

    assert study.trials[:14] == before
    assert study.best_value == pytest.approx(0.1, abs=0.05)
