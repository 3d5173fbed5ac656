"""A search's folder. It belongs to one study, and its results are replaced whole or not at all."""

import contextlib
import itertools
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import filelock
import optuna
from sqlalchemy import URL

from ..analysis import attrs
from ..analysis.files import write_whole
from ..workers import connection_string, is_sqlite, open_storage, parse_url, without_password
from .options import StorageOptions
from .shell import shell_command
from .text import printable

CLAIM, LOCK, DATABASE, ARTIFACTS = "run.json", ".lock", "study.db", "artifacts"
MODEL, RESULT, REPORT, TESTED = "model.safetensors", "result.json", "report.html", "test.csv"
_OUTPUTS = (MODEL, RESULT, REPORT, TESTED)


@dataclass(frozen=True)
class Folder:
    """Where a search's results go, and the study that they come from."""

    path: Path
    storage: URL
    study: str

    @classmethod
    def find(cls, options: StorageOptions, title: str) -> Self:
        """Return the folder, unless it holds something else's results. Nothing is written."""
        path = Path(options.out or Path("runs", title))
        if path.is_file():
            raise ValueError(f"{path} is a file. Give a folder as out.")
        name = options.study or (_read_claim(path) or {}).get("study", title)
        folder = cls(path, parse_url(options.storage or path / DATABASE), printable(name))
        folder._check_claim()
        return folder

    def claim(self) -> None:
        self._check_claim()
        if read_json(self.path / CLAIM) != self._claim():
            write_whole(self.path / CLAIM, json_bytes(self._claim()))
        (self.path / ARTIFACTS).mkdir(exist_ok=True)

    @contextlib.contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        """Keep other commands out. The system lifts the lock of one that is killed."""
        lock = filelock.FileLock(self.path / LOCK)
        try:
            lock.acquire(timeout=5)
        except filelock.Timeout:
            say(f"Waiting for another command that is writing to {self.path}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def existing_study(self) -> Iterator[optuna.Study | None]:
        """Open the study if there is one, creating nothing."""
        if _is_missing(self.storage):
            yield None
            return
        with open_storage(self.storage) as storage:
            found = self.study in optuna.get_all_study_names(storage)
            yield optuna.load_study(study_name=self.study, storage=storage) if found else None

    @contextlib.contextmanager
    def open_study(self) -> Iterator[optuna.Study]:
        self.path.mkdir(parents=True, exist_ok=True)
        with open_storage(self.storage) as storage:
            yield optuna.create_study(
                study_name=self.study, storage=storage, direction="maximize", load_if_exists=True
            )

    def replace_results(self, files: Mapping[str, bytes], say: Callable[[str], None]) -> None:
        """Write the new files, keep the old ones in earlier/N, and only then swap them."""
        with TemporaryDirectory(dir=self.path, prefix=".draft-") as scratch:
            draft = Path(scratch)
            for name, content in files.items():
                write_whole(draft / name, content)
            if old := [self.path / name for name in _OUTPUTS if (self.path / name).is_file()]:
                (draft / "earlier").mkdir()
                for file in old:
                    shutil.copy2(file, draft / "earlier")
                (self.path / "earlier").mkdir(exist_ok=True)
                (draft / "earlier").rename(_first_free(self.path / "earlier", "{}"))
            for name in files:
                self._swap_in(draft / name, say)

    @property
    def dashboard(self) -> str:
        """The command that shows the study. It lacks the database's password, if there is one."""
        artifacts = str((self.path / ARTIFACTS).resolve())
        storage = without_password(self.storage)
        return shell_command("optuna-dashboard", storage, "--artifact-dir", artifacts)

    def _swap_in(self, draft: Path, say: Callable[[str], None]) -> None:
        try:
            draft.replace(self.path / draft.name)
        except PermissionError:
            if draft.name != TESTED:  # which Excel locks for as long as it shows it
                raise
            place = draft.replace(_first_free(self.path, "test-{}.csv"))
            say(f"{TESTED} is open in another program, so the new answers are in {place}.")

    def _claim(self) -> dict[str, str]:
        own = self.storage == parse_url(self.path / DATABASE)  # unnamed, so the folder can move
        storage = DATABASE if own else printable(without_password(self.storage))
        return {"study": self.study, "storage": storage}

    def _check_claim(self) -> None:
        held = _read_claim(self.path)
        if held and held != self._claim():
            raise ValueError(
                f"{self.path} holds the results of the study {held['study']!r} in "
                f"{held['storage']}. Name that study and storage to resume it, or another out."
            )
        if not held and (found := [name for name in _OUTPUTS if (self.path / name).exists()]):
            raise ValueError(
                f"{self.path} already holds a {found[0]}. Choose another folder as out."
            )


def find_database(storage: str) -> str:
    """Return the URL of an existing database, given that, a SQLite file or a search's folder."""
    url = parse_url(Path(storage, DATABASE) if Path(storage).is_dir() else storage)
    if _is_missing(url):
        raise FileNotFoundError(f"There is no database at {url.database}.")
    return connection_string(url)


def read_json(path: Path) -> dict[str, Any]:
    """Return the file's JSON object, or an empty one if it is missing or holds none."""
    with contextlib.suppress(FileNotFoundError, IsADirectoryError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def json_bytes(content: Mapping[str, Any]) -> bytes:
    """One key a line, so that large values do not bury the others."""
    lines = (f"  {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in content.items())
    return printable("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _read_claim(path: Path) -> dict[str, str] | None:
    """Return whose folder this is. If run.json is lost, the folder's own database may tell."""
    held = read_json(path / CLAIM)
    if held.keys() == {"study", "storage"} and isinstance(held["study"], str):
        return held
    if not held and (path / MODEL).exists() and (path / DATABASE).is_file():
        with open_storage(parse_url(path / DATABASE)) as storage:
            names = [
                s.study_name for s in storage.get_all_studies() if attrs.RESULT in s.user_attrs
            ]
        if len(names) == 1:
            return {"study": names[0], "storage": DATABASE}
    if (path / CLAIM).exists():
        raise ValueError(
            f"{path / CLAIM} is damaged, or is another program's. Choose another folder as out."
        )
    return None


def _is_missing(url: URL) -> bool:
    return is_sqlite(url) and not Path(str(url.database)).is_file()


def _first_free(folder: Path, pattern: str) -> Path:
    places = (folder / pattern.format(number) for number in itertools.count(1))
    return next(place for place in places if not place.exists())
