"""Models that are really trained, in milliseconds, on data that ships with two packages.

Each function suggests a model's hyperparameters, trains it on half of a data set, and returns its
loss on the other half. Seeds are fixed, so a loss is deterministic, but rugged.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import lightgbm
import numpy as np
import optuna
from mlxtend import data as mlxtend
from optuna import Trial
from scipy.special import log_softmax, softmax
from sklearn import datasets, decomposition, ensemble, linear_model, neighbors, svm, tree
from sklearn.preprocessing import scale


@dataclass(frozen=True)
class Data:
    """Standardised features and targets. ``classes`` is 0 for a regression."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    classes: int

    def loss(self, predicted: np.ndarray) -> float:
        """Return the log loss of probabilities, the error rate of labels, or the squared error."""
        if predicted.ndim == 2:
            right = predicted[np.arange(len(predicted)), self.y_test]
            return -np.log(right.clip(1e-4)).mean()
        wrong = predicted != self.y_test if self.classes else (predicted - self.y_test) ** 2
        return wrong.mean()


@cache
def load(name: str, rows: int = 700) -> Data:
    if name == "mnist":
        x, y = mlxtend.mnist_data()
        x = x.reshape(-1, 28, 28)[:, 2:-2, 2:-2].reshape(-1, 8, 3, 8, 3).mean(axis=(2, 4))
    elif name == "housing":
        x, y = mlxtend.boston_housing_data()
        x = np.delete(x, 11, axis=1)  # The column that encodes race.
    elif name == "cars":
        x, y = mlxtend.autompg_data()
        x = x[:, :-1]
    else:
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    chosen = np.random.default_rng(7).permutation(len(x))[:rows]
    x, y, half = scale(x[chosen].reshape(len(chosen), -1)), y[chosen], len(chosen) // 2
    classes = 0 if y.dtype.kind == "f" else y.max() + 1
    y = y if classes else scale(y)
    return Data(x[:half], y[:half], x[half:], y[half:], classes)


def report(trial: Trial, loss: float, step: int, steps: int) -> None:
    trial.report(loss, step)
    if step < steps - 1 and trial.should_prune():
        raise optuna.TrialPruned


def boosted_trees(trial: Trial, data: Data, most_rounds: int = 100, watch: bool = False) -> float:
    """LightGBM. With ``watch``, it reports after every round."""
    options = {
        "learning_rate": trial.suggest_float("learning_rate", 3e-3, 0.7, log=True),
        "max_depth": trial.suggest_int("max_depth", 1, 8),
        "min_child_samples": trial.suggest_int("min_child_samples", 1, 60, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.2, 1),
        "subsample": trial.suggest_float("subsample", 0.3, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 100, log=True),
        "min_split_gain": trial.suggest_float("min_split_gain", 1e-5, 5, log=True),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
        "objective": {0: "l2", 2: "binary"}.get(data.classes, "multiclass"),
        "num_class": data.classes if data.classes > 2 else 1,
    }
    fixed = {"subsample_freq": 1, "max_bin": 15, "n_jobs": 1, "force_col_wise": True, "verbose": -1}
    rounds = trial.suggest_int("rounds", 5, most_rounds, log=True)
    train, watching = lightgbm.Dataset(data.x, data.y), {}
    if watch:
        watching["valid_sets"] = [train.create_valid(data.x_test, data.y_test)]
        watching["callbacks"] = [
            lambda env: report(trial, env.evaluation_result_list[0][2], env.iteration, rounds)
        ]
    model = lightgbm.train(options | fixed, train, rounds, **watching)
    predicted = model.predict(data.x_test, num_threads=1)
    return data.loss(np.c_[1 - predicted, predicted] if data.classes == 2 else predicted)


def network(trial: Trial, data: Data, epochs: int = 6, widest: int = 64) -> float:
    """A multilayer perceptron with dropout, which reports after each epoch."""
    hidden = range(trial.suggest_int("layers", 1, 3))
    widths = [trial.suggest_int(f"units{i}", 4, widest, log=True) for i in hidden]
    rate = trial.suggest_float("learning_rate", 1e-4, 0.3, log=True)
    decay = trial.suggest_float("weight_decay", 1e-5, 1, log=True)
    momentum = trial.suggest_float("momentum", 0, 0.98)
    dropout = trial.suggest_float("dropout", 0, 0.6)
    batch = trial.suggest_int("batch_size", 24, 192, log=True)
    adaptive = trial.suggest_categorical("optimiser", ["sgd", "rmsprop"]) == "rmsprop"
    cosine = trial.suggest_categorical("schedule", ["constant", "cosine"]) == "cosine"

    rng = np.random.default_rng(0)
    shapes = pairwise([data.x.shape[1], *widths, data.classes or 1])
    weights = [rng.normal(0, (2 / a) ** 0.5, (a, b)) for a, b in shapes]
    speeds, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
    targets = np.eye(data.classes)[data.y] if data.classes else data.y[:, None]

    def forward(x: np.ndarray, dropout: float) -> list[np.ndarray]:
        layers = [x]
        for w in weights[:-1]:
            h = np.maximum(layers[-1] @ w, 0)
            layers.append(h * (rng.random(h.shape) >= dropout) / (1 - dropout) if dropout else h)
        return [*layers, layers[-1] @ weights[-1]]

    for epoch in range(epochs):
        step = rate * (1 + np.cos(np.pi * epoch / epochs)) / 2 if cosine else rate
        for rows in np.array_split(rng.permutation(len(targets)), -(-len(targets) // batch)):
            *inputs, out = forward(data.x[rows], dropout)
            delta = ((softmax(out, axis=1) if data.classes else out) - targets[rows]) / len(rows)
            for x, w, speed, square in reversed(
                [*zip(inputs, weights, speeds, squares, strict=True)]
            ):
                gradient, delta = x.T @ delta, delta @ w.T * (x > 0)
                if adaptive:
                    square += 0.1 * (gradient**2 - square)
                    gradient /= np.sqrt(square) + 1e-6
                speed[:] = momentum * speed + gradient
                w -= step * (speed + decay * w)
        out = forward(data.x_test, 0)[-1]
        loss = data.loss(np.exp(log_softmax(out, axis=1)) if data.classes else out[:, 0])
        if not np.isfinite(loss):
            return np.inf
        report(trial, loss, epoch, epochs)
    return loss


def forest(trial: Trial, data: Data) -> float:
    kind = ensemble.RandomForestClassifier if data.classes else ensemble.RandomForestRegressor
    bootstrap = trial.suggest_categorical("bootstrap", [True, False])
    model = kind(
        6,
        max_depth=trial.suggest_int("max_depth", 1, 16),
        min_samples_split=trial.suggest_int("min_samples_split", 2, 64, log=True),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 20),
        max_features=trial.suggest_float("max_features", 0.05, 1),
        bootstrap=bootstrap,
        max_samples=trial.suggest_float("max_samples", 0.2, 1) if bootstrap else None,
        random_state=0,
    ).fit(data.x, data.y)
    return data.loss((model.predict_proba if data.classes else model.predict)(data.x_test))


def decision_tree(trial: Trial, data: Data) -> float:
    model = (tree.DecisionTreeClassifier if data.classes else tree.DecisionTreeRegressor)(
        splitter=trial.suggest_categorical("splitter", ["best", "random"]),
        max_depth=trial.suggest_int("max_depth", 1, 20),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 40, log=True),
        max_features=trial.suggest_float("max_features", 0.1, 1),
        min_impurity_decrease=trial.suggest_float("min_impurity_decrease", 1e-6, 0.1, log=True),
        random_state=0,
    )
    return data.loss(model.fit(data.x, data.y).predict(data.x_test))


def support_vectors(trial: Trial, data: Data) -> float:
    kernel = trial.suggest_categorical("kernel", ["rbf", "poly", "sigmoid"])
    model = svm.SVR(
        kernel=kernel,
        C=trial.suggest_float("C", 1e-2, 1e3, log=True),
        gamma=trial.suggest_float("gamma", 1e-4, 3, log=True),
        epsilon=trial.suggest_float("epsilon", 1e-3, 1, log=True),
        degree=trial.suggest_int("degree", 2, 5) if kernel == "poly" else 3,
        coef0=0 if kernel == "rbf" else trial.suggest_float("coef0", -1, 2),
        max_iter=1500,
    )
    return data.loss(model.fit(data.x, data.y).predict(data.x_test))


def linear(trial: Trial, data: Data) -> float:
    loss = trial.suggest_categorical("loss", ["squared_error", "huber", "epsilon_insensitive"])
    model = linear_model.SGDRegressor(
        loss,
        epsilon=trial.suggest_float("epsilon", 0.01, 2, log=True) if loss != "squared_error" else 0,
        penalty=trial.suggest_categorical("penalty", ["l2", "l1"]),
        alpha=trial.suggest_float("alpha", 1e-6, 1, log=True),
        eta0=trial.suggest_float("eta0", 1e-5, 1, log=True),
        power_t=trial.suggest_float("power_t", 0.05, 0.8),
        max_iter=trial.suggest_int("epochs", 1, 20),
        tol=None,
        random_state=0,
    )
    x, x_test = (np.c_[x, x**2] for x in (data.x, data.x_test))
    return data.loss(model.fit(x, data.y).predict(x_test))


def pipeline(trial: Trial, data: Data) -> float:
    """An optional projection, and then a choice of classifier."""
    x, x_test = data.x, data.x_test
    if trial.suggest_categorical("project", [False, True]):
        count = trial.suggest_int("components", 2, x.shape[1] * 2 // 3, log=True)
        whiten = trial.suggest_categorical("whiten", [False, True])
        pca = decomposition.PCA(count, whiten=whiten, svd_solver="covariance_eigh").fit(x)
        x, x_test = pca.transform(x), pca.transform(x_test)
    if trial.suggest_categorical("classifier", ["neighbours", "svm"]) == "svm":
        gamma = trial.suggest_float("gamma", 1e-5, 1, log=True)
        model = svm.SVC(C=trial.suggest_float("C", 1e-2, 1e3, log=True), gamma=gamma)
    else:
        metric = trial.suggest_categorical("metric", ["euclidean", "manhattan", "cosine"])
        count = trial.suggest_int("neighbours", 1, 30)
        model = neighbors.KNeighborsClassifier(count, metric=metric, algorithm="brute")
    return data.loss(model.fit(x, data.y).predict(x_test))


def random_features(trial: Trial, data: Data) -> float:
    """Ridge regression on a random hidden layer."""
    count = trial.suggest_int("features", 8, 160, log=True)
    gain = trial.suggest_float("gain", 0.01, 10, log=True) / data.x.shape[1] ** 0.5
    activation = {"cos": np.cos, "tanh": np.tanh, "abs": np.abs}
    activate = activation[trial.suggest_categorical("activation", list(activation))]
    w, kept = np.random.default_rng(0).normal(size=(2, count, data.x.shape[1] + 1))
    w[:, 1:] *= gain * (np.abs(kept[:, 1:]) > trial.suggest_float("sparsity", 0, 2))
    w[:, 0] *= trial.suggest_float("bias", 0.05, 3, log=True)
    h, h_test = (activate(x @ w[:, 1:].T + w[:, 0]) for x in (data.x, data.x_test))
    penalty = trial.suggest_float("alpha", 1e-6, 100, log=True) * np.eye(count)
    return data.loss(h_test @ np.linalg.solve(h.T @ h + penalty, h.T @ data.y))


DEVELOPMENT = [
    (boosted_trees, "housing"),
    (boosted_trees, "breast_cancer"),
    (network, "digits"),
    (network, "housing"),
    (forest, "diabetes"),
    (decision_tree, "digits"),
    (support_vectors, "housing"),
    (linear, "cars"),
    (random_features, "housing"),
]
#: These play no part in choosing the samplers' design or constants.
HELD_OUT = [
    (boosted_trees, "wine"),
    (boosted_trees, "cars"),
    (boosted_trees, "diabetes"),
    (network, "mnist"),
    (network, "breast_cancer"),
    (network, "diabetes"),
    (forest, "housing"),
    (forest, "digits"),
    (support_vectors, "cars"),
    (linear, "housing"),
    (pipeline, "mnist"),
    (random_features, "cars"),
]
