"""Public data sets that are known by name and downloaded once."""

# ruff: noqa: E501

import os
from dataclasses import dataclass
from pathlib import Path

from .errors import DataError

CACHE_VARIABLE = "OPTUNA_SWARM_CACHE"


@dataclass(frozen=True)
class Download:
    """A folder's address, and the SHA-256 of each file wanted from it."""

    url: str
    checksums: dict[str, str]


_CMATERDB = "https://raw.githubusercontent.com/prabhuomkar/CMATERdb/master/datasets"

NAMED_SETS = {
    # LeCun, Cortes and Burges.
    "mnist": Download(
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        {
            "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
    # AT&T Laboratories Cambridge; Samaria and Harter, 1994.
    "orl": Download(
        "https://www.cl.cam.ac.uk/Research/DTG/attarchive/pub/data/",
        {"att_faces.zip": "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec"},
    ),
    # The CMATER lab of Jadavpur University; Das et al., 2012.
    "cmaterdb-bangla": Download(
        f"{_CMATERDB}/bangla-numerals/",
        {
            "training-images.npz": "502957392649eecad013ac425b54fecc6d06dbc06bc647a46b0cfc6b96e2c130",
            "testing-images.npz": "d1c9780ba5decc135175a021bd29961cd7316db009f428d8c04b84ba36a6d67a",
        },
    ),
    "cmaterdb-devanagari": Download(
        f"{_CMATERDB}/devanagari-numerals/",
        {
            "training-images.npz": "e690d54f7c82e12e3c5ba99221672dc3fc7b6ad493e495077f7e26332558ae86",
            "testing-images.npz": "1636fa10484100486b96a3e938cee4c6adeddcfb1e91c9dbb5166fb9a260216d",
        },
    ),
}


def fetch(name: str) -> Path:
    """Return the cache folder of a named set, after downloading and checking what it lacks."""
    import pooch  # slow to import, and seldom needed

    download = NAMED_SETS[name]
    folder = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("optuna-swarm")) / name
    for file, checksum in download.checksums.items():
        try:
            pooch.retrieve(download.url + file, checksum, fname=file, path=folder)
        except ValueError as error:
            raise DataError(
                f"{download.url}{file} fails its checksum, so it was discarded. Try again later, "
                "or give the path of a copy that you trust."
            ) from error
        except OSError as error:
            raise DataError(
                f"Cannot download {download.url}{file} ({type(error).__name__}). Check the "
                f"connection, or put the file in {folder} yourself."
            ) from error
    return folder
