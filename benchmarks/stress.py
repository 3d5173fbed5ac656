"""Many workers with one seed share a study, while they are killed and the server crashes.

    python -m benchmarks.stress

At each tenth of the search a quarter of the workers get SIGKILL and are replaced. Halfway,
PostgreSQL crashes and recovers. At eight tenths every worker is killed, and the search resumes.
"""

import contextlib
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import optuna
import typer
from optuna.trial import FrozenTrial, TrialState

from optuna_swarm import PSOSampler
from optuna_swarm.workers import Job, has_outcome, open_storage, parse_url
from optuna_swarm.workers.processes import worker_processes

from .postgres import Postgres
from .rows import markdown, remembered


def objective(trial: optuna.Trial) -> float:
    """A bowl on a grid, where two workers can choose the very same point."""
    return sum((trial.suggest_int(f"x{i}", 0, 99) - 17 * i) ** 2 for i in range(1, 6))


def receipts_in(ledger: Path) -> Callable[[optuna.Study, FrozenTrial], None]:
    """A callback that notes, outside the database, each result that a worker saw stored."""

    def note(study: optuna.Study, trial: FrozenTrial) -> None:
        if trial.state == TrialState.COMPLETE:
            with ledger.open("a") as file:
                file.write(json.dumps([trial.number, trial.value]) + "\n")

    return note


def run_with_faults(job: Job, workers: int, ledger: Path, restart: Callable[[], None]) -> int:
    """Run the job to its end through every mishap, and return the number of kills."""
    choose, kills = random.Random(0), 0
    with contextlib.ExitStack() as stack:
        alive = list(stack.enter_context(worker_processes(job, workers)))
        for tenth in range(1, 10):
            while len(ledger.read_text().splitlines()) < job.n_trials * tenth / 10:
                if all(process.poll() is not None for process in alive):
                    raise RuntimeError("Every worker left before the search was done.")
                time.sleep(0.1)
            victims = choose.sample(alive, workers if tenth == 8 else max(1, workers // 4))
            for victim in victims:
                victim.kill()
                alive.remove(victim)
            kills += len(victims)
            if tenth == 5:
                restart()
            alive += stack.enter_context(worker_processes(job, len(victims)))
        if any(process.wait() for process in alive):
            raise RuntimeError("A worker that was not killed ended in an error.")
    return kills


def stress(
    storage: str, trials: int, workers: int, restart: Callable[[], None]
) -> dict[str, object]:
    url, started = parse_url(storage), time.time()
    with open_storage(url) as database, tempfile.NamedTemporaryFile() as file:
        ledger = Path(file.name)
        study = optuna.create_study(storage=database)
        job = Job(
            storage=url,
            study_name=study.study_name,
            objective=objective,
            n_trials=trials,
            sampler=PSOSampler(seed=0),
            callbacks=[receipts_in(ledger)],
        )
        kills = run_with_faults(job, workers, ledger, restart)
        receipts = [json.loads(line) for line in ledger.read_text().splitlines()]
        stored = study.get_trials(deepcopy=False)
    points = [tuple(sorted(t.params.items())) for t in stored if has_outcome(t)]
    retries = Counter(
        t.system_attrs["failed_trial"] for t in stored if "failed_trial" in t.system_attrs
    )
    return {
        "Finished": len(points),
        "Kills": kills,
        "Retried": len(retries),
        "Retried twice": sum(count > 1 for count in retries.values()),
        "Lost": sum(stored[number].value != value for number, value in receipts),
        "Left running": sum(t.state == TrialState.RUNNING for t in stored),
        "Repeats": f"{1 - len(set(points)) / len(points):.2%}",
        "Seconds": round(time.time() - started),
    }


def on_sqlite(trials: int, workers: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        return stress(f"{folder}/study.db", trials, workers, restart=lambda: None)


def on_postgresql(trials: int, workers: int) -> dict[str, object]:
    with Postgres() as server:
        return stress(server.new_database(), trials, workers, server.restart)


def main(
    trials: int = 1000,
    workers: int = 8,
    out: Annotated[Path, typer.Option(help="Finished rows are kept here.")] = Path("runs/stress"),
) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rows = [
        {"Storage": name}
        | remembered(out / f"{name}-{trials}-{workers}.json", partial(run, trials, workers))
        for name, run in {"PostgreSQL": on_postgresql, "SQLite": on_sqlite}.items()
    ]
    print(markdown(rows))


if __name__ == "__main__":
    typer.run(main)
