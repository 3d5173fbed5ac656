"""Muon (Jordan et al., 2024): momentum whose singular values are all made about 1.

PyTorch's own takes no convolutions, and computes in bfloat16 even where that is slow.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .hardware import has_bfloat16

MOMENTUM = 0.9
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 4
STEP = 0.2  # The root mean square of an update, about that of AdamW's (Liu et al., 2025).


class MuonAdamW(torch.optim.AdamW):
    """AdamW, except that groups with ``muon=True`` take Muon's steps."""

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"] if group.get("muon") else ():
                if weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(self._update(weight, weight.grad), alpha=group["lr"])
                    weight.grad = None  # AdamW passes over it then.
        super().step()
        return loss

    def _update(self, weight: Tensor, gradient: Tensor) -> Tensor:
        if not (state := self.state[weight]):  # AdamW loads no state that lacks a step.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1)
        if weight.dtype == torch.float32 and has_bfloat16(weight.device):
            ahead = ahead.bfloat16()
        return orthogonalised(ahead).reshape(weight.shape) * (STEP * max(ahead.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with the same singular vectors, and singular values of about 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), x = NEWTON_SCHULZ, matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
