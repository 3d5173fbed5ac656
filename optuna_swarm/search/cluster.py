"""Workers on a Dask cluster: one long task on each, however they come and go."""

import contextlib
import hashlib
import socket
import threading
import time
from typing import Any

import distributed
import optuna

from .job import POLL, Job, Watcher, work
from .storage import is_sqlite, lost_connection, open_storage, without_password


class _Delivery(distributed.WorkerPlugin):
    """Brings the job, images included, to each present and future worker once."""

    def __init__(self, job: Job) -> None:
        self.job, self.origin = job, socket.gethostname()
        # Named after the study, so a resumed search replaces what a killed one left behind.
        study = f"{without_password(job.storage)} {job.study}"
        self.name = f"optuna-swarm-{hashlib.sha256(study.encode()).hexdigest()[:16]}"

    def setup(self, worker: distributed.Worker) -> None:
        self.leave = threading.Event()

    def teardown(self, worker: distributed.Worker) -> None:
        self.leave.set()

    def transition(self, key: Any, start: str, finish: str, **details: Any) -> None:
        # Dask cannot stop a running task; it only marks it when the client has gone.
        if finish == "cancelled" and str(key).startswith(self.name):
            self.leave.set()


def work_on_cluster(job: Job, address: str, watch: Watcher | None = None) -> None:
    """Run the job on every worker of the scheduler at `address`, until it is done."""
    delivery = _Delivery(job)
    with (
        distributed.Client(address, set_as_default=False) as client,
        open_storage(job.storage, job.heartbeat) as storage,
    ):
        study = optuna.load_study(study_name=job.study, storage=storage)
        client.register_plugin(delivery)
        tasks: dict[str, distributed.Future] = {}
        try:
            while _keep_workers_busy(client, delivery.name, tasks):
                if not tasks and time.time() > job.deadline([]):
                    break
                _show(study, watch)
                time.sleep(POLL)
            _show(study, watch)
        finally:
            with contextlib.suppress(OSError):  # the scheduler may be what failed
                client.unregister_worker_plugin(delivery.name)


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
        time.sleep(POLL)
    delivery: Any = plugins[name]
    job = delivery.job
    if is_sqlite(job.storage) and socket.gethostname() != delivery.origin:
        raise ValueError(
            f"The Dask worker on {socket.gethostname()} cannot share a SQLite file with "
            f"{delivery.origin}. Pass --storage postgresql://user@host/database."
        )
    if job.prepare:
        job.prepare(threads)
    work(job, leave=delivery.leave)
    return not delivery.leave.is_set()
