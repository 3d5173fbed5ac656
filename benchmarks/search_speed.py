"""The speed of a whole search, and of the commands around it.

    python -m benchmarks.search_speed [--only accuracy] [--seeds 5] [--images 2000]

accuracy: CPU seconds, on one thread, to the validation accuracy that stock code (TPE,
    MedianPruner, benchmarks/stock.py) reaches in 40 trials on part of Sign MNIST's training file.
    Both sides train on the same images for the same epochs, each in a fresh process.
workers: the whole command with two workers on two cores, against one worker on one.
commands: --help, and predict.

The last two are wall-clock times, and need a quiet machine.
"""

import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import numpy as np
import optuna
import typer
from optuna.trial import FrozenTrial, TrialState

from optuna_swarm import EarlyStopping
from optuna_swarm.data import Images, read
from optuna_swarm.nets import SignCNN, tune_process
from optuna_swarm.search import Options, Recipe, search

from .rows import markdown, real_data, remembered
from .stock import stock_fit

type Curve = list[tuple[float, float]]  # (CPU seconds so far, accuracy) after each trial
EPOCHS = 4
RECIPE = Recipe(SignCNN, sampler="pso")  # the paper's four parameters, which the stock code has too
# Nets of nearly one cost, so that both sides of the workers row do equal work.
ALIKE = ["n_layers=3:3", "filters=57:64", "kernel_size=5:5", "batch_size=48:80"]


def training_images() -> Images:
    return read(real_data("sign_mnist/sign_mnist_train.csv.gz")).train


def timer(curve: Curve) -> Callable[[optuna.Study, FrozenTrial], None]:
    start = time.process_time()

    def note(study: optuna.Study, trial: FrozenTrial) -> None:
        complete = trial.state == TrialState.COMPLETE
        curve.append((time.process_time() - start, trial.user_attrs["accuracy"] if complete else 0))

    return note


def stock_search(seed: int, images: int, trials: int) -> Curve:
    options = Options(RECIPE, training_images(), seed=seed)
    note = timer(curve := [])
    data = RECIPE.protocol.read(options, RECIPE.style)
    [(train, validation)] = RECIPE.protocol.validation(data, images, seed, options).fixed

    def objective(trial: optuna.Trial) -> float:
        net = SignCNN.from_trial(trial, train)
        accuracy = stock_fit(net, train, validation, epochs=EPOCHS, trial=trial, seed=seed)
        trial.set_user_attr("accuracy", round(accuracy, 6))
        return accuracy

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.MedianPruner()
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.optimize(objective, trials, callbacks=[note])
    return curve


def our_search(seed: int, images: int, trials: int, target: float) -> Curve:
    tune_process(1)
    data, curve = training_images(), []
    budget = {"trials": trials, "epochs": EPOCHS, "trial_images": images, "final": False}
    with tempfile.TemporaryDirectory() as out:
        callbacks = [timer(curve), EarlyStopping(target=target)]
        search(RECIPE, data, seed=seed, out=out, callbacks=callbacks, progress=False, **budget)
    return curve


def in_fresh_process(function: Callable[..., Curve], *arguments: Any) -> Curve:
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds_to(target: float, curve: Curve) -> float:
    return next((seconds for seconds, accuracy in curve if accuracy >= target), math.inf)


def race(seed: int, images: int, trials: int, out: Path) -> dict[str, Any]:
    name = f"{images}-{trials}-seed{seed}.json"
    theirs = partial(in_fresh_process, stock_search, seed, images, trials)
    stock = remembered(out / f"stock-{name}", theirs)
    target = max(accuracy for _, accuracy in stock) - 1e-5
    mine = partial(in_fresh_process, our_search, seed, images, 5 * trials, target)
    ours = remembered(out / f"ours-{name}", mine)
    reached = seconds_to(target, ours)
    return {
        "Seed": seed,
        "Accuracy": f"{target:.1%}",
        "Stock: all trials (s)": round(stock[-1][0]),
        "Stock: first there (s)": round(seconds_to(target, stock)),
        "Ours (s)": round(reached, 1),
        "Our trials": len(ours),
        "Against all trials": round(stock[-1][0] / reached, 1),
        "Against first there": round(seconds_to(target, stock) / reached, 1),
    }


def accuracy_table(seeds: int, images: int, trials: int, out: Path) -> list[dict[str, Any]]:
    rows = [race(seed, images, trials, out) for seed in range(seeds)]
    medians = {key: median(row[key] for row in rows) for key in rows[0] if "Against" in key}
    return [*rows, {"Seed": "Median"} | medians]


def command_seconds(*words: object, cores: int = 2) -> float:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "optuna_swarm", *map(str, words)],
        env=os.environ | {"OMP_NUM_THREADS": str(cores)},
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def search_seconds(out: Path, *words: object, cores: int = 2) -> float:
    data = real_data("sign_mnist/sign_mnist_train.csv.gz")
    ranges = [f"--range={text}" for text in ALIKE]
    return command_seconds("search", "sign-cnn", data, *ranges, "--out", out, *words, cores=cores)


def workers_table(images: int, trials: int) -> list[dict[str, Any]]:
    budget = ["--trials", trials, "--trial-images", images, "--pruner=none", "--no-final"]
    with tempfile.TemporaryDirectory() as folder:
        one, two = (
            search_seconds(Path(folder, str(count)), *budget, "--workers", count, cores=count)
            for count in (1, 2)
        )
    return [{"One worker (s)": round(one), "Two (s)": round(two), "Ratio": f"{one / two:.2f}"}]


def commands_table(repeats: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        out, pixels = Path(folder, "run"), training_images().pixels
        search_seconds(out, "--trials=1", "--trial-images=100", "--final-epochs=1")
        commands: dict[str, list[object]] = {"--help": ["--help"]}
        for count in (1, 10_000):
            np.savez(file := Path(folder, f"{count}.npz"), images=pixels[:count])
            commands[f"predict on {count:,}"] = ["predict", out, file]
        times = {
            k: median(command_seconds(*v) for _ in range(repeats)) for k, v in commands.items()
        }
    return [{"Command": name, "Seconds": f"{seconds:.2f}"} for name, seconds in times.items()]


def main(
    only: Annotated[list[str] | None, typer.Option(help="accuracy, workers, commands")] = None,
    seeds: Annotated[int, typer.Option(help="Also the repeats of each command.")] = 5,
    images: Annotated[int, typer.Option(help="Training images of a trial.")] = 2000,
    trials: int = 40,
    out: Path = Path("runs/search_speed"),
) -> None:
    workers = partial(workers_table, images, trials)
    tables = {
        "accuracy": lambda: accuracy_table(seeds, images, trials, out),
        "workers": lambda: remembered(out / f"workers-{images}-{trials}.json", workers),
        "commands": lambda: remembered(out / "commands.json", partial(commands_table, seeds)),
    }
    for name in only or tables:
        print(markdown(tables[name]()), end="\n\n")


if __name__ == "__main__":
    typer.run(main)
