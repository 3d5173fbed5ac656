"""The one error that bad input raises, and the limits past which input is refused."""

MAX_BYTES = 4 * 2**30
"""Bytes in one unpacked file or one prepared set: four million 32x32 grey images."""

MAX_PIXELS = 150_000_000
"""Pixels in one image file."""


class DataError(ValueError):
    """The images cannot be used as given. The message names the file, row or class."""


def check_size(size: int, what: object) -> None:
    """Refuse ``what`` if it would take more than ``MAX_BYTES`` once decoded."""
    if size > MAX_BYTES:
        raise DataError(
            f"{what} would take {size / 2**30:,.1f} GiB once decoded, past the limit of "
            f"{MAX_BYTES / 2**30:g} GiB. Use fewer or smaller images."
        )
