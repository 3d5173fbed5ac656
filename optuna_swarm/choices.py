"""Check an option against its choices. The command line needs this before PyTorch loads."""

from collections.abc import Collection


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise ValueError unless ``value`` is one of ``choices``."""
    if value not in choices:
        raise ValueError(f"{name}={value!r} is unknown. Choose from {', '.join(choices)}.")
