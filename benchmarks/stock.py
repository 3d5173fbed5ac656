"""The baseline: our CNNs as a competent user would train them with stock Optuna and Lightning.

It follows Optuna's Lightning example: a DataLoader, the default Trainer, fp32 and Adam. The
architecture, split, epochs and training recipe are the product's. Three choices favour it: the
images are already tensors in memory, whole batches are warped at once, and nothing is written
to disk.
"""

import copy
import logging
import warnings
from typing import Any

import optuna
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from optuna_swarm.data import Images
from optuna_swarm.nets.augmentation import augment
from optuna_swarm.nets.convnet import ConvNet

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)

QUIET: dict[str, Any] = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,  # two batches would weigh too much in a short timing
}


class StockModule(LightningModule):
    """A copy of ``net`` that runs its plain layers, and reports each epoch to ``trial``."""

    def __init__(self, net: ConvNet, trial: optuna.Trial | None) -> None:
        super().__init__()
        self.net, self.trial = copy.deepcopy(net).train(), trial
        self.net.reset_parameters()
        layers = list(self.net.layers)
        for index in range(len(layers) - 1):
            if isinstance(layers[index], nn.MaxPool2d) and isinstance(layers[index + 1], nn.ReLU):
                layers[index : index + 2] = layers[index + 1], layers[index]  # the usual order
        self.net.layers = nn.Sequential(*layers)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        images, labels = batch
        config = self.net.config
        if strength := config.augmentation_for(self.trainer.max_epochs):
            images = augment(images, strength)
        scores = self.net.layers(images)
        return functional.cross_entropy(scores, labels, label_smoothing=config.label_smoothing)

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        images, labels = batch
        self.log("accuracy", (self.net.layers(images).argmax(dim=1) == labels).float().mean())

    def on_validation_end(self) -> None:
        if self.trial is None or self.trainer.sanity_checking:
            return
        self.trial.report(self.trainer.callback_metrics["accuracy"].item(), self.current_epoch + 1)
        if self.trial.should_prune():
            raise optuna.TrialPruned

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Without weight decay, as under the paper protocol, AdamW is Adam.
        optimizer = torch.optim.AdamW(self.net.parameter_groups(), betas=self.net.config.betas)
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: self.net.config.schedule(step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def stock_fit(
    net: ConvNet,
    train: Images,
    validation: Images,
    *,
    epochs: int,
    trial: optuna.Trial | None = None,
    seed: int = 0,
) -> float:
    """Train a copy of ``net`` the stock way, and return its validation accuracy.

    Run it in a process that has not called `tune_process`, whose allocator would speed it up.
    """
    torch.manual_seed(seed)
    trainer = Trainer(max_epochs=epochs, **QUIET)
    with warnings.catch_warnings(action="ignore"):
        trainer.fit(
            StockModule(net, trial), _loader(net, train, True), _loader(net, validation, False)
        )
    return trainer.callback_metrics["accuracy"].item()


def _loader(net: ConvNet, images: Images, shuffle: bool) -> DataLoader:
    inputs = net.standardise(torch.tensor(images.pixels)).contiguous()
    return DataLoader(TensorDataset(inputs, torch.tensor(images.labels)), net.batch_size, shuffle)
