"""A run's folder and study: each belongs to one search, which alone may resume it."""

import itertools
import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import optuna
from optuna.study import StudyDirection
from optuna.trial import TrialState
from sqlalchemy import URL

from ..analysis import attrs
from .job import was_skipped
from .options import Options
from .storage import is_sqlite, parse_url, without_password

FORMAT = 1
CLAIM, DATABASE, ARTIFACTS = "run.json", "study.db", "artifacts"
MODEL, RESULT, REPORT, TESTED = "model.safetensors", "result.json", "report.html", "test.csv"
_OUTPUTS = (MODEL, RESULT, REPORT, TESTED)


@dataclass(frozen=True)
class Folder:
    """Where a run's results go, and the study that they come from."""

    path: Path
    storage: URL
    study: str

    @classmethod
    def find(cls, options: Options) -> Self:
        """Return the run's folder, unless another run's results are there. Nothing is written."""
        path = Path(options.out or Path("runs", options.title))
        if path.is_file():
            raise ValueError(f"{path} is a file. Give a folder as out.")
        held = json.loads((path / CLAIM).read_bytes()) if (path / CLAIM).exists() else {}
        storage = parse_url(options.storage or path / DATABASE)
        folder = cls(path, storage, options.study or held.get("study", options.title))
        if held and held != folder._claim():
            raise ValueError(
                f"{path} holds the results of the study {held['study']!r} in "
                f"{held['storage']}. Name that study and storage to resume it, or another out."
            )
        if not held and (found := [name for name in _OUTPUTS if (path / name).exists()]):
            raise ValueError(f"{path} already holds a {found[0]}. Choose another folder as out.")
        return folder

    def claim(self) -> None:
        write_json(self.path / CLAIM, self._claim())

    def _claim(self) -> dict[str, str]:
        own = self.storage == parse_url(self.path / DATABASE)  # unnamed, so the folder can move
        return {"study": self.study, "storage": DATABASE if own else without_password(self.storage)}

    def set_results_aside(self) -> None:
        """Keep what an earlier winner of this study left, in earlier/1, earlier/2, ..."""
        places = (self.path / "earlier" / str(number) for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        for name in _OUTPUTS:
            if (self.path / name).exists():
                place.mkdir(parents=True, exist_ok=True)
                (self.path / name).rename(place / name)

    @property
    def dashboard(self) -> str:
        """The command that shows the study. It lacks the database's password, if there is one."""
        artifacts = str((self.path / ARTIFACTS).resolve())
        storage = without_password(self.storage)
        return shlex.join(["optuna-dashboard", storage, "--artifact-dir", artifacts])


def find_database(storage: str) -> str:
    """Return the URL of an existing database, given that, a SQLite file or a run's folder."""
    url = parse_url(Path(storage, DATABASE) if Path(storage).is_dir() else storage)
    if is_sqlite(url) and not Path(str(url.database)).is_file():
        raise FileNotFoundError(f"There is no database at {url.database}.")
    return url.render_as_string(hide_password=False)


def earlier_search(study: optuna.Study) -> dict[str, Any]:
    """What the study records of its search. Empty if nothing in it could clash with a new one."""
    record = study.user_attrs.get(attrs.SEARCH, {})
    if record.get("format", 0) > FORMAT:
        raise ValueError(
            f"The study {study.study_name!r} has a newer format. Upgrade optuna-swarm."
        )
    trials = study.get_trials(deepcopy=False)
    used = any(trial.state != TrialState.WAITING for trial in trials)
    if (used and not record) or study.directions != [StudyDirection.MAXIMIZE]:
        raise ValueError(f"The study {study.study_name!r} is not a search's. Name another study.")
    return {} if all(map(was_skipped, trials)) else record


def check_same_search(name: str, earlier: dict[str, Any], terms: dict[str, Any]) -> None:
    """Refuse to mix trials whose values cannot be compared."""
    for key, now in json.loads(json.dumps(terms)).items():
        if (before := earlier.get(key, now)) != now:
            change = f"{key} {before!r}, not {now!r}"
            if key == "data":
                change = "other data (its images, groups or split differ)"
            raise ValueError(
                f"The study {name!r} was run with {change}. "
                "Resume it as it was started, or give a new search another out and study."
            )


def write_json(path: Path, content: dict[str, Any]) -> None:
    entries = (
        f"  {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in content.items()
    )
    write_atomically(path, ("{\n" + ",\n".join(entries) + "\n}\n").encode())


def write_atomically(path: Path, content: bytes) -> None:
    """A kill leaves the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
