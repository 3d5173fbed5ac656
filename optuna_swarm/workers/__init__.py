"""Run any study on several processes or a Dask cluster, and survive crashes.

Workers need no coordinator: each reads from the study what is left to do. Start at `run_job`.
"""

from .job import ERROR, Job, Watcher, has_outcome, is_out_of_memory, was_skipped
from .run import run_job
from .storage import open_storage
from .urls import connection_string, is_sqlite, parse_url, without_password

__all__ = [
    "ERROR",
    "Job",
    "Watcher",
    "connection_string",
    "has_outcome",
    "is_out_of_memory",
    "is_sqlite",
    "open_storage",
    "parse_url",
    "run_job",
    "was_skipped",
    "without_password",
]
