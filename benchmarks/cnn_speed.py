"""Time CNN trials against stock Lightning code: python -m benchmarks.cnn_speed [--avx2].

Each net trains for one short epoch and is validated, first in a stock process and then in a
tuned one, on one thread each. Times are CPU seconds. The architectures are seeded random draws.
"""

import argparse
import csv
import functools
import json
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
import torch

from optuna_swarm.data import Images, digits
from optuna_swarm.nets import IndicCNN, LayerwiseSignCNN, SignCNN, fit, tune_process
from optuna_swarm.nets.convnet import ConvNet

from .stock import stock_fit

RUNS = Path("runs/cnn_speed")
SHARED = "OPTUNA_SWARM_SHARED"


class Work(NamedTuple):
    net: type[ConvNet]
    protocol: str
    side: int
    images: int


WORK = {
    "Sign, default protocol": Work(SignCNN, "heldout", 28, 1024),
    "Sign, paper protocol": Work(SignCNN, "paper", 28, 1024),
    "Sign, the paper's winners": Work(LayerwiseSignCNN, "paper", 28, 1024),
    "Indic, default protocol": Work(IndicCNN, "heldout", 32, 384),
    "Indic, paper protocol": Work(IndicCNN, "paper", 32, 300),
}


@functools.cache
def data(side: int, count: int) -> tuple[Images, Images]:
    """Return ``count`` digits to train on and a fifth as many to validate."""
    images = digits().take(np.random.default_rng(0).permutation(5000))
    margin = [(side - 28) // 2] * 2
    images = replace(images, pixels=np.pad(images.pixels, [(0, 0), margin, margin, (0, 0)]))
    return images.take(slice(count)), images.take(slice(count, count + count // 5))


def random_trials() -> Iterator[optuna.Trial]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    while True:
        yield study.ask()


def winning_trials() -> Iterator[optuna.trial.FixedTrial]:
    """Yield, in random order, the nets that won the paper's 60 searches on Sign MNIST."""
    with Path(os.environ[SHARED], "papers/pso-cnn-runs.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if "mnist" in row["dataset"]]
    for index in np.random.default_rng(0).permutation(len(rows)):
        row = rows[index]
        params = {"n_layers": int(row["layers"]), "batch_size": int(row["batch"])}
        for n in range(1, params["n_layers"] + 1):
            params[f"filters_{n}"] = int(row[f"filters_{n}"])
            params[f"kernel_size_{n}"] = int(row[f"kernel_{n}"])
        yield optuna.trial.FixedTrial(params)


def seconds(train: Callable[..., Any], work: Work, hparams: dict[str, Any]) -> float:
    net, images = work.net(**hparams), data(work.side, work.images)
    start = time.process_time()
    train(net, *images, epochs=1)
    return time.process_time() - start


def start_process(*, tuned: bool) -> ProcessPoolExecutor:
    """Start a worker with one thread and no GPU, and let it finish its lazy imports."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    context = multiprocessing.get_context("spawn")
    process = ProcessPoolExecutor(1, context, tune_process if tuned else torch.set_num_threads, [1])
    work = Work(SignCNN, "paper", 28, 32)
    hparams = {"hidden": [], "shape": [28, 28, 1], "n_classes": 10, "batch_size": 32}
    process.submit(seconds, fit if tuned else stock_fit, work, hparams).result()
    return process


def summary(name: str, results: list[dict[str, Any]]) -> str:
    ratios = [result["stock"] / result["fit"] for result in results]
    stock, tuned = (sum(result[side] for result in results) for side in ("stock", "fit"))
    return (
        f"| {name} | {len(results)} | {stock:.1f} | {tuned:.1f} | {stock / tuned:.1f}x "
        f"| {statistics.median(ratios):.1f}x | {min(ratios):.1f}x |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nets", type=int, default=3, help="architectures a row")
    parser.add_argument("--avx2", action="store_true", help="deny oneDNN AVX-512 and bf16")
    options = parser.parse_args()
    if options.avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    folder = RUNS / ("avx2" if options.avx2 else "native")
    folder.mkdir(parents=True, exist_ok=True)

    print("| Nets | Count | Stock, s | `fit`, s | Gain | Median | Least |")
    print("|---" * 7 + "|")
    with start_process(tuned=False) as plain, start_process(tuned=True) as tuned:
        sides = {"stock": (plain, stock_fit), "fit": (tuned, fit)}
        for row, (name, work) in enumerate(WORK.items()):
            if "winners" in name and SHARED not in os.environ:
                continue
            trials = winning_trials() if "winners" in name else random_trials()
            files = [folder / f"{row}-{number}.json" for number in range(options.nets)]
            for file, trial in zip(files, trials, strict=False):
                net = work.net.plan(trial, data(work.side, work.images)[0], protocol=work.protocol)
                if not file.exists():
                    times = {
                        side: process.submit(seconds, train, work, dict(net.hparams)).result()
                        for side, (process, train) in sides.items()
                    }
                    file.write_text(json.dumps({"net": net.describe(), **times}))
            print(summary(name, [json.loads(file.read_text()) for file in files]), flush=True)


if __name__ == "__main__":
    main()
