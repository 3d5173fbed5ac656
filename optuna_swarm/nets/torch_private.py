"""Every use of PyTorch's private API. Where a name has gone, the answer is the slow, safe one."""

import torch
from torch import nn

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def cpu_has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively, and ONEDNN_MAX_CPU_ISA allows it."""
    try:
        return (
            torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    except AttributeError, RuntimeError:
        return False


def has_hooks(module: nn.Module) -> bool:
    """Whether calling ``module`` would run a hook: its own, a child's or a global one."""
    return any(
        getattr(nn.modules.module, f"_global{name}", True)
        or any(getattr(part, name, True) for part in (module, *module.children()))
        for name in _HOOKS
    )
