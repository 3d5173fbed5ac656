"""A trained net with its classes and preprocessing, saved as one safetensors file."""

import csv
import json
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import safetensors.torch
import torch

from .. import nets
from ..analysis.text import spreadsheet_text
from ..data import Preprocessing, read_unlabelled
from .folder import MODEL, write_atomically

FORMAT = 1
_CARD = "optuna_swarm"  # the key of our JSON in the file's metadata
_NETS = {
    net.__name__: net
    for net in (nets.SignCNN, nets.LayerwiseSignCNN, nets.IndicCNN, nets.ModularNet)
}


class Prediction(NamedTuple):
    image: str  # its file name or row number
    label: str
    confidence: float


@dataclass(frozen=True)
class Model:
    """A search's winner. ``net`` takes images as ``preprocessing`` prepares them."""

    net: nets.Classifier
    classes: tuple[str, ...]
    preprocessing: Preprocessing

    def predict(self, images: Any, device: str = "auto") -> list[Prediction]:
        """Classify raw images: a file, folder, zip, CSV, IDX or npz, arrays or Pillow images."""
        names, pixels = read_unlabelled(images, self.preprocessing)
        chances = nets.predict(self.net, pixels, device)
        labels = (self.classes[index] for index in chances.argmax(axis=1))
        return list(map(Prediction, names.tolist(), labels, chances.max(axis=1).tolist()))

    def save(self, path: str | Path) -> None:
        card = self._card() | {"net": type(self.net).__name__, "hparams": dict(self.net.hparams)}
        # Copies, since safetensors refuses strided tensors and those that share memory.
        weights = {
            name: tensor.clone(memory_format=torch.contiguous_format)
            for name, tensor in self.net.state_dict().items()
        }
        write_atomically(Path(path), safetensors.torch.save(weights, {_CARD: json.dumps(card)}))

    def export(self, path: str | Path) -> None:
        """Write ONNX: prepared "pixels", float32 (N, H, W, C) in 0-255, to "probabilities"."""
        if not isinstance(self.net, nets.SignCNN | nets.IndicCNN):
            raise ValueError("Only the CNN recipes export to ONNX. Use predict for a modular net.")
        import onnxscript  # noqa: F401  # so that a missing extra is named, not buried by the exporter

        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                torch.nn.Sequential(self.net, torch.nn.Softmax(dim=1)).eval(),
                (torch.zeros(2, *self.net.shape),),
                input_names=["pixels"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
        assert program is not None
        for node in program.model.graph:
            node.metadata_props.clear()  # stack traces, with this machine's paths
        program.model.metadata_props.update({k: json.dumps(v) for k, v in self._card().items()})
        write_atomically(Path(path), program.model_proto.SerializeToString())

    def _card(self) -> dict[str, Any]:
        preprocessing = asdict(self.preprocessing)
        return {"format": FORMAT, "classes": self.classes, "preprocessing": preprocessing}


def load(path: str | Path) -> Model:
    """Load the model in a search's folder, or a model file. Nothing in it is run or unpickled."""
    file = Path(path) / MODEL if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(
            f"There is no model at {file}. Give the folder of a finished search."
        )
    try:
        with safetensors.safe_open(file, framework="pt") as opened:
            card = json.loads((opened.metadata() or {})[_CARD])
        if card["format"] > FORMAT:
            raise ValueError(f"{file} has the newer format {card['format']}. Upgrade optuna-swarm.")
        with torch.random.fork_rng(devices=[]):
            net = _NETS[card["net"]](**card["hparams"])
        net.load_state_dict(safetensors.torch.load_file(file))
        return Model(net.eval(), tuple(card["classes"]), Preprocessing(**card["preprocessing"]))
    except (safetensors.SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{file} is damaged, or is no model of optuna-swarm: {error}") from error


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write rows of names and fractions. No name can turn into a spreadsheet's formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: str | float) -> str:
    if not isinstance(value, str):
        return f"{value:.4f}"
    return value if re.fullmatch(r"[-+]\d+(\.\d+)?", value) else spreadsheet_text(value)
