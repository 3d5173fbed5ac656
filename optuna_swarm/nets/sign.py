"""The two sign-language CNNs of Fregoso, Gonzalez and Melin (2021), PSO-CNN-I and II."""

import math
from typing import Any, ClassVar, Self

from optuna.trial import BaseTrial

from ..data import Images
from .convnet import ConvNet
from .layers import Layer, LayerStyle, Shape
from .ranges import Range, Ranges, numbered

_TUNED_RANGES = {"n_layers": (3, 5), "kernel_size": (3, 7), "batch_size": (16, 64)}


class SignCNN(ConvNet):
    """Variant I: identical blocks of convolution, ReLU and max-pooling, then a linear output.

    Parameters: ``n_layers`` 1-3, ``filters`` 32-128, ``kernel_size`` 3, 5, 7 or 9 and
    ``batch_size`` 32-256.
    """

    # ReLU and max-pooling commute, so pooling first leaves the paper's net as it is.
    PAPER_STYLE = LayerStyle(pool_first=True)
    FIRST_TRIAL: ClassVar = ConvNet.FIRST_TRIAL | {
        "convolutions": 1,
        "n_layers": 3,
        "filters": 64,
        "kernel_size": 5,
        "batch_size": 32,
    }
    SECOND_TRIAL: ClassVar = {
        "convolutions": 2,
        "n_layers": 4,
        "filters": 48,
        "kernel_size": 3,
        "image_size": 48,
        "head": "average",
    }
    RANGES: ClassVar = {
        "n_layers": Range(1, 3, most=10),
        "filters": Range(32, 128, most=1024),
        "kernel_size": Range(3, 9, most=15),
        "batch_size": Range(32, 256, least=4),
        "convolutions": Range(1, 2, most=4),
    } | ConvNet.RANGES

    @classmethod
    def from_trial(
        cls,
        trial: BaseTrial,
        images: Images,
        *,
        protocol: str = "heldout",
        ranges: Ranges | None = None,
        tuned: bool = False,
    ) -> Self:
        """Build the net that ``trial`` suggests.

        With ``tuned``, the default protocol also searches the training, the image size and the
        ``convolutions`` in a block, and looks among deeper nets with smaller batches.
        """
        options = cls.suggest_training(trial, images, protocol, ranges, tuned)
        if "tuning" in options:
            bounds = cls.check_ranges({**_TUNED_RANGES, **(ranges or {})})
            depth = trial.suggest_int("convolutions", *bounds["convolutions"])
        elif "convolutions" in (ranges or ()):
            raise ValueError("convolutions is searched only with tuned=True, under 'heldout'.")
        else:
            bounds, depth = cls.check_ranges(ranges), 1
        hidden, shape = [], Shape(*images.shape).shrunk_to(options.get("image_size"))
        for number in range(1, trial.suggest_int("n_layers", *bounds["n_layers"]) + 1):
            filters = trial.suggest_int(cls._name("filters", number), *bounds["filters"])
            kernel = trial.suggest_int(
                cls._name("kernel_size", number), *bounds["kernel_size"], step=2
            )
            # A second convolution on the whole image would cost more than all the others.
            hidden += [Layer("conv", filters, kernel)] * (depth if number > 1 else 1)
            if shape.can_pool:
                hidden.append(Layer("max"))
                shape = shape.after(hidden[-1])
        hidden += cls.suggest_head(trial) if "tuning" in options else []
        batch_size = trial.suggest_int("batch_size", *bounds["batch_size"])
        return cls.for_images(hidden, images, batch_size=batch_size, **options)

    @classmethod
    def check_ranges(cls, ranges: Ranges | None) -> dict[str, tuple[Any, Any]]:
        bounds = super().check_ranges(ranges)
        low, high = bounds["kernel_size"]
        if not low % 2 == high % 2 == 1:
            raise ValueError(f"The range kernel_size={low}:{high} has an even end. Give odd ones.")
        return bounds

    @staticmethod
    def _name(parameter: str, layer: int) -> str:
        return parameter


class LayerwiseSignCNN(SignCNN):
    """Variant II: each layer has its own ``filters_N`` and ``kernel_size_N``, from N = 1.

    The ranges ``filters`` and ``kernel_size`` apply to every layer. Have the objective return
    `objective`, which ranks by accuracy and then by `aic`.
    """

    FIRST_TRIAL: ClassVar = SignCNN.FIRST_TRIAL | numbered(filters=[64] * 3, kernel_size=[5] * 3)
    SECOND_TRIAL: ClassVar = SignCNN.SECOND_TRIAL | numbered(filters=[48] * 4, kernel_size=[3] * 4)

    @staticmethod
    def _name(parameter: str, layer: int) -> str:
        return f"{parameter}_{layer}"

    @property
    def aic(self) -> float:
        """The paper's measure of size, 2 (layers + filters) - 2 ln 100. It is not Akaike's."""
        count = sum(1 + layer.width for layer in self.architecture if layer.kind == "conv")
        return 2 * count - 2 * math.log(100)

    def trial_attrs(self) -> dict[str, Any]:
        return {"aic": self.aic}

    def objective(self, accuracy: float, n_images: int) -> float:
        """Return ``accuracy`` on ``n_images``, less a multiple of `aic` worth under one image."""
        largest_aic = 2 * self.RANGES["n_layers"].most * (1 + self.RANGES["filters"].most)
        return accuracy - self.aic / (2 * largest_aic * n_images)
