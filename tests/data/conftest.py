import zipfile

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def noise():
    """Make seeded random pixels of any shape."""
    rng = np.random.default_rng(0)
    return lambda *shape: rng.integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture
def photos(tmp_path, noise):
    """Save a random 8x8 image under each relative name, and return the folder."""

    def save(*names, folder="photos"):
        for name in names:
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noise(8, 8)).save(path)
        return tmp_path / folder

    return save


@pytest.fixture
def zipped():
    """Pack a folder into a zip beside it."""

    def pack(folder):
        with zipfile.ZipFile(folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            for path in folder.rglob("*"):
                archive.write(path, path.relative_to(folder))
        return folder.with_suffix(".zip")

    return pack
