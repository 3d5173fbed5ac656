"""Feed `Images` to a Trainer, a whole batch at a time."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from ..data import Images
from .base import Batch


class ImageDataModule(LightningDataModule):
    """Batches of (pixels, labels). The images stay in main memory, as bytes.

    Args:
        batch_size: The most images in a training batch. None gives all of them, in order.
        mirror: Flip each training image from left to right half of the time.

    Attributes:
        prior: Each class's share of the training images.
    """

    def __init__(
        self,
        train: Images,
        validation: Images | None = None,
        batch_size: int | None = 32,
        *,
        mirror: bool = False,
    ) -> None:
        super().__init__()
        self.train, self.validation = train, validation
        self.batch_size, self.mirror = batch_size, mirror
        counts = np.bincount(train.labels, minlength=len(train.classes)).clip(min=1)
        self.prior = torch.from_numpy(counts / counts.sum()).float()

    def train_dataloader(self) -> DataLoader:
        size = self.batch_size or len(self.train)
        return _Batches(
            self.train, size, shuffle=bool(self.batch_size), mirror=self.mirror
        ).loader()

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        if self.validation is None:
            return []
        return _Batches(self.validation, _scoring_batch_size(self.validation.shape)).loader()


def scoring_batches(pixels: np.ndarray, device: torch.device) -> Iterator[torch.Tensor]:
    """Yield (N, H, W, C) ``pixels`` a batch at a time, on ``device``."""
    size = _scoring_batch_size(pixels.shape[1:])
    for batch in np.split(pixels, range(size, len(pixels), size)):
        # Copied, since torch cannot share an array that is read-only or has a reversed axis.
        yield torch.from_numpy(batch.copy()).to(device)


def _scoring_batch_size(shape: tuple[int, ...]) -> int:
    """Return how many (H, W, C) images to score at a time: about a megapixel, or 256 at most."""
    return min(256, math.ceil(2**20 / (shape[0] * shape[1])))


class _Batches(Dataset, Sampler):
    """Iterating gives each batch's rows, and indexing by those gives the batch."""

    def __init__(self, images: Images, size: int, shuffle: bool = False, mirror: bool = False):
        self.images, self.size, self.shuffle, self.mirror = images, size, shuffle, mirror

    def __len__(self) -> int:
        return math.ceil(len(self.images) / self.size)

    def __iter__(self) -> Iterator[np.ndarray]:
        order = (torch.randperm if self.shuffle else torch.arange)(len(self.images))
        # Even batches: a last one of a few images would upset the batch statistics.
        yield from np.array_split(order.numpy(), len(self))

    def __getitem__(self, rows: np.ndarray) -> Batch:
        pixels = self.images.pixels[rows]
        if self.mirror:
            flipped = torch.randint(2, [len(rows)]).numpy() == 1
            pixels[flipped] = pixels[flipped, :, ::-1]
        return torch.from_numpy(pixels), torch.from_numpy(self.images.labels[rows])

    def loader(self) -> DataLoader:
        # With a generator of its own, a loader draws nothing from the one that `fit` seeds.
        return DataLoader(self, batch_size=None, sampler=self, generator=torch.Generator())
