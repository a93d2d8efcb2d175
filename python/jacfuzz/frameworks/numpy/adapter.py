"""Hand-written derivatives as modes. At the first order reverse mode is `jac`, and forward mode
is an operator's `matvec`. At the second they are `hess` and `hessp`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._cases import Doubles
from .. import parts
from ..adapter import Form, Framework, Function, Pullback, Tensor, Tensors, Unsupported
from ..refusals import Refusals
from ..work import Work
from .derivatives import Call, HandWritten, is_an_operator, is_array, product, pulled_back


class Adapter(Framework):
    name = "numpy"
    version = np.__version__

    def __init__(self) -> None:
        self.jvp, self.vjp = _jvp, _vjp
        optional = parts.Spelling(), _Memory(), parts.Compilers(), _Precision(), _Inspection()
        rules = ("jac", "the matvec of jac"), ("hess, or else jac", "hessp, or else jac")
        self.parts = parts.Parts(Refusals("jacfuzz"), _Algebra(), *optional, rules=rules)

    def for_query(self, form: Form) -> Framework:
        if form.modes[:-1] not in ([], ["reverse"]):
            raise Unsupported("only the gradient has derivatives of its own")
        return self

    def is_tensor(self, value: object) -> bool:
        return is_array(value)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        if dtype == "bfloat16":
            raise Unsupported("NumPy has no bf16")
        return np.array(data, dtype)

    def numbers(self, tensor: Tensor) -> Doubles:
        return np.asarray(tensor, np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype.name)


def _recorded(f: Function, xs: Tensors) -> tuple[Tensors, Call]:
    HandWritten.latest = None
    ys, call = f(xs), HandWritten.latest
    if call is None or len(xs) != 1 or call.x is not xs[0]:
        raise Unsupported("jac is a derivative in the first argument, as a plain array of floats")
    return ys, call


def _vjp(f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
    ys, call = _recorded(f, xs)
    factor = call.cotangent

    def by_the_jacobian(directions: Tensors) -> Tensors:
        call.cotangent = directions[0].sum()
        return [pulled_back(call.jacobian, directions[0], "rmatvec").reshape(call.x.shape)]

    # A Hessian is symmetric, and as an operator it often has no rmatvec.
    def by_the_hessian(directions: Tensors) -> Tensors:
        return [factor * pulled_back(call.hessian, directions[0], "matvec").reshape(call.x.shape)]

    return ys, by_the_jacobian if factor is None else by_the_hessian


def _jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    ys, call = _recorded(f, xs)
    if call.cotangent is not None:
        return ys, [call.cotangent * call.hessp(tangents[0])]
    if not is_an_operator(call.jacobian):
        raise Unsupported("reverse mode checks all of a matrix")
    return ys, [product(call.jacobian.matvec, tangents[0]).reshape(call.value.shape)]


class _Algebra(parts.Algebra):
    integer_dtype = "i64"

    def __init__(self) -> None:
        self.as_real = lambda z: np.stack([z.real, z.imag], -1)
        self.as_complex = lambda x: x @ np.array([1, 1j])

    def adopted(self, value: Any) -> Any:
        return np.array(value) if isinstance(value, float) else value


class _Memory(parts.Memory):
    def misuse(self, f: Function, args: Tensors, other_args: Tensors) -> str:
        return next(_recorded(f, args)[1].misuses(_recorded(f, other_args)[1]), "")


class _Precision(parts.Precision):
    def unavailable_dtypes(self) -> dict[str, str]:
        return dict.fromkeys(("f32", "bf16"), "SciPy passes f64")


class _Inspection(parts.Inspection):
    def work(self, f: Function, args: Tensors) -> Work:
        """As if the derivatives were dense."""
        rows = sum(y.size for y in f(args))
        has_hessian = HandWritten.latest is not None and "hess" in HandWritten.latest.rules
        return Work(1, args[0].size * (rows + has_hessian * args[0].size))
