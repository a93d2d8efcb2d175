"""A fused RMSNorm whose backward pass forgets its last, partial tile of rows."""

from __future__ import annotations

from typing import Any

import jacfuzz
import torch

TILE = 128


def plain_rms_norm(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w


class FusedRMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        scale = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6)
        ctx.save_for_backward(x, w, scale)
        return (x * scale * w).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, g: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, w, scale = ctx.saved_tensors
        unit, pulled = x * scale, g.float() * w
        dx = scale * (pulled - unit * (pulled * unit).mean(-1, keepdim=True))
        tiles = (g * unit).split(TILE)[: max(1, len(x) // TILE)]  # The mistake.
        dw = torch.stack([tile.sum(0) for tile in tiles]).sum(0)
        return dx.to(x.dtype), dw.to(w.dtype)


if __name__ == "__main__":
    jacfuzz.assert_gradients(
        FusedRMSNorm.apply, "x: float[n d], w: float[d]", dtypes=["bf16"], reference=plain_rms_norm
    )
