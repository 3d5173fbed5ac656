"""Check that the fast path costs neither accuracy nor memory: python -m benchmarks.cnn_checks."""

import resource
import statistics

from optuna_swarm.data import digits, split
from optuna_swarm.nets import SignCNN, fit, tune_process
from optuna_swarm.nets.layers import Layer

from .cnn_speed import data, random_trials
from .stock import stock_fit


def compare_accuracy(seeds: int = 5) -> None:
    """Train one net both ways. Its second convolution takes the Fourier form."""
    train, validation = split(digits(), 0.5)
    hidden = [Layer("conv", 16, 7), Layer("max"), Layer("conv", 32, 7), Layer("max")]
    print("\n| Protocol | Stock | `fit` |\n|---|---|---|")
    for protocol in ("heldout", "paper"):
        net = SignCNN.for_images(hidden, train, batch_size=32, protocol=protocol)
        stock = [stock_fit(net, train, validation, epochs=2, seed=s) for s in range(seeds)]
        tuned = [fit(net, train, validation, epochs=2, seed=s).accuracy for s in range(seeds)]
        cells = (f"{statistics.mean(x):.2%} ± {statistics.stdev(x):.2%}" for x in (stock, tuned))
        print(f"| {protocol} | {' | '.join(cells)} |", flush=True)


def watch_memory(trials: int = 200) -> None:
    """Give each of many random nets a step or so and a validation, in one process."""
    print("| Trials | Peak resident MB |\n|---|---|")
    train, validation = data(28, 64)
    for number, trial in zip(range(1, trials + 1), random_trials(), strict=False):
        fit(SignCNN.from_trial(trial, train), train, validation, epochs=1)
        if number % 50 == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print(f"| {number} | {peak} |", flush=True)


if __name__ == "__main__":
    tune_process(1)
    watch_memory()
    compare_accuracy()
