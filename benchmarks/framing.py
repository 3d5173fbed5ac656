"""Accuracy on test images that were lit, framed or mirrored unlike the training images.

    python -m benchmarks.framing [SET ...]    # needs OPTUNA_SWARM_SHARED

Each recipe's first net is trained twice on the same images: with the remedy, and without it.
Finished searches and scores are kept in runs/framing, so delete that folder to measure again.
"""

import argparse
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from optuna_swarm.data import read, split
from optuna_swarm.data.formats import open_source
from optuna_swarm.search import RECIPES, load, search

from .rows import markdown, real_data, remembered

RUNS = Path("runs/framing")

type Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def on_paper(image, rng):
    """Turn white on black into a dark pen on off-white paper."""
    return 235 - image * (205 / 255)


def shadow(image, rng, hard=False):
    """Darken one side by 30%, gradually or along an edge, in a random direction."""
    down, across = np.indices(image.shape[:2]) / np.reshape(image.shape[:2], (2, 1, 1)) - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    ramp = down * np.sin(angle) + across * np.cos(angle)
    shade = ramp > rng.uniform(-0.2, 0.2) if hard else (ramp - ramp.min()) / np.ptp(ramp)
    return image * (1 - 0.3 * shade[..., None])


def margin(image, rng, share, centred=True, mode="constant", tone=235):
    """Add ``share`` of the height and of the width on each side, or as much split at random."""
    total = np.rint(2 * share * np.array(image.shape[:2])).astype(int)
    before = total // 2 if centred else rng.integers(total + 1)
    fill = {"constant_values": tone} if mode == "constant" else {}
    return np.pad(image, [*zip(before, total - before, strict=True), (0, 0)], mode, **fill)


def photographed(image, rng):
    """Add sensor noise and JPEG compression."""
    noisy = (image[..., 0] + rng.normal(0, 3, image.shape[:2])).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(file := io.BytesIO(), "JPEG", quality=80)
    return np.asarray(Image.open(file))[..., None]


def mirrored(image, rng):
    return image[:, ::-1]


@dataclass(frozen=True)
class Case:
    recipe: str
    final_epochs: int
    remedy: str  # "crop" or "mirror"
    changes: dict[str, list[Change]]


wide, off_centre = partial(margin, share=0.5), partial(margin, share=0.5, centred=False)
hard_shadow, quarter = partial(shadow, hard=True), partial(margin, share=0.25)
CASES = {
    "banglalekha_subset": Case(
        "indic-cnn",
        8,
        "crop",
        {
            "clean": [],
            "30% shadow, soft": [on_paper, shadow],
            "30% shadow, hard": [on_paper, hard_shadow],
            "50% margin": [on_paper, wide],
            "off-centre": [on_paper, off_centre],
            "off-centre, hard shadow, noise, JPEG": [
                on_paper,
                off_centre,
                hard_shadow,
                photographed,
            ],
        },
    ),
    "orl_faces": Case(
        "modular",
        100,
        "crop",
        {
            "clean": [],
            "25% margin, white": [quarter],
            "25% margin, dark": [partial(quarter, tone=40)],
            "25% margin, edge repeated": [partial(quarter, mode="edge")],
            "25% margin, noise, JPEG": [partial(quarter, tone=128, centred=False), photographed],
            "25% margin, cluttered": [partial(quarter, mode="wrap")],
        },
    ),
    "sign_language_digits": Case("sign-cnn", 15, "mirror", {"clean": [], "other hand": [mirrored]}),
}


def measure(name: str, remedied: bool, out: Path) -> dict[str, float]:
    case, source = CASES[name], real_data(name)
    style, options = RECIPES[case.recipe].style, {"mirror": remedied and case.remedy == "mirror"}
    # Both runs hold out the same images, which neither remedy helped to choose.
    plain = read(source, replace(style, crop=False))
    held = np.isin(plain.train.names, split(plain.train, 0.2)[1].names)
    data = read(source, style) if remedied and case.remedy == "crop" else plain
    data = replace(data, train=data.train.take(~held), test=data.train.take(held))
    search(
        case.recipe, data, out=out, trials=1, epochs=1, final_epochs=case.final_epochs, **options
    )

    model, (part,) = load(out), open_source(source)
    originals = [part.raw[at] for at in np.flatnonzero(held)]
    scores = {}
    for title, changes in case.changes.items():
        images, rng = originals, np.random.default_rng(0)
        for change in changes:
            images = [np.rint(change(image, rng)).astype(np.uint8) for image in images]
        answers = [prediction.label for prediction in model.predict(images)]
        scores[title] = float(np.mean(part.labels[held] == answers))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    rows = []
    for name in parser.parse_args().sets or CASES:
        scores = {}
        for column, remedied in (("Without", False), ("With", True)):
            out = RUNS / f"{name}-{column.lower()}"
            scores[column] = remembered(
                out.with_suffix(".json"), partial(measure, name, remedied, out)
            )
        for title in CASES[name].changes:
            row = {"Set": name, "Recipe": CASES[name].recipe, "Test images": title}
            rows.append(row | {column: f"{its[title]:.1%}" for column, its in scores.items()})
    print(markdown(rows))


if __name__ == "__main__":
    main()
