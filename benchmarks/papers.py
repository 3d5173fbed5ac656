"""The three papers' searches as published, flaws included.

    python -m benchmarks.papers [--only sign] [--scale 0.5]

--scale shortens each search to that share of its generations (of its time, for QPSO-CNN).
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

type Rows = Iterator[dict[str, Any]]

SIGN = {"sign-cnn": ("PSO-CNN-I", "99.53%"), "sign-cnn-layerwise": ("PSO-CNN-II", "99.48%")}
MODULAR = {  # the published mean by sampler and training share
    "gwo": {0.5: "98.50%", 0.8: "100%"},
    "firefly": {0.5: "98.30%", 0.8: "100%"},
    "tpe": {},
    "nsga2": {},
}
TITLES = {"nsga2": "NSGA-II, standing in for the paper's hierarchical GA"}
QPSO_MINUTES = 45
# The particles, and generations, that fit those minutes on two cores. The paper has 30.
QPSO_SIDES = {"devanagari": 30, "bangla": 20}


@dataclass(frozen=True)
class Bench:
    scale: float
    sign_images: int | None
    runs: int
    samplers: list[str]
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
        for share in (0.5, 0.8):
            for sampler in self.samplers:
                published = MODULAR[sampler]
                results = [self._modular_run(sampler, share, seed) for seed in range(self.runs)]
                title = f"{TITLES.get(sampler, sampler)}, {share * 10:g} training images"
                yield {"Search": title, "Published mean": published.get(share, "")} | _runs(results)

    def _modular_run(self, sampler: str, share: float, seed: int) -> dict[str, Any]:
        options = {
            "sampler": sampler,
            "seed": seed,
            "trials": 10 * self.generations(30),
            "ranges": {"training_share": (share, share)},
            # The paper's folds divide a person's five training images, and so train on four.
            "folds": 5 if (sampler, share) == ("gwo", 0.5) else None,
        }
        return self.search(f"{sampler}-{share}-seed{seed}", "modular", "orl_faces", **options)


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
    sampler: Annotated[list[str] | None, typer.Option(help=", ".join(MODULAR))] = None,
    workers: int = 2,
    rehearse: bool = False,
    out: Path = Path("runs/papers"),
) -> None:
    tune_process(torch.get_num_threads())
    bench = Bench(scale, sign_images, runs, sampler or [*MODULAR], workers, rehearse, out)
    tables = {"sign": bench.sign, "modular": bench.modular, "indic": bench.indic}
    print("\n\n".join(markdown(list(tables[name]())) for name in only or tables))


if __name__ == "__main__":
    typer.run(main)
