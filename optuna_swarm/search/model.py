"""A trained net with its classes and preprocessing, saved as one safetensors file."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from .. import nets
from ..analysis.files import write_whole
from ..data import ClassLevel, Preprocessing, read_test, read_unlabelled
from .builtin import RECIPES, find_recipe
from .folder import MODEL
from .recipe import Recipe
from .scores import Scores

FORMAT = 2
_CARD = "optuna_swarm"  # the key of our JSON in the file's metadata
_CALIBRATION = "optuna_swarm.calibration."  # starts the names of the tensors that are no weights
_BUILT_IN = {recipe.net.__name__: recipe.net for recipe in RECIPES.values()}


class Prediction(NamedTuple):
    image: str  # its file name or row number
    label: str | None  # None for a rejected image
    confidence: float


@dataclass(frozen=True)
class Model:
    """A search's winner. ``net`` takes images as ``preprocessing`` prepares them."""

    net: nets.Classifier
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    calibration: nets.Calibration | None = None

    @property
    def threshold(self) -> float | None:
        """The confidence below which an image is rejected; None if it was never calibrated."""
        return None if self.calibration is None else float(self.calibration.threshold)

    def predict(
        self, images: Any, device: str = "auto", *, top: int = 1, reject: bool = False
    ) -> list[Prediction]:
        """Classify raw images: a file, folder, zip, CSV, IDX or npz, arrays or Pillow images.

        Args:
            top: Give this many answers an image, the likeliest first.
            reject: Give an image whose confidence is below `threshold` one answer, with no label.
        """
        if top < 1:
            raise ValueError(f"top={top} gives no answer. Pass 1 or more.")
        if reject and self.threshold is None:
            raise ValueError(
                "This model has no threshold to reject by, as it comes from a paper protocol "
                "or an earlier release. A new search under the default protocol stores one."
            )
        names, pixels = read_unlabelled(images, self.preprocessing)
        least, answers = (reject and self.threshold) or 0, []
        for name, row in zip(names.tolist(), self.probabilities(pixels, device), strict=True):
            if row.max() < least:
                answers.append(Prediction(name, None, float(row.max())))
            else:
                ranked = np.argsort(-row, kind="stable")[:top]
                answers += [Prediction(name, self.classes[at], float(row[at])) for at in ranked]
        return answers

    def evaluate(
        self, images: Any, device: str = "auto", *, class_level: ClassLevel | None = None
    ) -> Scores:
        """Score the model on labelled images: their test part if they have one, or else all."""
        test = read_test(images, self.preprocessing, self.classes, class_level=class_level)
        return Scores.of(test, self.probabilities(test.pixels, device).argmax(axis=1))

    def probabilities(self, pixels: np.ndarray, device: str = "auto") -> np.ndarray:
        """Return (N, classes) for prepared pixels. An unfamiliar image's row sums to under 1."""
        return nets.predict(self.net, pixels, device, calibration=self.calibration)

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        calibration = self.calibration.state_dict() if self.calibration else {}
        named = self.net.state_dict() | {_CALIBRATION + k: v for k, v in calibration.items()}
        # Copies, since safetensors refuses strided tensors and those that share memory.
        tensors = {k: v.clone(memory_format=torch.contiguous_format) for k, v in named.items()}
        kind = type(self.net)
        card = self._card() | {
            "net": kind.__name__,
            "built_in": kind in _BUILT_IN.values(),
            "hparams": dict(self.net.hparams),
            "sha256": _checksum(tensors),
        }
        return safetensors.torch.save(tensors, {_CARD: json.dumps(card)})

    def export(self, path: str | Path) -> None:
        """Write ONNX: prepared "pixels", float32 (N, H, W, C) in 0-255, to "probabilities"."""
        prepared = self.preprocessing
        shape = (prepared.height, prepared.width, prepared.channels)
        metadata = {key: json.dumps(value) for key, value in self._card().items()}
        write_whole(Path(path), nets.export_onnx(self.net, shape, self.calibration, metadata))

    def _card(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "classes": self.classes,
            "preprocessing": asdict(self.preprocessing),
            "threshold": self.threshold,
        }


def load(path: str | Path, recipe: str | Recipe | None = None) -> Model:
    """Load the model in a search's folder, or a model file.

    Nothing in the file is run, imported or unpickled. For a net of your own, name its ``recipe``.
    """
    file = Path(path) / MODEL if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(
            f"There is no model at {file}. Give the folder of a finished search."
        )
    card = _read_card(file)
    kind = _net_class(file, card, recipe)
    with _as_damage(file), torch.random.fork_rng(devices=[]):
        tensors = safetensors.torch.load_file(file)
        if "sha256" in card and card["sha256"] != _checksum(tensors):
            raise ValueError("its weights have changed since it was saved")
        extra = [name for name in tensors if name.startswith(_CALIBRATION)]
        fitted = {name.removeprefix(_CALIBRATION): tensors.pop(name) for name in extra}
        preprocessing = Preprocessing(**card["preprocessing"])
        _check_shapes(kind, card, tensors)
        net = kind(**card["hparams"])
        net.load_state_dict(tensors)
        calibration = nets.Calibration(**fitted) if fitted else None
        return Model(net.eval(), tuple(card["classes"]), preprocessing, calibration)


def stored_preprocessing(file: Path) -> Preprocessing | None:
    """The preprocessing of the model in the file, if there is a sound one."""
    with contextlib.suppress(ValueError, OSError), _as_damage(file):
        return Preprocessing(**_read_card(file)["preprocessing"])
    return None


def _read_card(file: Path) -> dict[str, Any]:
    with _as_damage(file), safetensors.safe_open(file, framework="pt") as opened:
        card = json.loads((opened.metadata() or {})[_CARD])
        newer = card["format"] > FORMAT
    if newer:
        raise ValueError(f"{file} has the newer format {card['format']}. Upgrade optuna-swarm.")
    return card


def _net_class(
    file: Path, card: Mapping[str, Any], recipe: str | Recipe | None
) -> type[nets.Classifier]:
    name = str(card.get("net"))
    if recipe is None and card.get("built_in", True) and name in _BUILT_IN:
        return _BUILT_IN[name]
    if recipe is None:
        raise ValueError(
            f"{file} holds a {name}, which is not built in. Name its recipe: "
            "--recipe my_file:RECIPE, or load(path, RECIPE) in Python."
        )
    if (kind := find_recipe(recipe).net).__name__ != name:
        raise ValueError(f"{file} holds a {name}, but this recipe's net is {kind.__name__}.")
    return kind


def _check_shapes(
    kind: type[nets.Classifier], card: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> None:
    """Hold the card against the weights, before a net of the size that it claims is allocated."""
    with torch.device("meta"):
        plan = kind(**card["hparams"])
    # By count, since a library may rename a backbone's layers between versions.
    planned, found = (
        sum(t.numel() for t in part.values()) for part in (plan.state_dict(), weights)
    )
    if planned != found:
        raise ValueError(f"its weights do not fit the {kind.__name__} that it describes")
    shape = [card["preprocessing"][side] for side in ("height", "width", "channels")]
    for name, expected in {"shape": shape, "n_classes": len(card["classes"])}.items():
        if card.get("built_in", True) and card["hparams"].get(name, expected) != expected:
            raise ValueError(f"its net has {name}={card['hparams'][name]}, not {expected}")


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


@contextlib.contextmanager
def _as_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(
            f"{file} is damaged, or is no model of optuna-swarm: {error}. "
            "Running its search again restores it."
        ) from error
