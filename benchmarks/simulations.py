"""Small simulations of 2 to 40 floats, on which no design was tuned. All are minimised.

Losses keep six digits, so that two runs which find one optimum tie.
"""

from collections.abc import Callable

import numpy as np
from optuna import Trial
from scipy.spatial.distance import pdist

from .tasks import Task, floats

SOLVED = 1e-8  # BBOB's final target: any closer counts the same.
TIMES = np.linspace(0, 10, 60)


def ringing(x: np.ndarray) -> float:
    """Fit the frequency and damping of a noisy oscillation."""

    def wave(frequency: float, damping: float) -> np.ndarray:
        return np.exp(-damping * TIMES) * np.sin(frequency * TIMES)

    seen = wave(7.3, 0.21) + np.random.default_rng(0).normal(0, 0.05, len(TIMES))
    return np.mean((wave(18 * x[0], 2 * x[1]) - seen) ** 2)


def controller(x: np.ndarray) -> float:
    """Tune a PID controller for a slow plant, with a delay and a valve that saturates."""
    kp, ki, kd = (10 ** (4 * x - 3)).tolist()
    level = flow = integral = cost = 0.0
    last, valve = 1.0, [0.0] * 4
    for step in range(150):
        error = 1 - level
        integral += 0.2 * error
        valve.append(max(-3, min(3, kp * error + ki * integral + kd * (error - last) / 0.2)))
        flow += 0.2 * (valve[step] - flow)
        level += 0.2 * (flow - level) / 3
        cost, last = cost + step * abs(error), error
    return cost


def _populations(rates: list[float]) -> np.ndarray:
    birth, hunting, death, feeding, prey, hunters = rates
    counts = []
    for _ in range(80):
        prey = min(prey * 2 ** (0.2 * (birth - hunting * hunters)), 50)
        hunters = min(hunters * 2 ** (0.2 * (feeding * prey - death)), 50)
        counts.append((prey, hunters))
    return np.array(counts)


_COUNTED = _populations([1.1, 0.4, 0.7, 0.25, 1.6, 0.9])


def predators(x: np.ndarray) -> float:
    """Recover the rates and starting counts of a Lotka-Volterra model."""
    return np.abs(_populations((0.05 + 2 * x).tolist()) - _COUNTED).mean()


def sound(x: np.ndarray) -> float:
    """Match a tone from three nested frequency modulators."""

    def tone(a: np.ndarray) -> np.ndarray:
        t = np.linspace(0, 2 * np.pi, 101)
        return a[0] * np.sin(a[1] * t + a[2] * np.sin(a[3] * t + a[4] * np.sin(a[5] * t)))

    return ((tone(12.75 * x - 6.4) - tone(np.array([1, 5, -1.5, 4.8, 2, 4.9]))) ** 2).sum()


def coating(x: np.ndarray) -> float:
    """Choose the thicknesses of two alternating films, so that glass reflects least light."""
    admittance, wavelengths = np.full(16, 1.52 + 0j), np.linspace(400, 750, 16)
    for index, thickness in zip([2.3, 1.38] * (len(x) // 2), 200 * x, strict=True):
        turn = 1j * np.tan(2 * np.pi * index * thickness / wavelengths)
        admittance = (admittance + index * turn) / (1 + admittance * turn / index)
    return np.mean(np.abs((1 - admittance) / (1 + admittance)) ** 2)


_SIDES = np.cos(np.pi * np.outer(np.linspace(0.12, 1, 200), np.arange(16) + 0.5))


def antenna(x: np.ndarray) -> float:
    """Weight a symmetric array's elements, so that its highest side lobe is lowest."""
    return np.abs(_SIDES @ x).max() / (x.sum() + 1e-9)


def atoms(x: np.ndarray) -> float:
    """Place seven Lennard-Jones atoms."""
    nearness = (pdist(3 * x.reshape(-1, 3)) + 1e-3) ** -6
    return 4 * (nearness**2 - nearness).sum()


def slide(x: np.ndarray) -> float:
    """Shape the track down which a bead slides soonest."""
    depths = np.concatenate([[0], 1.5 * x + 1e-3, [0.6]])
    speeds = np.sqrt(2 * 9.81 * depths)
    lengths = np.hypot(np.diff(depths), 2 / (len(x) + 1))
    return (2 * lengths / (speeds[1:] + speeds[:-1])).sum()


def wind_farm(x: np.ndarray) -> float:
    """Place twenty turbines, two rotors apart, so that wakes cost least power in six winds."""
    sites = 20 * (x[::2] + 1j * x[1::2])
    gaps = (sites[:, None] - sites) * np.exp(1j * np.array([0, 0.4, 0.9, 2, 3.5, 5]))[:, None, None]
    widths = 0.35 + 0.04 * np.abs(gaps.real)
    wakes = (gaps.real > 0) * 0.07 / widths**2 * np.exp(-0.5 * (gaps.imag / widths) ** 2)
    lost = 1 - np.mean((1 - np.sqrt((wakes**2).sum(axis=2)).clip(max=1)) ** 3)
    return lost + ((2 - pdist(20 * x.reshape(-1, 2))).clip(min=0) ** 2).sum()


def _task(simulate: Callable[[np.ndarray], float], count: int) -> Task:
    def objective(trial: Trial) -> float:
        loss = float(f"{simulate(floats(trial, count, 0, 1)):.6g}")
        return SOLVED if 0 <= loss < SOLVED else loss

    return Task(f"{simulate.__name__}-{count}d", objective)


SIZES = {ringing: 2, controller: 3, predators: 6, sound: 6, coating: 10, antenna: 16}
SIZES |= {atoms: 21, slide: 30, wind_farm: 40}
SIMULATIONS = [_task(simulate, count) for simulate, count in SIZES.items()]
