"""Computes a product in nearly f64, with a kernel that takes only f32.

Each factor is cut into slices of so few bits that their products, and the sums of those, are exact
in f32. This is the scheme of Ozaki and others (2012), and holds for any bilinear op.
"""

from __future__ import annotations

from collections.abc import Callable

import torch

from ..adapter import Tensor

_BITS = 7  # Of a slice, which leaves room for sums of 1,024 terms.


def _leading_bits(x: Tensor, unit: Tensor) -> Tensor:
    return (x.detach() / unit).round() * unit


def _slices(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The last has all that is left, and the derivative."""
    unit = torch.exp2(torch.log2(x.detach().abs().max().clamp(min=1e-15)).ceil() - _BITS)
    first = _leading_bits(x, unit)
    second = _leading_bits(x - first, unit / 2**_BITS)
    return first, second, x - first - second


def wide_product(op: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor | None:
    """None if the op is not bilinear, or refuses f32 too."""
    try:
        (a1, a2, a3), (b1, b2, b3) = _slices(a), _slices(b)
        pairs = (a3, b), (a2, b2 + b3), (a1, b3), (a2, b1), (a1, b2), (a1, b1), (a, b)
        *terms, plain = (op(x.float(), y.float()).double() for x, y in pairs)
        total = sum(terms[1:], terms[0])
        agrees = (total - plain).abs().max() <= 1e-4 * plain.abs().max()
    except (RuntimeError, AttributeError):
        return None
    return total if agrees else None
