"""What a running search shows on standard error."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from optuna.trial import FrozenTrial
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

from ..analysis import attrs
from ..workers import ERROR, Job, Watcher, has_outcome
from .schedule import leader
from .text import printable


class Display:
    """A bar where there is a terminal, and in any case a line for each piece of news."""

    def __init__(self, visible: bool) -> None:
        self._console = Console(stderr=True, quiet=not visible, markup=False, highlight=False)

    def say(self, text: str | None) -> None:
        if text:
            self._console.print(printable(text), soft_wrap=True, emoji=False)

    @contextlib.contextmanager
    def searching(self, job: Job) -> Iterator[Watcher]:
        """Yield the watcher that moves a bar of trials, with the best so far and the time left."""
        with self._live(
            "Searching", BarColumn(), MofNCompleteColumn(), "{task.description}"
        ) as bar:
            task, told = bar.add_task("", total=job.n_trials), set[int]()
            start: list[float] = []  # the time, and the trials that earlier runs had done

            def watch(trials: Sequence[FrozenTrial]) -> None:
                done = [trial for trial in trials if has_outcome(trial)]
                start[:] = start or (time.time(), len(done))
                best = leader(done)
                for trial in done:
                    if trial.number not in told and (trial is best or ERROR in trial.user_attrs):
                        told.add(trial.number)
                        self.say(_news(trial))
                text = f"best {best.value:.2%}" if best else ""
                if len(done) > start[1]:
                    pace = (time.time() - start[0]) / (len(done) - start[1])
                    left = min(
                        pace * (job.n_trials - len(done)), job.deadline(trials) - time.time()
                    )
                    text += f", {_span(left)} left"
                bar.update(task, completed=len(done), description=text)

            yield watch

    @contextlib.contextmanager
    def waiting(self, what: str, seconds: float) -> Iterator[None]:
        self.say(f"{what}, in about {_span(seconds)}")
        with self._live(SpinnerColumn(), TimeElapsedColumn()) as bar:
            bar.add_task("")
            yield

    def _live(self, *columns: object) -> Progress:
        hidden = self._console.quiet or not (self._console.is_terminal or self._console.is_jupyter)
        return Progress(
            *columns,  # type: ignore[arg-type]
            console=self._console,
            disable=hidden,
            transient=True,
            refresh_per_second=2,
        )


def _news(trial: FrozenTrial) -> str:
    notes = trial.user_attrs
    if ERROR in notes:
        return f"Trial {trial.number} failed. {notes[ERROR]}"
    return f"Trial {trial.number} leads with {trial.value:.2%}: {notes[attrs.ARCHITECTURE]}"


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=max(0, round(seconds)))
