"""The three papers' searches as published, flaws included.

    python -m benchmarks.papers [--only sign] [--scale 0.5]

--scale shortens each search to that share of its generations (of its time, for QPSO-CNN).
NSGA-II on the conditional space stands in for the modular paper's hierarchical GA.
--rehearse leaves the official test images out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import torch
import typer

from optuna_swarm.nets import tune_process

from .heldout import timed_search, with_interval
from .rows import markdown, remembered

Rows = Iterator[dict[str, Any]]

SIGN = {"sign-cnn": ("PSO-CNN-I", "99.53%"), "sign-cnn-layerwise": ("PSO-CNN-II", "99.48%")}
MODULAR = {  # the published mean by sampler and cap on the training share
    "gwo": {0.5: "98.50%", 0.8: "100%"},
    "firefly": {0.5: "98.30%", 0.8: "100%"},
    "tpe": {},
    "nsga2": {},
}
QPSO_MINUTES = 45
# The particles, and generations, that fit those minutes on two cores. The paper has 30.
QPSO_SIDES = {"devanagari": 30, "bangla": 20}


@dataclass(frozen=True)
class Bench:
    scale: float
    sign_images: int | None
    runs: int
    workers: int
    rehearse: bool
    out: Path

    def search(self, label: str, recipe: str, data: str, **options: Any) -> dict[str, Any]:
        folder = self.out / f"{'rehearsal-' * self.rehearse}{label}-x{self.scale:g}"
        options |= {"protocol": "paper", "workers": self.workers, "out": folder}
        measure = partial(timed_search, recipe, data, self.rehearse, **options)
        return remembered(folder / "row.json", measure)

    def generations(self, published: int) -> int:
        return max(1, round(published * self.scale))

    def sign(self) -> Rows:
        for recipe, (title, published) in SIGN.items():
            budget = {"trials": 10 * self.generations(10), "trial_images": self.sign_images}
            result = self.search(f"{recipe}-{self.sign_images}", recipe, "sign_mnist", **budget)
            yield {"Search": title, "Published mean": published} | _single(result)

    def indic(self) -> Rows:
        for script, full_side in QPSO_SIDES.items():
            side = max(3, round(full_side * math.sqrt(self.scale)))
            budget = {"population_size": side, "trials": side**2}
            data, timeout = f"cmaterdb_{script}_numerals", 60 * QPSO_MINUTES * self.scale
            result = self.search(script, "indic-cnn", data, timeout=timeout, **budget)
            yield {"Search": f"QPSO-CNN, {script.title()}, {side} x {side}"} | _single(result)

    def modular(self) -> Rows:
        for cap in (0.5, 0.8):
            for sampler, published in MODULAR.items():
                results = [self._modular_run(sampler, cap, seed) for seed in range(self.runs)]
                title = f"{sampler}, at most {cap * 10:g} training images"
                yield {"Search": title, "Published mean": published.get(cap, "")} | _runs(results)

    def _modular_run(self, sampler: str, cap: float, seed: int) -> dict[str, Any]:
        options = {
            "sampler": sampler,
            "seed": seed,
            "trials": 10 * self.generations(30),
            "ranges": {"training_share": (0.2, cap)},
            "folds": 5 if sampler == "gwo" else None,
        }
        return self.search(f"{sampler}-{cap}-seed{seed}", "modular", "orl_faces", **options)


def _single(result: dict[str, Any]) -> dict[str, Any]:
    baseline = result["baseline"]
    return {
        "Best fitness": f"{result['validation_accuracy']:.2%}",
        "Test (95% interval)": with_interval(result["test_accuracy"], result["test_images"]),
        "Nearest neighbour": with_interval(baseline["accuracy"], baseline["images"]),
        "Trials": result["trials"],
        "Final epochs": f"{result['final_epochs']}{', hurried' * result['hurried']}",
        "Minutes": f"{result['seconds'] / 60:.1f}",
    }


def _runs(results: list[dict[str, Any]]) -> dict[str, Any]:
    def mean(key: str) -> float:
        return fmean(result[key] for result in results)

    scores = [result["validation_accuracy"] for result in results]
    row = {
        "Owner only: best / mean / worst": " / ".join(
            f"{of(scores):.2%}" for of in (max, fmean, min)
        ),
        "All modules (95% interval)": with_interval(
            mean("test_accuracy"), int(mean("test_images"))
        ),
        "Nearest neighbour": f"{fmean(r['baseline']['accuracy'] for r in results):.2%}",
        "Runs": len(results),
        "Trials a run": round(mean("trials")),
        "Minutes a run": f"{mean('seconds') / 60:.1f}",
    }
    if "cross_validation" in results[0]:
        row["5-fold: owner only / all modules"] = " / ".join(
            f"{fmean(fmean(r['cross_validation'][kind]) for r in results):.2%}"
            for kind in ("owner_only_accuracy", "accuracy")
        )
    return row


def main(
    only: Annotated[list[str] | None, typer.Option(help="sign, modular, indic")] = None,
    scale: float = 1.0,
    sign_images: Annotated[int | None, typer.Option(help="Most images a sign trial uses.")] = None,
    runs: Annotated[int, typer.Option(help="Of each modular search.")] = 5,
    workers: int = 2,
    rehearse: bool = False,
    out: Path = Path("runs/papers"),
) -> None:
    tune_process(torch.get_num_threads())
    bench = Bench(scale, sign_images, runs, workers, rehearse, out)
    tables = {"sign": bench.sign, "modular": bench.modular, "indic": bench.indic}
    print("\n\n".join(markdown(list(tables[name]())) for name in only or tables))


if __name__ == "__main__":
    typer.run(main)
