"""A pretrained image backbone, fine-tuned under a new linear output."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from optuna.trial import BaseTrial
from torch import Tensor, nn
from torch.nn import functional

from ..choices import check_choice
from ..data import Images
from ..signatures import signature
from . import backbones, frozen
from .base import Classifier
from .config import TrainingConfig
from .layers import Resize
from .ranges import Range, Ranges

_CONFIG = TrainingConfig(betas=(0.9, 0.99), weight_decay=0.05, label_smoothing=0.1)
_SMALLEST_SIZE = 112  # backbones learned on larger images, so smaller ones are enlarged to this
_SIZE_STEP = 28  # two of DINOv2's patches


class Pretrained(Classifier):
    """Any Hugging Face image backbone, with its lower blocks frozen.

    Args:
        architecture: The backbone's ``config.json``.
        shape: The images' (H, W, C).
        image_size: The side of the square that the backbone trains on.
        frozen_share: The share of the backbone's blocks that keep their weights.
        learning_rate, head_learning_rate: The peak rates of the other blocks, and of the output.
        image_mean, image_std: The backbone's normalisation, for pixels from 0 to 1.
        scoring_size: The side at which it answers, if not ``image_size``.
        folder: Where the pretrained weights are. It is no hyperparameter: a trained net's
            state dict is whole, and loads without it.
    """

    RANGES: ClassVar = {
        "learning_rate": Range(1e-5, 3e-4, least=1e-9, most=1),
        "head_learning_rate": Range(5e-4, 1e-2, least=1e-9, most=1),
        "frozen_share": Range(0.25, 0.75, least=0, most=1),
        "image_size": Range(_SMALLEST_SIZE, 224, least=_SIZE_STEP, most=1024),
        "augmentation": Range(1.0, 3.0, least=0, most=4),
    }
    FIRST_TRIAL: ClassVar = {
        "learning_rate": 5e-5,
        "head_learning_rate": 2e-3,
        "frozen_share": 0.5,
        "image_size": 168,
        "augmentation": 2.0,
    }
    SECOND_TRIAL: ClassVar = {"image_size": 196}
    batch_size = 16

    def __init__(
        self,
        architecture: dict[str, Any],
        shape: Sequence[int],
        n_classes: int,
        image_size: int,
        frozen_share: float,
        learning_rate: float,
        head_learning_rate: float,
        augmentation: float,
        image_mean: Sequence[float],
        image_std: Sequence[float],
        scoring_size: int | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="folder")
        self.folder, self._fitting = folder, False
        self._usual_attention: str | None = None
        self.config = replace(_CONFIG, learning_rate=learning_rate, augmentation=augmentation)
        self.resize = Resize(shape, (image_size, image_size))
        self.resize_to_score = Resize(shape, [scoring_size or image_size] * 2)
        self.mean = nn.Buffer(255 * torch.tensor(image_mean).view(-1, 1, 1), persistent=False)
        self.std = nn.Buffer(255 * torch.tensor(image_std).view(-1, 1, 1), persistent=False)
        self.backbone = backbones.build(architecture, None if self.mean.is_meta else folder).eval()
        accepted = signature(self.backbone.forward).parameters
        if next(iter(accepted)) != "pixel_values":
            raise ValueError(
                f"{type(self.backbone).__name__} takes no images. Choose an image model."
            )
        self._options = {name: True for name in ["interpolate_pos_encoding"] if name in accepted}
        self.n_frozen = round(frozen_share * len(self.blocks))
        self._freeze()
        with torch.no_grad():
            self.head = nn.Linear(self._features(torch.zeros(1, *shape)).shape[1], n_classes)
        self._reset_head()
        self.register_load_state_dict_pre_hook(_rename_weights)

    @classmethod
    def from_trial(
        cls,
        trial: BaseTrial,
        images: Images,
        *,
        protocol: str = "heldout",
        ranges: Ranges | None = None,
        backbone: str | Path = backbones.DEFAULT_BACKBONE,
    ) -> Self:
        """Build the net that ``trial`` suggests. ``backbone`` is a folder, or NAME[@REVISION]."""
        check_choice("protocol", protocol, ["heldout"])
        bounds, folder = cls.check_ranges(ranges), backbones.find(str(backbone))
        # Coarse steps let trials share the work of their frozen blocks.
        steps = {"frozen_share": 0.25, "augmentation": 0.5}
        params: dict[str, Any] = {
            name: trial.suggest_float(
                name, *bounds[name], step=steps.get(name), log=name not in steps
            )
            for name in bounds
            if name != "image_size"
        }
        size = trial.suggest_int("image_size", *bounds["image_size"], step=_SIZE_STEP)
        architecture = backbones.read_architecture(folder)
        largest = max(*images.shape[:2], bounds["image_size"][0])
        # Detail beyond that of training helps an answer, and costs little (Touvron et al., 2019).
        for name, side in {"image_size": size, "scoring_size": size + _SIZE_STEP}.items():
            params[name] = max(min(side, largest), backbones.smallest_side(architecture))
        params |= backbones.read_normalisation(folder)
        return cls(architecture, list(images.shape), len(images.classes), **params, folder=folder)

    @property
    def blocks(self) -> list[nn.Module]:
        """The backbone's main chain: a transformer's layers, or a CNN's stages."""
        chains = (part for part in self.backbone.modules() if isinstance(part, nn.ModuleList))
        longest = max(chains, key=lambda c: sum(p.numel() for p in c.parameters()), default=None)
        return [self.backbone] if longest is None else list(longest)

    def describe(self) -> str:
        return (
            f"{self.hparams['architecture']['model_type']} at {self.hparams['image_size']} pixels, "
            f"{self.n_frozen} of {len(self.blocks)} blocks frozen > dense {self.head.out_features}"
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits_and_features(pixels)[0]

    def logits_and_features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self._features(pixels)
        return self.head(features), features

    def augment(self, pixels: Tensor) -> Tensor:
        return super().augment(self.resize(pixels))

    def train(self, mode: bool = True) -> Self:
        """Keep the backbone's batch statistics, which small batches of one kind would spoil."""
        super().train(mode).backbone.eval()
        return self

    def reset_parameters(self) -> None:
        if self.folder is None:
            raise ValueError("This net has no pretrained weights to start from. Use from_trial.")
        original = backbones.build(self.hparams["architecture"], self.folder)
        self.backbone.load_state_dict(original.state_dict())
        self._reset_head()

    def parameter_groups(self) -> list[dict[str, Any]]:
        head = replace(self.config, learning_rate=self.hparams["head_learning_rate"])
        return self.config.groups(self.backbone.parameters()) + head.groups(self.head.parameters())

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)  # One large step can undo the pretraining.

    def setup(self, stage: str) -> None:
        self._fitting = stage == "fit"
        on_cpu = self.trainer.strategy.root_device.type == "cpu"
        if self._fitting and on_cpu and self.trainer.precision == "bf16-mixed":
            # There plain matrix products are faster than PyTorch's fused attention.
            before = backbones.set_attention(self.backbone, "eager")
            self._usual_attention = self._usual_attention or before

    def on_train_start(self) -> None:
        self.train()  # Lightning leaves a loaded net in evaluation mode, and so at `scoring_size`.

    def teardown(self, stage: str) -> None:
        self._fitting = False
        if self._usual_attention:
            backbones.set_attention(self.backbone, self._usual_attention)

    def _features(self, pixels: Tensor) -> Tensor:
        resize = self.resize if self.training else self.resize_to_score
        images = resize(pixels.to(self.dtype)).permute(0, 3, 1, 2)
        images = (images - self.mean) / self.std  # also makes three channels of one
        with self._cache(images):
            hidden = self.backbone(images, **self._options).last_hidden_state
        # A CNN gives (N, C, H, W) maps. A transformer gives tokens, the first often a summary.
        pooled = [hidden.mean((2, 3))] if hidden.ndim == 4 else [hidden[:, 0], hidden.mean(1)]
        return torch.cat([functional.layer_norm(part, part.shape[1:]) for part in pooled], dim=1)

    def _cache(self, images: Tensor) -> AbstractContextManager:
        """On a GPU the frozen blocks take less time than looking them up."""
        if not (self._fitting and self.folder and self.n_frozen and images.is_cpu):
            return nullcontext()
        blocks = self.blocks[: self.n_frozen]
        if any(weight.requires_grad for block in blocks for weight in block.parameters()):
            return nullcontext()  # a user has thawed them
        sample = tuple(weight.flatten()[0].item() for weight in blocks[-1].parameters())
        return frozen.cached(blocks, images, (self.folder, sample, self.trainer.precision))

    def _freeze(self) -> None:
        """Freeze all that comes before the first block to be trained, the stem included."""
        trained = {
            id(weight) for block in self.blocks[self.n_frozen :] for weight in block.parameters()
        }
        for weight in self.backbone.parameters():
            if id(weight) in trained:
                break
            weight.requires_grad_(False)

    def _reset_head(self) -> None:
        # A random output would send random gradients through the backbone.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)


def _rename_weights(net: Pretrained, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Let transformers translate weights that were saved before it renamed a model's layers."""
    prefix += "backbone."
    saved = {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
    if saved and saved.keys() != net.backbone.state_dict().keys():
        for name in saved:
            del state[prefix + name]
        state.update(backbones.build(net.hparams["architecture"], saved).state_dict(prefix=prefix))
