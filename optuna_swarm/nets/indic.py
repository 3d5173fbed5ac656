"""The handwritten-script CNN of Sharma et al. (2022), QPSO-CNN."""

from collections.abc import Sequence
from typing import ClassVar, Self

from optuna.trial import BaseTrial

from ..data import Images
from .convnet import ConvNet
from .layers import Layer, LayerStyle, Shape
from .ranges import Range, Ranges, numbered

SLOTS = 19
SLOT_TYPES = ("conv", "pool", "dense", "disabled")  # in the order of their two bits
PAYLOAD_RANGES = ("maps", "kernel", "units")


class IndicCNN(ConvNet):
    """A chain of 3 to 20 convolution, pooling and dense layers, the output included.

    By default the parameters are ``n_stages`` and, for stage N, ``convolutions_N``, ``maps_N``,
    ``kernel_N`` and ``pooling_N``; then ``n_dense`` and ``units_N``. Under the paper protocol
    they are ``type_01`` to ``type_19`` and the 12-bit ``payload_01`` to ``payload_19``.

    Some nets of either space are huge: look at `plan` before you build one.
    """

    PAPER_STYLE = LayerStyle(batch_norm=True, dropout=0.5)
    FIRST_TRIAL: ClassVar = (
        ConvNet.FIRST_TRIAL
        | {"n_stages": 3, "n_dense": 0}
        | numbered(convolutions=[1, 2, 2], maps=[32, 64, 128], kernel=[3] * 3, pooling=["max"] * 3)
    )
    SECOND_TRIAL: ClassVar = {
        "n_stages": 4,
        "convolutions_4": 1,
        "maps_4": 192,
        "kernel_4": 3,
        "pooling_4": "average",
        "head": "average",
        "augmentation": 1.5,
    }
    RANGES: ClassVar = {
        "n_stages": Range(1, 4, most=4),
        "convolutions": Range(1, 4, most=4),
        "maps": Range(32, 256, most=1024),
        "kernel": Range(3, 5, most=8),
        "n_dense": Range(0, 2, least=0, most=2),
        "units": Range(64, 2048, most=8192),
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
        max_dense: int = SLOTS,
    ) -> Self:
        """Build the net that ``trial`` suggests.

        With ``tuned``, the default protocol also searches the training and the image size.
        In the paper's encoding, only the last ``max_dense`` slots may hold dense layers.
        """
        options = cls.suggest_training(trial, images, protocol, ranges, tuned)
        shape = Shape(*images.shape).shrunk_to(options.get("image_size"))
        if protocol != "paper":
            bounds = cls.check_ranges(ranges)
            hidden = _suggest_stages(trial, shape, bounds)
            hidden += cls.suggest_head(trial) if tuned else []
            hidden += _suggest_dense(trial, bounds)
            return cls.for_images(hidden, images, batch_size=64, **options)
        if unused := sorted(set(ranges or ()) - set(PAYLOAD_RANGES)):
            raise ValueError(
                f"The paper's encoding has no range named {unused[0]!r}. "
                f"Choose from {', '.join(PAYLOAD_RANGES)}."
            )
        bounds = cls.check_ranges({"units": (1, 2048), **(ranges or {})})
        hidden = decode(_suggest_slots(trial), shape, bounds, max_dense)
        return cls.for_images(hidden, images, batch_size=50, **options)


def _suggest_stages(trial: BaseTrial, shape: Shape, bounds: Ranges) -> list[Layer]:
    def suggest(name: str, number: int, ceiling: float = float("inf"), log: bool = False) -> int:
        low, high = bounds[name]
        high = max(low, int(min(high, ceiling)))
        return trial.suggest_int(f"{name}_{number}", low, high, log=log)

    hidden = []
    for stage in range(1, trial.suggest_int("n_stages", *bounds["n_stages"]) + 1):
        # The first two stages work on the largest maps, so they are kept shallower and narrower.
        depth = suggest("convolutions", stage, stage + 1)
        maps = suggest("maps", stage, bounds["maps"][1] * 2**stage / 8, log=True)
        hidden += [Layer("conv", maps, suggest("kernel", stage))] * depth
        if shape.can_pool:
            pooling = trial.suggest_categorical(f"pooling_{stage}", ("max", "average"))
            hidden.append(Layer("max" if pooling == "max" else "average"))
            shape = shape.after(hidden[-1])
    return hidden


def _suggest_dense(trial: BaseTrial, bounds: Ranges) -> list[Layer]:
    return [
        Layer("dense", trial.suggest_int(f"units_{number}", *bounds["units"], log=True))
        for number in range(1, trial.suggest_int("n_dense", *bounds["n_dense"]) + 1)
    ]


def _suggest_slots(trial: BaseTrial) -> list[tuple[str, int]]:
    return [
        (
            trial.suggest_categorical(f"type_{slot:02}", SLOT_TYPES),
            trial.suggest_int(f"payload_{slot:02}", 0, 2**12 - 1),
        )
        for slot in range(1, SLOTS + 1)
    ]


def decode(
    slots: Sequence[tuple[str, int]], shape: Shape, bounds: Ranges, max_dense: int
) -> list[Layer]:
    """Turn any (type, payload) slots into valid hidden layers, by skipping the illegal ones."""
    hidden: list[Layer] = []
    for index, (kind, payload) in enumerate(slots):
        kind = "conv" if index == 0 else kind
        flat = bool(hidden) and hidden[-1].kind == "dense"
        legal = {
            "conv": not flat,
            "pool": shape.can_pool,
            "dense": index >= len(slots) - max_dense,
            "disabled": False,
        }
        if legal[kind]:
            hidden.append(_read_payload(kind, payload, bounds))
            shape = shape.after(hidden[-1])
    if len(hidden) < 2:
        hidden.append(_read_payload("dense", slots[-1][1], bounds))
    return hidden


def _read_payload(kind: str, payload: int, bounds: Ranges) -> Layer:
    def field(name: str, shift: int, bits: int) -> int:
        low, high = bounds[name]
        return min(max((payload >> shift) % 2**bits + 1, low), high)  # stored less one

    if kind == "conv":  # the last bit is the stride, whose only allowed value is 1
        return Layer("conv", field("maps", 1, 8), field("kernel", 9, 3))
    if kind == "pool":
        return Layer("average" if payload % 2 else "max")
    return Layer("dense", field("units", 0, 11))
