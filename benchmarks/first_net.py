"""Is searching worth its time? The default search against its first net, trained all that time.

    python -m benchmarks.first_net [--minutes 5] [--seeds 3] [--only devanagari]

Both sides get the same timeout, images and seed, and are tested once. The whole table takes two
hours on one core. Time is this process's CPU time, so other work on the machine takes none of it;
run it with OMP_NUM_THREADS=1.
"""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

from optuna_swarm.nets import tune_process

from .heldout import cpu_clock, timed_search
from .rows import markdown, remembered

SETS = {
    "asl": ("ASL letters", "sign-cnn", "asl_letters"),
    "banglalekha": ("BanglaLekha, 48 classes", "indic-cnn", "banglalekha_subset"),
    "devanagari": ("CMATERdb Devanagari", "indic-cnn", "cmaterdb_devanagari_numerals"),
    "dhcd": ("DHCD, 20 images a class", "indic-cnn", "dhcd/dhcd_layout_sample.zip"),
}
# A token trial, and then a schedule so long that only the timeout ends it.
FIRST_NET = {"trials": 1, "epochs": 1, "trial_images": 100, "final_epochs": 10**6}
WINNERS = {0: "first", 1: "second"}  # by their trials' numbers


def errors(results: list[dict[str, Any]]) -> float:
    return fmean((1 - result["test_accuracy"]) * result["test_images"] for result in results)


def row(name: str, minutes: float, seeds: int, out: Path) -> dict[str, Any]:
    title, recipe, data = SETS[name]
    sides: dict[str, list[dict[str, Any]]] = {"first": [], "search": []}
    for seed in range(seeds):
        for side, budget in {"first": FIRST_NET, "search": {}}.items():
            folder = out / f"{name}-{side}-{minutes:g}min-seed{seed}"
            options = budget | {"seed": seed, "timeout": 60 * minutes, "out": folder}
            measure = partial(timed_search, recipe, data, rehearse=False, **options)
            sides[side].append(remembered(folder / "row.json", measure))
    first, searched = sides.values()
    return {
        "Data": title,
        "Test images": f"{first[0]['test_images']:,}",
        "Errors: first net": round(errors(first), 1),
        "Errors: search": round(errors(searched), 1),
        "Change": errors(searched) / max(errors(first), 0.5) - 1,
        "Trials": round(fmean(result["trials"] for result in searched)),
        "Winners": ", ".join(WINNERS.get(result["trial"], "swarm's") for result in searched),
    }


def main(
    only: Annotated[list[str] | None, typer.Option(help=", ".join(SETS))] = None,
    minutes: Annotated[float, typer.Option(help="For each run.")] = 5,
    seeds: int = 3,
    out: Path = Path("runs/first_net"),
) -> None:
    tune_process(1)
    with cpu_clock():
        rows = [row(name, minutes, seeds, out) for name in only or SETS]
    rows.append({"Data": "Mean", "Change": fmean(row["Change"] for row in rows)})
    print(markdown([row | {"Change": f"{row['Change']:+.0%}"} for row in rows]))


if __name__ == "__main__":
    typer.run(main)
