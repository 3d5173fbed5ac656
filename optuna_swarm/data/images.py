"""Labelled images in memory."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .errors import DataError
from .labels import Indices, Mask, Text, as_labels, encode, listed
from .pixels import Pixels, as_stack, to_pixels, white_level


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """N labelled images of one size.

    Attributes:
        pixels: uint8, (N, height, width, channels); one channel for grey, three for RGB.
        labels: int64, (N,); indices into ``classes``.
        classes: The class names in natural order (``s2`` before ``s10``).
        names: (N,) file names, or row numbers counted from 1, as text.
        groups: (N,) signer or writer of each image, which no split separates; or None.
    """

    pixels: Pixels
    labels: Indices
    classes: tuple[str, ...]
    names: Text
    groups: Text | None = None

    @classmethod
    def from_arrays(
        cls, pixels: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None
    ) -> Self:
        """Wrap arrays without resizing them.

        ``pixels`` is (N, H, W), (N, H, W, C), (N, C, H, W) or N flattened square images, on
        any usual scale. ``labels`` holds N numbers or strings, or is one-hot.
        """
        raw = as_stack(pixels)
        stack = to_pixels(raw, white_level(raw.max((1, 2, 3))))
        count = len(stack)
        indices, classes = encode(as_labels(labels, count))
        members = None if groups is None else as_labels(groups, count, "the groups")
        return cls(stack, indices, classes, row_names(count), members)

    @classmethod
    def concatenate(cls, parts: Sequence[Images]) -> Self:
        """Join sets of the same shape and classes. Groups are kept if every set has them."""
        if len({(part.shape, part.classes) for part in parts}) != 1:
            raise DataError(f"Cannot join {listed(parts)}: their shapes or classes differ.")
        groups = [part.groups for part in parts if part.groups is not None]
        return cls(
            np.concatenate([part.pixels for part in parts]),
            np.concatenate([part.labels for part in parts]),
            parts[0].classes,
            np.concatenate([part.names for part in parts]),
            np.concatenate(groups) if len(groups) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<{len(self)} Images of shape {self.shape} in {len(self.classes)} classes>"

    @property
    def shape(self) -> tuple[int, int, int]:
        """The (height, width, channels) of every image."""
        _, height, width, channels = self.pixels.shape
        return height, width, channels

    def take(self, indices: ArrayLike | slice) -> Self:
        """Return the images at these indices, mask or slice. The classes stay the same."""
        at = np.arange(len(self))[indices]  # type: ignore[index]
        groups = None if self.groups is None else self.groups[at]
        return type(self)(self.pixels[at], self.labels[at], self.classes, self.names[at], groups)

    def found_in(self, other: Images) -> Mask:
        """Mark the images whose pixels equal those of any image in ``other``."""
        known = set(map(_digest, other.pixels))
        return np.array([_digest(image) in known for image in self.pixels], bool)

    def fingerprint(self) -> str:
        """Return a digest of pixels, labels, classes and groups; file names do not count."""
        digest = hashlib.sha256(json.dumps([self.pixels.shape, self.classes]).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        digest.update(self.labels.astype("<i8").data)
        if self.groups is not None:
            digest.update(json.dumps(self.groups.tolist()).encode())
        return digest.hexdigest()[:32]


def _digest(image: Pixels) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()


def row_names(count: int) -> Text:
    """Return "1" to ``count``, the names of images that have no file of their own."""
    return np.arange(1, count + 1).astype(f"U{len(str(count))}")
