"""Stand-ins for long trainings: networks that YAHPO Gym fitted to many real ones.

They are by Pfisterer, Schneider and others (arXiv:2109.03670); LCBench is by Zimmer, Lindauer and
Hutter. A stand-in is smoother than what it stands for, and so flatters a sampler with a surrogate.
"""

import json
from functools import cache
from math import exp

import numpy as np
import onnxruntime
from optuna import Trial

from .rows import real_data

EPOCHS = 52
# Held out: no constant was chosen on these OpenML tasks and data sets.
LCBENCH = "189906", "189909", "7593", "189873", "167190", "3945"
XGBOOST = "54", "46", "28", "182", "44", "3"


@cache
def _load(name: str) -> tuple[onnxruntime.InferenceSession, dict[str, dict[str, int]]]:
    folder, options = real_data(name), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    codes = json.loads((folder / "encoding.json").read_bytes())
    return onnxruntime.InferenceSession(folder / "model.onnx", options), codes


def _predict(name: str, choices: dict[str, str], rows: list[list[float]]) -> np.ndarray:
    session, codes = _load(name)
    coded = [[codes[key][choice] for key, choice in choices.items()]] * len(rows)
    return session.run(None, {"x_cat": np.int32(coded), "x_cont": np.float32(rows)})[0].astype(
        float
    )


def lcbench(trial: Trial, task: str) -> tuple[np.ndarray, float]:
    """Return a funnel-shaped network's error after each epoch, and the seconds for all of them."""
    numbers = [
        trial.suggest_int("batch_size", 16, 512, log=True),
        trial.suggest_float("learning_rate", 1e-4, 0.1, log=True),
        trial.suggest_float("momentum", 0.1, 0.99),
        trial.suggest_float("weight_decay", 1e-5, 0.1),
        trial.suggest_int("layers", 1, 5),
        trial.suggest_int("units", 64, 1024, log=True),
        trial.suggest_float("dropout", 0, 1),
    ]
    rows = [[epoch + 1, *numbers] for epoch in range(EPOCHS)]
    outputs = _predict("yahpo_lcbench", {"OpenML_task_id": task}, rows)
    return 1 - outputs[:, 1] / 100, outputs[-1, 0]


def xgboost(trial: Trial, task: str) -> tuple[np.ndarray, float]:
    """Return XGBoost's error, as a curve of one step, and its seconds."""
    booster = trial.suggest_categorical("booster", ["gblinear", "gbtree", "dart"])
    impute = trial.suggest_categorical("impute", ["mean", "median", "hist"])
    trees, drops = booster != "gblinear", booster == "dart"

    def number(name: str, low: float, high: float, used: bool = True, log: bool = False) -> float:
        suggest = trial.suggest_int if isinstance(high, int) else trial.suggest_float
        return suggest(name, low, high, log=log) if used else 0

    numbers = [
        number("rounds", 7, 2981, log=True),
        number("eta", exp(-7), 1.0, trees, log=True),
        number("gamma", exp(-10), exp(2), trees, log=True),
        *(number(name, exp(-7), exp(7), log=True) for name in ("lambda", "alpha")),
        number("subsample", 0.1, 1.0),
        number("max_depth", 1, 15, trees),
        number("min_child_weight", exp(1), exp(5), trees, log=True),
        *(number(f"colsample_by{part}", 0.01, 1.0, trees) for part in ("tree", "level")),
        *(number(name, 0, 1.0, drops) for name in ("rate_drop", "skip_drop")),
    ]
    choices = {"task_id": task, "booster": booster, "num.impute.selected.cpo": f"impute.{impute}"}
    outputs = _predict("yahpo_xgboost", choices, [[*numbers, 1, 10]])  # All rows, and all folds.
    return 1 - outputs[:, 0], outputs[0, 6]
