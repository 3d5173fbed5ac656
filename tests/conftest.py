import os
from pathlib import Path

# Tests run two at a time, and start workers of their own: one thread each is fastest.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import optuna
import pytest
from hypothesis import settings

from benchmarks.postgres import Postgres, find_programs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
optuna.logging.set_verbosity(optuna.logging.ERROR)


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the real data sets (data/) and the papers' tables (papers/)."""
    folder = os.environ.get("OPTUNA_SWARM_SHARED")
    if not folder:
        pytest.skip("set OPTUNA_SWARM_SHARED to the folder that holds data/ and papers/")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    """A throwaway PostgreSQL server on loopback; `new_database()` gives an empty one's URL."""
    if find_programs() is None:
        pytest.skip("no PostgreSQL server is installed")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(postgres):
    """A database that tests share, so each names its own study."""
    return postgres.new_database()
