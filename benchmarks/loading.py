"""Time and memory of reading each format, at two sizes a factor of ten apart.

    python -m benchmarks.loading [--images 2000]
    python -m benchmarks.loading --leakage    # needs OPTUNA_SWARM_SHARED

The images are the sample digits, shifted so that no two are equal. Time is the best of three
runs in CPU seconds; memory is the peak that tracemalloc sees in a fourth. Finished rows are kept
in runs/loading.json, so delete that file to measure again.
"""

import argparse
import gzip
import json
import os
import shutil
import struct
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from optuna_swarm.data import Images, ImageStyle, digits, random_split, read, split

RESULTS = Path("runs/loading.json")


def sample(count: int) -> Images:
    """Return ``count`` digits; each further pass over the 5,000 shifts them by another pixel."""
    base = digits()
    base = base.take(np.random.default_rng(0).permutation(len(base)))
    passes = range(-(-count // len(base)))
    pixels = np.concatenate([np.roll(base.pixels, divmod(at, 4), (1, 2)) for at in passes])
    return Images.from_arrays(pixels[:count], np.resize(base.labels, count))


def write_files(images: Images, folder: Path, suffix: str = "png") -> None:
    for name in images.classes:
        (folder / name).mkdir()
    for at, (pixels, label) in enumerate(zip(images.pixels, images.labels, strict=True)):
        Image.fromarray(pixels[..., 0]).save(folder / images.classes[label] / f"{at}.{suffix}")


def write_zip(images: Images, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as loose:
        write_files(images, Path(loose))
        shutil.make_archive(str(folder / "images"), "zip", loose)


def write_csv(images: Images, folder: Path, opener: Callable = open, name: str = "a.csv") -> None:
    table = np.column_stack([images.labels, images.pixels.reshape(len(images), -1)])
    header = ",".join(["label", *(f"pixel{at}" for at in range(1, table.shape[1]))])
    with opener(folder / name, "wt") as file:
        np.savetxt(file, table, "%d", ",", header=header, comments="")


def write_idx(images: Images, folder: Path) -> None:
    for name, array in ("images-idx3", images.pixels[..., 0]), ("labels-idx1", images.labels):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        content = gzip.compress(header + array.astype(np.uint8).tobytes(), 6)
        (folder / f"{name}-ubyte.gz").write_bytes(content)


def write_npz(images: Images, folder: Path) -> None:
    np.savez_compressed(folder / "a.npz", images=images.pixels, labels=images.labels)


WRITERS: dict[str, Callable[[Images, Path], None]] = {
    "PNG folders": write_files,
    "JPEG folders": partial(write_files, suffix="jpg"),
    "Zip of PNGs": write_zip,
    "CSV": write_csv,
    "CSV, gzipped": partial(write_csv, opener=partial(gzip.open, compresslevel=1), name="a.csv.gz"),
    "IDX, gzipped": write_idx,
    "npz": write_npz,
}


def cost(job: Callable[[], object]) -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes of a job."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak / 1e6


def measure(work: str, images: Images) -> tuple[float, float]:
    if work not in WRITERS:
        return cost(lambda: split(images, 0.15))
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[work](images, Path(folder))
        return cost(lambda: read(folder))


def nearest_neighbour(known: Images, asked: Images) -> float:
    """Return the accuracy of one nearest neighbour on at most 1,000 of the asked images."""
    asked = asked.take(np.random.default_rng(0).permutation(len(asked))[:1000])
    a, b = (part.pixels.reshape(len(part), -1).astype(np.float32) for part in (known, asked))
    return float(np.mean(known.labels[((a * a).sum(1) - 2 * b @ a.T).argmin(1)] == asked.labels))


def print_leakage(folder: Path) -> None:
    print("| Set | `random_split` | `split` |\n|---|---|---|")
    for title, name in ("Sign MNIST", "sign_mnist"), ("MNIST", "mnist"), ("ORL", "orl_faces"):
        train = read(folder / name, ImageStyle(max_side=112)).train
        scores = (
            np.mean([nearest_neighbour(*divide(train, 0.15, seed=seed)) for seed in range(3)])
            for divide in (random_split, split)
        )
        print(f"| {title} | " + " | ".join(f"{score:.1%}" for score in scores) + " |")
    print_siblings(read(folder / "asl_letters").train)


def print_siblings(train: Images) -> None:
    """Print how many held-out images of a Roboflow export have a sibling left in training."""
    originals = np.array([name.partition(".rf.")[0] for name in train.names])
    unnamed = Images.from_arrays(train.pixels, train.labels)
    print("\n| Split | Held-out images with a sibling in training |\n|---|---|")
    for title, images, divide in (
        ("`random_split`", train, random_split),
        ("`split`, with the file names hidden", unnamed, split),
        ("`split`", train, split),
    ):
        held = [np.isin(images.names, divide(images, 0.15, seed=s)[1].names) for s in range(3)]
        share = np.mean([np.isin(originals[mask], originals[~mask]).mean() for mask in held])
        print(f"| {title} | {share:.1%} |")


def print_costs(count: int) -> None:
    sets = sample(count), sample(10 * count)
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.parent.mkdir(exist_ok=True)
    print(f"| Work | {count:,} images | {10 * count:,} images | Time ratio | Memory ratio |")
    print("|---|---|---|---|---|")
    for work in [*WRITERS, "`split`"]:
        if (key := f"{work} {count}") not in results:
            results[key] = [measure(work, images) for images in sets]
            RESULTS.write_text(json.dumps(results, indent=1))
        few, many = results[key]
        costs = " | ".join(f"{seconds:.3f} s, {peak:.0f} MB" for seconds, peak in (few, many))
        print(f"| {work} | {costs} | {many[0] / few[0]:.1f} | {many[1] / few[1]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=2000, help="the smaller of the two sizes")
    parser.add_argument("--leakage", action="store_true", help="score the splits instead")
    arguments = parser.parse_args()
    if arguments.leakage:
        print_leakage(Path(os.environ["OPTUNA_SWARM_SHARED"]) / "data")
    else:
        print_costs(arguments.images)


if __name__ == "__main__":
    main()
