"""Workers on a Dask cluster: one long task on each, however they come and go."""

import contextlib
import hashlib
import socket
import threading
import time
from typing import Any

import distributed
import optuna

from .job import Job, Watcher
from .storage import lost_connection, open_storage
from .urls import is_sqlite, without_password
from .worker import POLL_INTERVAL, run_worker


class _JobPlugin(distributed.WorkerPlugin):
    """Brings the job, with any data that its objective holds, to each worker once."""

    def __init__(self, job: Job) -> None:
        self.job, self.origin = job, socket.gethostname()
        # Named after the study, so a resumed job replaces what a killed one left behind.
        study = f"{without_password(job.storage)} {job.study_name}"
        self.name = f"optuna-swarm-{hashlib.sha256(study.encode()).hexdigest()[:16]}"

    def setup(self, worker: distributed.Worker) -> None:
        self.stop = threading.Event()

    def teardown(self, worker: distributed.Worker) -> None:
        self.stop.set()

    def transition(self, key: Any, start: str, finish: str, **details: Any) -> None:
        # Dask cannot stop a running task; it only marks it when the client has gone.
        if finish == "cancelled" and str(key).startswith(self.name):
            self.stop.set()


def run_on_dask(job: Job, address: str, watch: Watcher | None = None) -> None:
    """Run the job on every worker of the scheduler at `address`, until it is done."""
    plugin = _JobPlugin(job)
    with (
        distributed.Client(address, set_as_default=False) as client,
        open_storage(job.storage, job.heartbeat_interval) as storage,
    ):
        study = optuna.load_study(study_name=job.study_name, storage=storage)
        client.register_plugin(plugin)
        tasks: dict[str, distributed.Future] = {}
        try:
            while _keep_workers_busy(client, plugin.name, tasks):
                if not tasks and time.time() > job.deadline([]):
                    break
                _show(study, watch)
                time.sleep(POLL_INTERVAL)
            _show(study, watch)
        finally:
            with contextlib.suppress(OSError):  # the scheduler may be what failed
                client.unregister_worker_plugin(plugin.name)


def _keep_workers_busy(
    client: distributed.Client, name: str, tasks: dict[str, distributed.Future]
) -> bool:
    """Give newcomers a task, and forget leavers. False once a worker finds the job done."""
    present = client.nthreads()
    for worker in tasks.keys() - present.keys():
        tasks.pop(worker).cancel()
    for worker in present.keys() - tasks.keys():
        key = f"{name}-{time.time_ns()}"
        tasks[worker] = client.submit(_work, name, present[worker], key=key, workers=[worker])
    return not any(task.done() and task.result() for task in tasks.values())


def _show(study: optuna.Study, watch: Watcher | None) -> None:
    try:
        if watch:
            watch(study.get_trials(deepcopy=False))
    except optuna.exceptions.StorageInternalError as error:
        if not lost_connection(error):
            raise


def _work(name: str, threads: int) -> bool:
    """Work on this Dask worker. False if it had to leave before the job was done."""
    plugins = distributed.get_worker().plugins
    while name not in plugins:  # a newcomer may get its task first
        time.sleep(POLL_INTERVAL)
    plugin: Any = plugins[name]
    job = plugin.job
    if is_sqlite(job.storage) and socket.gethostname() != plugin.origin:
        raise ValueError(
            f"The Dask worker on {socket.gethostname()} cannot share a SQLite file with "
            f"{plugin.origin}. Use a storage such as postgresql://user@host/database."
        )
    if job.initializer:
        job.initializer(threads)
    run_worker(job, stop=plugin.stop)
    return not plugin.stop.is_set()
