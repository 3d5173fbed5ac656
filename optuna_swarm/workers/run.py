"""The entry point, which chooses where a job's workers run."""

from .job import Job, Watcher
from .processes import worker_processes
from .worker import run_worker


def run_job(
    job: Job,
    *,
    workers: int = 1,
    threads: int = 1,
    dask: str | None = None,
    watch: Watcher | None = None,
) -> None:
    """Run trials until the job is done. The same call resumes an interrupted job.

    Args:
        job: What to run. Its study must exist.
        workers: The number of local processes, this one included.
        threads: The threads of each process that this call starts.
        dask: The address of a Dask scheduler, whose workers then replace the local ones.
        watch: Called in this process with the study's trials, as they change.
    """
    if dask:
        from .cluster import run_on_dask  # needs the dask extra

        run_on_dask(job, dask, watch)
        return
    with worker_processes(job, workers - 1, threads):
        run_worker(job, watch)
