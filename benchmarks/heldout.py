"""The default protocol on held-out test images.

    python -m benchmarks.heldout [--only mnist] [--scale 0.5]

Each row is `search` with nothing but a timeout, and is tested once. ORL has no official split,
so its rows average five. --rehearse tests on a part of the training images instead.
"""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple
from unittest import mock

import torch
import typer
from optuna.trial import FrozenTrial

from optuna_swarm.data import Images, read
from optuna_swarm.nets import tune_process
from optuna_swarm.search import RECIPES, search
from optuna_swarm.search.scores import wilson

from .rows import markdown, real_data, remembered


class Task(NamedTuple):
    title: str
    recipe: str
    data: str
    target: float
    minutes: float = 30  # for all its splits
    test_share: float | None = None


TASKS = {
    "asl": Task("ASL letters, `pretrained`", "pretrained", "asl_letters", 0.94),
    "asl-cnn": Task("ASL letters, `sign-cnn`", "sign-cnn", "asl_letters", 0.94),
    "sign": Task("Sign MNIST", "sign-cnn", "sign_mnist", 0.998),
    "bangla": Task("CMATERdb Bangla", "indic-cnn", "cmaterdb_bangla_numerals", 0.995),
    "devanagari": Task("CMATERdb Devanagari", "indic-cnn", "cmaterdb_devanagari_numerals", 0.985),
    "dhcd": Task("DHCD", "indic-cnn", "dhcd", 0.994, minutes=60),
    "mnist": Task("MNIST", "indic-cnn", "mnist", 0.995),
    "orl5": Task("ORL, 5 training images", "modular", "orl_faces", 0.965, test_share=0.5),
    "orl8": Task("ORL, 8 training images", "modular", "orl_faces", 0.985, test_share=0.2),
}


def timed_search(recipe: str, name: str, rehearse: bool, **options: Any) -> dict[str, Any]:
    """Search the real set `name`, and return the result with its "seconds"."""
    data: Any = real_data(name)
    start = time.time()
    if name == "asl_letters":  # its 72 test images are too few, so its validation part joins them
        data = read(data, RECIPES[recipe].style)
        data = replace(data, test=Images.concatenate([data.validation, data.test]), validation=None)
    if "timeout" in options:
        options["timeout"] -= time.time() - start
    if rehearse:
        data = read(data, RECIPES[recipe].style).train
        options["seed"] = options.get("seed", 0) + 1000  # other splits than the published rows'
    return search(recipe, data, **options).to_json() | {"seconds": time.time() - start}


@contextlib.contextmanager
def cpu_clock() -> Iterator[None]:
    """Let time pass only while this process computes. It suits one worker with one thread."""
    offset = time.time() - time.process_time()

    def now() -> float:
        return offset + time.process_time()

    # Workers foresee a trial's length from earlier ones, which Optuna times by another clock.
    duration = property(lambda trial: timedelta(seconds=trial.user_attrs.get("seconds", 0)))
    with mock.patch("time.time", now), mock.patch.object(FrozenTrial, "duration", duration):
        yield


def with_interval(accuracy: float, images: int) -> str:
    """Wilson's interval for one split's images: further splits of one set are no new evidence."""
    low, high = wilson(round(accuracy * images), images)
    return f"{accuracy:.2%} ({low:.2%} to {high:.2%})"


def row(task: Task, results: list[dict[str, Any]]) -> dict[str, Any]:
    accuracy = fmean(result["test_accuracy"] for result in results)
    baseline = fmean(result["baseline"]["accuracy"] for result in results)
    return {
        "Data": task.title,
        "Target": f"{task.target:.1%}",
        "Test accuracy (95% interval)": with_interval(accuracy, results[0]["test_images"]),
        "Nearest neighbour": with_interval(baseline, results[0]["baseline"]["images"]),
        "Test images": f"{results[0]['test_images']:,}",
        "Splits": len(results),
        "Trials a split": round(fmean(result["trials"] for result in results)),
        "Minutes": f"{sum(result['seconds'] for result in results) / 60:.1f}",
    }


def main(
    only: Annotated[list[str] | None, typer.Option(help=", ".join(TASKS))] = None,
    scale: Annotated[float, typer.Option(help="The share of each time limit to use.")] = 1.0,
    splits: int = 5,
    workers: int = 1,
    rehearse: bool = False,
    cpu_time: Annotated[bool, typer.Option(help="One core, timed by its CPU time.")] = False,
    out: Path = Path("runs/heldout"),
) -> None:
    tune_process(1 if cpu_time else torch.get_num_threads())
    workers, clock = (1, cpu_clock) if cpu_time else (workers, contextlib.nullcontext)
    rows = []
    for name in only or TASKS:
        task, results = TASKS[name], []
        seeds = range(splits if task.test_share else 1)
        for seed in seeds:
            folder = out / f"{'rehearsal-' * rehearse}{name}-x{scale:g}-seed{seed}"
            options = {"seed": seed, "test_share": task.test_share, "workers": workers}
            options |= {"out": folder, "timeout": 60 * task.minutes * scale / len(seeds)}
            measure = partial(timed_search, task.recipe, task.data, rehearse, **options)
            with clock():
                results.append(remembered(folder / "row.json", measure))
        rows.append(row(task, results))
    print(markdown(rows))


if __name__ == "__main__":
    typer.run(main)
