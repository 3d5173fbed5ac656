"""Time modular trials on ORL against one autograd ``nn.Sequential`` a region.

Both sides train the same random architectures from the same weights, on the same split, by the
same rules and for the same epochs. They take turns on one core and are timed in CPU seconds.
"""

import argparse
import json
import os
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import optuna
import torch
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from optuna_swarm.data import ImageStyle, read
from optuna_swarm.nets import ModularNet, fit, tune_process
from optuna_swarm.nets.modular import accuracies, same_numbers_split, suggest_split
from optuna_swarm.nets.modular.descent import Descent, Inputs
from optuna_swarm.nets.modular.rules import RULES, Point

EFFORT = {"paper": (112, 1000), "heldout": (56, 20)}  # longest side, epochs
SIDES = ("stock", "tuned")


class StockDescent(Descent):
    """Follows the same rule, with every weight in the net itself and autograd's gradients."""

    def start(self, rule, goal):
        super().store()  # the fitted output layer belongs to the recipe
        self.net = nn.Sequential(
            *[part for each in self.linears for part in (each, nn.Tanh())][:-1]
        )
        self.inputs, self.targets = map(torch.from_numpy, (self.loss.inputs, self.loss.targets))
        self.w, self.error = parameters_to_vector(self.net.parameters()).numpy(force=True), 0.0
        self.points = RULES[rule](self.autograd_loss, self.w, goal)

    @torch.enable_grad()
    def autograd_loss(self, w):
        vector_to_parameters(torch.from_numpy(w), self.net.parameters())
        error = nn.functional.mse_loss(self.net(self.inputs), self.targets)
        gradient = torch.autograd.grad(error, list(self.net.parameters()))
        return Point(w, error.item(), torch.cat([part.reshape(-1) for part in gradient]).numpy())

    def store(self):
        vector_to_parameters(torch.from_numpy(self.w), self.net.parameters())


def run_trial(side, protocol, images, seed):
    """Return the CPU seconds and the protocol's score of one random trial, scoring included."""
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()
    with ExitStack() as stack:
        if side == "stock":
            stack.enter_context(patch("optuna_swarm.nets.modular.net.Descent", StockDescent))
            stack.enter_context(patch.object(Inputs, "spanning", lambda x: Inputs(x.numpy())))
        start = time.process_time()
        if protocol == "paper":
            train, rest = suggest_split(trial, images, seed=seed)
        else:
            train, rest = same_numbers_split(images, 0.5, seed=seed)
        net = ModularNet.from_trial(trial, train, protocol=protocol, seed=seed)
        fit(net, train, epochs=EFFORT[protocol][1], device="cpu", seed=seed)
        scores = accuracies(net, rest, "cpu")
        score = scores.owner_only if protocol == "paper" else scores.all_modules
        return {"seconds": time.process_time() - start, "accuracy": score}


def measure(protocol, n_trials, out):
    """Return each trial's results by side, running only those that ``out`` does not hold."""
    folder = Path(os.environ["OPTUNA_SWARM_SHARED"]) / "data" / "orl_faces"
    images = read(folder, ImageStyle(EFFORT[protocol][0], colour=False)).train
    paths = [out / f"{protocol}-{seed}.json" for seed in range(n_trials)]
    for seed, path in enumerate(paths):
        if not path.exists():
            order = SIDES[::-1] if seed % 2 else SIDES
            path.write_text(json.dumps({s: run_trial(s, protocol, images, seed) for s in order}))
    return [json.loads(path.read_text()) for path in paths]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--out", type=Path, default=Path("runs/modular_speed"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    tune_process(threads=1)
    threadpool_limits(1)
    print("| Protocol | Trials | Stock, s a trial | Tuned | Gain | Stock accuracy | Tuned |")
    print("|---|---|---|---|---|---|---|")
    for protocol in EFFORT:
        trials = measure(protocol, options.trials, options.out)
        stock, tuned = (fmean(trial[side]["seconds"] for trial in trials) for side in SIDES)
        scores = (fmean(trial[side]["accuracy"] for trial in trials) for side in SIDES)
        print(
            f"| `{protocol}` | {len(trials)} | {stock:.2f} | {tuned:.2f} | {stock / tuned:.1f}x | "
            + " | ".join(f"{score:.1%}" for score in scores)
            + " |"
        )


if __name__ == "__main__":
    main()
