"""Measure calibration and the correction for rare classes: python -m benchmarks.confidence.

Each net is its class's first trial, or a random one for the modular net, with no search.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import numpy as np
import optuna
from sklearn.metrics import roc_auc_score

from optuna_swarm.data import Images, ImageStyle, Preprocessing, read, split
from optuna_swarm.nets import (
    Calibration,
    Classifier,
    ModularNet,
    SignCNN,
    fit,
    predict,
    tune_process,
)

from .rows import markdown, real_data, remembered

STYLES = {"orl_faces": ImageStyle(56, colour=False), "sign_language_digits": ImageStyle(32)}
OTHER_KINDS = ("orl_faces", "sign_language_digits", "cmaterdb_bangla_numerals")


@cache
def other_kinds(own: str, preprocessing: Preprocessing) -> dict[str, np.ndarray]:
    """Return up to 200 images of each other set, and blank ones, prepared as a model would."""
    sets = {name: read(real_data(name), preprocessing).train for name in OTHER_KINDS if name != own}
    pixels = {name: images.pixels[:: len(images) // 200] for name, images in sets.items()}
    blank = np.full((16, 8, 8, 1), np.arange(0, 256, 17).reshape(-1, 1, 1, 1), np.uint8)
    return pixels | {"blank": preprocessing.apply(blank.repeat(3, axis=3))}


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected calibration error, over ten bins of confidence."""
    confidence = probabilities.max(1)
    excess = confidence - (probabilities.argmax(1) == labels)
    return float(np.abs(np.bincount((confidence * 9.999).astype(int), excess)).sum() / len(labels))


def judge(net: Classifier, calibration: Calibration | None, test: Images, others: dict) -> dict:
    """Return what a user of ``net`` would see on test images, and on ``others`` by kind."""
    probabilities = predict(net, test.pixels, calibration=calibration)
    own = probabilities.max(1)
    unfamiliar = {k: predict(net, x, calibration=calibration).max(1) for k, x in others.items()}
    strangers = unfamiliar.pop("strangers", None)
    row = {
        "Accuracy": np.mean(probabilities.argmax(1) == test.labels),
        "Calibration error": calibration_error(probabilities, test.labels),
        "Other kinds": max(map(np.median, unfamiliar.values())),
    }
    if strangers is not None:
        known = [True] * len(own) + [False] * len(strangers)
        row["AUROC, strangers"] = roc_auc_score(known, [*own, *strangers])
    if calibration:
        row["Test images accepted"] = np.mean(own >= calibration.threshold)
        if strangers is not None:
            row["Strangers accepted"] = np.mean(strangers >= calibration.threshold)
    return {name: float(value) for name, value in row.items()}


def confidence(name: str, seed: int) -> dict[str, dict]:
    """Train on one set. Of the 40 persons of ORL, ten are kept out as strangers."""
    data = read(real_data(name), STYLES[name])
    images, others = data.train, dict(other_kinds(name, data.preprocessing))
    if name == "orl_faces":
        person = np.random.default_rng(seed).permutation(40)[images.labels]
        others["strangers"] = images.pixels[person >= 30]
        images = Images.from_arrays(images.pixels[person < 30], person[person < 30])
    rest, test = split(images, 0.2, seed=seed)
    train, validation = split(rest, 0.2, seed=seed)
    if name == "orl_faces":
        trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()
        net, epochs = ModularNet.from_trial(trial, train), 50
    else:
        net, epochs = first_cnn(train), 8
    fit(net, train, epochs=epochs, seed=seed)
    calibration = Calibration.fit(net, train, validation)
    if name == "orl_faces":  # cheap enough to train again, on the validation images too
        fit(net, rest, epochs=epochs, seed=seed)
        calibration = calibration.moved_to(net, rest)
    return {
        "raw": judge(net, None, test, others),
        "calibrated": judge(net, calibration, test, others),
    }


def rare_classes(seed: int) -> dict[str, dict]:
    """Train on 80 photographs of each hand digit, but only 6 of the first three."""
    name = "sign_language_digits"
    rest, test = split(read(real_data(name), STYLES[name]).train, 0.4, seed=seed)
    members = (np.flatnonzero(rest.labels == label) for label in range(10))
    train = rest.take(np.concatenate([x[: 6 if i < 3 else 80] for i, x in enumerate(members)]))
    net, rows = first_cnn(train), {}
    for case, balanced in {"uncorrected": False, "default": True}.items():
        net.config = replace(net.config, balanced=balanced)
        fit(net, train, epochs=15, seed=seed)
        right = predict(net, test.pixels).argmax(1) == test.labels
        rows[case] = {"Accuracy": right.mean(), "Rare recall": right[test.labels < 3].mean()}
    return rows


def first_cnn(train: Images) -> SignCNN:
    return SignCNN.from_trial(optuna.trial.FixedTrial(SignCNN.FIRST_TRIAL), train)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/confidence"))
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    tune_process(threads=1)
    measures = {name: partial(confidence, name) for name in STYLES} | {"rare": rare_classes}
    for name, measure in measures.items():
        runs = [
            remembered(options.out / f"{name}-{seed}.json", partial(measure, seed))
            for seed in range(options.seeds)
        ]
        rows = [
            {name: case} | {k: f"{fmean(run[case][k] for run in runs):.3f}" for k in columns}
            for case, columns in runs[0].items()
        ]
        print(markdown(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
