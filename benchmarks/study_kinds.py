"""Tasks with several objectives, constraints, pruners and failures."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import optuna
from optuna import Study, Trial, pruners
from optuna.trial import TrialState

from optuna_swarm.space.ranking import pareto_front

from .tasks import Objective, Task, bbob, floats, luck, network, optimum, recorded, sphere


def hypervolume(points: np.ndarray, reference: np.ndarray) -> float:
    """Return the volume that ``points`` dominate, slice by slice along the last objective."""
    points = points[(points < reference).all(axis=1)]
    if points.shape[1] == 1 or not len(points):
        return reference[0] - points.min(initial=reference[0])
    points = points[pareto_front(points)]
    points = points[points[:, -1].argsort()]
    slices = enumerate(pairwise([*points[:, -1], reference[-1]]), 1)
    return sum((b - a) * hypervolume(points[:n, :-1], reference[:-1]) for n, (a, b) in slices)


def pareto(name: str, objective: Objective, reference: list[float]) -> Task:
    """Score by hypervolume, worked out after every 20 trials."""

    def curve(study: Study) -> np.ndarray:
        values = np.array([trial.values for trial in study.get_trials(deepcopy=False)])
        ends = range(0, len(values) + 1, 20)
        return np.repeat([hypervolume(values[:n], np.array(reference)) for n in ends], 20)[1:]

    return Task(name, objective, {"direction": ["minimize"] * len(reference), "curve": curve})


def trade_off(dataset: str, quality: str, cost: str) -> Task:
    """Quality against the logarithm of cost, up to the worst tenth of random networks."""

    def objective(trial: Trial) -> tuple[float, float]:
        params = network(trial, dataset)
        loss, price = (recorded(dataset, params, metric).mean() for metric in (quality, cost))
        return loss, np.log10(price)

    study = optuna.create_study(
        directions=["minimize"] * 2, sampler=optuna.samplers.RandomSampler(0)
    )
    reference = np.percentile([objective(study.ask()) for _ in range(300)], 90, axis=0)
    return pareto(f"{dataset}-{cost}", objective, list(reference))


def zdt(number: int) -> Task:
    """The front lies at an inner point of the other seven parameters, not on a bound."""

    def objective(trial: Trial) -> tuple[float, float]:
        x = floats(trial, 8, 0, 1)
        g = 1 + 9 * np.abs(x[1:] - 0.5 - optimum(7, number, 0.4)).mean()
        ratio = x[0] / g
        shape = ratio**2 if number == 2 else np.sqrt(ratio)
        return x[0], g * (1 - shape - (number == 3) * ratio * np.sin(10 * np.pi * x[0]))

    return pareto(f"zdt{number}", objective, [1.1, 4])


def dtlz2(trial: Trial) -> list[float]:
    x = floats(trial, 8, 0, 1)
    (c1, c2), (s1, s2) = np.cos(x[:2] * np.pi / 2), np.sin(x[:2] * np.pi / 2)
    radius = 1 + sphere(x[2:] - 0.5 - optimum(6, 7, 0.4))
    return [radius * c1 * c2, radius * c1 * s2, radius * s1]


def several_objectives() -> dict[str, list[Task]]:
    return {
        "Accuracy against size or time": [
            trade_off("cifar100", "val_acc", "model_size"),
            trade_off("protein_structure", "val_loss", "model_size"),
            trade_off("vehicle", "val_acc", "train_time"),
        ],
        "Shifted ZDT 1 to 3": [zdt(1), zdt(2), zdt(3)],
        "Shifted DTLZ2, 3 objectives": [pareto("dtlz2", dtlz2, [1.5] * 3)],
    }


def constrained() -> list[Task]:
    """In each, the unconstrained optimum is infeasible."""

    def planes(trial: Trial) -> float:
        z = floats(trial, 8) - optimum(8, 11, 3)
        trial.set_constraint("first", 3 - z[:4].sum())
        trial.set_constraint("second", 2 + z[3] - z[5])
        return sphere(z)

    def ball(trial: Trial) -> float:
        x = floats(trial, 6)
        trial.set_constraint("radius", sphere(x - optimum(6, 12, 3)) - 9)
        return x.sum()

    def small_net(trial: Trial) -> float:
        params = network(trial, "cifar10")
        trial.set_constraint("size", recorded("cifar10", params, "model_size").mean() - 0.3)
        return recorded("cifar10", params, "val_acc").mean()

    return [Task(objective.__name__, objective) for objective in (planes, ball, small_net)]


def pruned(label: str, pruner: pruners.BasePruner) -> list[Task]:
    """Nine reports a trial: a noisy learning curve or, for Wilcoxon, nine problem instances."""
    instances = isinstance(pruner, pruners.WilcoxonPruner)

    def task(inner: Task) -> Task:
        def objective(trial: Trial) -> float:
            final = np.log1p(inner.objective(trial))
            noise = 0.1 * luck(trial).standard_normal(9)
            steps = np.arange(9)
            slowness = 2 + 0.1 * trial.params["x0"]
            offsets = np.sin(steps) if instances else slowness * (1 / (1 + steps) - 1 / 9)
            for step, value in enumerate(final + offsets + noise - noise.mean()):
                trial.report(value, step)
                if trial.should_prune():
                    raise optuna.TrialPruned
            return final

        return Task(f"{label}-{inner.name}", objective, {"pruner": pruner})

    return [task(bbob(8, 6, 6)), task(bbob(14, 8, 6))]


def failing(name: str, fails: Callable[[Trial, np.ndarray], bool]) -> Task:
    def objective(trial: Trial) -> float:
        z = floats(trial, 6) - optimum(6, 13, 2)
        if fails(trial, z):
            raise FloatingPointError
        return sphere(z)

    return Task(name, objective, {"catch": [FloatingPointError]})


def failing_regions() -> list[Task]:
    """The optimum lies inside the first region, beside the second, and away from the third."""

    def category(trial: Trial, z: np.ndarray) -> bool:
        return trial.suggest_categorical("kind", list("abcd")) in "ab"

    return [
        failing("fails-at-optimum", lambda _, z: z[0] > -1),
        failing("fails-beside-optimum", lambda _, z: z[0] + z[1] > 0.5),
        failing("fails-by-category", category),
    ]


def late_failures(study: Study) -> np.ndarray:
    """A curve that holds the share of the second half's trials that failed."""
    failed = [trial.state == TrialState.FAIL for trial in study.get_trials(deepcopy=False)]
    return np.full(len(failed), np.mean(failed[len(failed) // 2 :]))


def one_objective() -> dict[str, list[Task]]:
    return {
        "Constraints": constrained(),
        "Median pruner": pruned("median", pruners.MedianPruner()),
        "Percentile pruner, 25": pruned("percentile", pruners.PercentilePruner(25)),
        "Successive halving": pruned("halving", pruners.SuccessiveHalvingPruner(1, 3)),
        "Hyperband": pruned("hyperband", pruners.HyperbandPruner(1, 9)),
        "Wilcoxon pruner": pruned("wilcoxon", pruners.WilcoxonPruner()),
        "Failing regions": failing_regions(),
        "30% fail at random": [failing("fails-by-luck", lambda t, _: luck(t).random() < 0.3)],
    }
