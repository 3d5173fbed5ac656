import threading
import time
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.trial import TrialState

from optuna_swarm.search.storage import open_storage, parse_url, without_password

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


def test_a_closed_study_is_one_file_whatever_its_path(tmp_path):
    folder = tmp_path / "50% {of} অ?"
    folder.mkdir()
    url = parse_url(folder / "study.db")
    with open_storage(url) as storage:
        optuna.create_study(storage=storage, study_name="s").optimize(lambda trial: 1.0, 2)

    assert [file.name for file in folder.iterdir()] == ["study.db"]
    assert len(optuna.load_study(study_name="s", storage=without_password(url)).trials) == 2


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


def test_an_orphan_is_retried_once_even_if_it_never_sent_a_heartbeat(tmp_path):
    with open_storage(parse_url(tmp_path / "study.db")) as storage:
        storage.grace_period = 0.1
        study = optuna.create_study(storage=storage)
        for _ in range(2):
            x = study.ask().suggest_float("x", 0, 1)
            while study.get_trials(states=[TrialState.RUNNING]):
                storage.retry_orphans(study)
                time.sleep(0.1)

        assert [(t.state, t.params) for t in study.trials] == [(TrialState.FAIL, {"x": x})] * 2
