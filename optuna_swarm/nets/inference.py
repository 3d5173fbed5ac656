"""Run a trained `Classifier`, here or as an ONNX graph."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from lightning.pytorch import LightningModule
from numpy.typing import NDArray
from torch import Tensor

from .base import Classifier
from .calibration import Calibration
from .datamodule import scoring_batches
from .hardware import placed


class _Predictor(LightningModule):
    """Pixels in, probabilities out. Only Lightning's ``to`` keeps the net's ``device`` true."""

    def __init__(self, net: Classifier, calibration: Calibration | None) -> None:
        super().__init__()
        self.net, self.calibration = net, calibration

    def forward(self, pixels: Tensor) -> Tensor:
        if self.calibration is None:
            return self.net.predict_step(pixels)
        logits, features = self.net.logits_and_features(pixels.to(self.net.dtype))
        return self.calibration(logits.float(), features.float())


@torch.no_grad()
def predict(
    net: Classifier,
    pixels: NDArray[np.uint8],
    device: str = "auto",
    calibration: Calibration | None = None,
) -> NDArray[np.float32]:
    """Return the (N, classes) probabilities of (N, H, W, C) pixels, in full precision.

    With a ``calibration``, those of an unfamiliar image sum to less than 1.
    """
    with placed(_Predictor(net, calibration).eval(), device) as predictor:
        batches = scoring_batches(pixels, net.device)
        return torch.cat([predictor(batch).cpu() for batch in batches]).numpy()


def export_onnx(
    net: Classifier,
    shape: Sequence[int],
    calibration: Calibration | None = None,
    metadata: Mapping[str, str] | None = None,
) -> bytes:
    """Return `predict` as an ONNX model, for images of (H, W, C) ``shape``.

    It takes "pixels", float32 (N, H, W, C) from 0 to 255, and gives "probabilities".
    """
    import onnxscript  # noqa: F401  # so that a missing extra is named, not buried by the exporter

    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Predictor(net, calibration).eval(),
            (torch.zeros(2, *shape),),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "batch"},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    if graph.inputs[0].shape is None or graph.inputs[0].shape.is_static():
        raise ValueError(
            "PyTorch exported this net for batches of two images only. "
            "Keep len(pixels) out of the net's forward."
        )
    for node in graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(metadata or {})
    return program.model_proto.SerializeToString()
