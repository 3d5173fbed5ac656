"""Image backbones from Hugging Face, found by name or folder. None of their code is run."""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

DEFAULT_BACKBONE = "facebook/dinov2-small"
_PINNED = {DEFAULT_BACKBONE: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def find(backbone: str) -> Path:
    """Return the folder of ``backbone``: a folder itself, or the hub's NAME or NAME@REVISION."""
    _transformers()
    folder = Path(backbone).expanduser()
    if not folder.is_dir():
        folder = _download(backbone)
    if not (folder / "config.json").is_file() or not any(folder.glob("model*.safetensors")):
        raise ValueError(
            f"The backbone {backbone!r} lacks config.json or model.safetensors. Weights in other "
            "formats are not loaded, since they can run code. Choose another backbone."
        )
    return folder.resolve()


@functools.cache
def _download(backbone: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    name, _, revision = backbone.partition("@")
    revision = revision or _PINNED.get(name, "main")
    try:
        # A cached backbone is used as it is, so that all of a search's trials see one revision.
        cached = isinstance(
            try_to_load_from_cache(name, "model.safetensors", revision=revision), str
        )
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=_FILES, local_files_only=cached
            )
        )
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise ValueError(
            f"The backbone {backbone!r} is no folder, and could not be downloaded from Hugging "
            f"Face ({type(error).__name__}). Check the name and the connection. To work offline, "
            f"run `hf download {name} --local-dir FOLDER` elsewhere, and give that folder."
        ) from error


def read_architecture(folder: Path) -> dict[str, Any]:
    """Return the JSON that `build` takes. Of an image and text model, that is the image side."""
    transformers = _transformers()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return _without_code(json.loads(getattr(config, "vision_config", config).to_json_string()))


def read_normalisation(folder: Path) -> dict[str, list[float]]:
    """Return the "image_mean" and "image_std" that the backbone was trained with."""
    file = folder / "preprocessor_config.json"
    given = json.loads(file.read_bytes()) if file.is_file() else {}
    return {name: given.get(name) or default for name, default in _IMAGENET.items()}


def smallest_side(architecture: dict[str, Any]) -> int:
    """Return the least image size that works. Swin's last maps must fill one of its windows."""
    if architecture["model_type"] != "swin":
        return 1
    stride = architecture["patch_size"] * 2 ** (len(architecture["depths"]) - 1)
    return stride * architecture["window_size"]


def build(architecture: dict[str, Any], weights: Path | dict[str, Any] | None = None) -> nn.Module:
    """Build a backbone with the ``weights`` of a folder or a state dict, or with random ones."""
    transformers = _transformers()
    config = transformers.AutoConfig.for_model(**_without_code(architecture))
    if weights is None:
        return transformers.AutoModel.from_config(
            config, trust_remote_code=False, dtype=torch.float32
        )
    folder, state = (weights, None) if isinstance(weights, Path) else (None, weights)
    with _quiet():
        model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            folder,
            state_dict=state,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
        )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise ValueError(f"The backbone's weights are incomplete: {missing[0]} is missing.")
    return model


def set_attention(backbone: Any, kind: str) -> str:
    """Choose how ``backbone`` computes attention, if it lets us. Return the kind that it had."""
    before = backbone.config._attn_implementation
    with _quiet():
        backbone.set_attn_implementation(kind)
    return before


@contextmanager
def _quiet() -> Iterator[None]:
    """Every trial would repeat the same remarks, such as on the unused classifier."""
    logging = _transformers().logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _without_code(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out what would make transformers fetch code, kernels or further models."""
    return {
        name: _without_code(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if not name.startswith("_")
        and not name.endswith("_implementation")
        and name not in ("auto_map", "quantization_config", "backbone", "id2label", "label2id")
    }


def _transformers() -> ModuleType:
    try:
        import transformers
    except ImportError as error:
        raise ModuleNotFoundError(
            'A pretrained net needs transformers: pip install "optuna-swarm[pretrained]"',
            name="transformers",
        ) from error
    return transformers
