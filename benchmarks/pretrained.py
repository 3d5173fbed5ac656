"""Train the pretrained recipe's first trial on ASL letters: python -m benchmarks.pretrained.

It is scored on a fifth of the training photographs, kept out with their copies. With --test it
trains on all of them, and is scored on the 216 images of the set's `valid` and `test` folders.
Choose nothing by those.
"""

import argparse
import time
from pathlib import Path

from optuna.trial import FixedTrial

from optuna_swarm.data import Images, ImageStyle, read, split
from optuna_swarm.nets import Pretrained, fit, predict, tune_process

from .rows import markdown, real_data, remembered


def measure(epochs: int, *, test: bool) -> dict:
    data = read(real_data("asl_letters"), ImageStyle(max_side=224, keep_aspect=True))
    if test:
        train, scored = data.train, Images.concatenate([data.validation, data.test])
    else:
        train, scored = split(data.train, 0.2)
    net = Pretrained.from_trial(FixedTrial(Pretrained.FIRST_TRIAL), train)
    start = time.process_time()
    fit(net, train, epochs=epochs)
    seconds = time.process_time() - start
    right = predict(net, scored.pixels).argmax(axis=1) == scored.labels
    return {
        "Epochs": epochs,
        "Training images": len(train),
        "CPU seconds": round(seconds),
        "Scored images": len(scored),
        "Accuracy": f"{right.mean():.1%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("runs/pretrained"))
    options = parser.parse_args()
    tune_process(threads=1)
    file = options.out / f"{'test' if options.test else 'validation'}-{options.epochs}.json"
    print(markdown([remembered(file, lambda: measure(options.epochs, test=options.test))]))


if __name__ == "__main__":
    main()
