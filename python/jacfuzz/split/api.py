"""assert_same_gradients, and the replay of its reports."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from .. import _options, _run, frameworks
from .._cases import Json
from .._results import Report, Result
from .._search import Search
from .._user import UserFunction
from ..frameworks.training import Step
from ..inference.example import Probing
from .step import Setup, SplitStep

_DECIDED_CASES = 40
_MOST_RANKS = 16


def split_step(setup: Setup, example: Any, ignore: Sequence[str] | str = ()) -> SplitStep:
    for name in "step", "reference", "parallelize":
        value = getattr(setup, name)
        if not callable(value) and (value is not None or name == "step"):
            raise TypeError(f"{name} must be a function, not a {type(value).__name__}")
    shown = _options.frameworks_among([example, setup.model])
    framework = shown[0] if shown else frameworks.load(_options.only_framework(setup.model))
    if setup.is_distributed and framework.name != "torch":
        raise ValueError(
            "ranks and parallelize need PyTorch. Spread the work over devices inside the step, "
            "and pass a step on one device as the reference"
        )
    return SplitStep(framework, setup, example, _options.patterns(ignore))


def assert_same_gradients(
    step: Step,
    model: Any,
    *,
    example: Any,
    micro_batches: int = 4,
    ranks: int = 1,
    parallelize: Callable[[Any], Any] | None = None,
    data: str = "sharded",
    equal_sizes: bool = False,
    reference: Step | None = None,
    signature: str | None = None,
    ignore: Sequence[str] | str = (),
    runs: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    rtol: float = 0,
    atol: float = 0,
) -> Result:
    """Raises AssertionError if `step(model, micro_batches)` gives another gradient than
    `step(model, [whole batch])` does on one rank.

    On PyTorch the step leaves the gradients in `.grad`. On JAX and TensorFlow it returns them.

    example: one ordinary batch. Its tensors have a sample along the first axis.
    micro_batches: the most that a rank gets.
    ranks: so many processes run the step, each with a default group of torch.distributed.
    parallelize: each rank calls this on the model, and hands the result to the step.
    data: "sharded" deals the samples out to the ranks, and "replicated" gives all the same.
    equal_sizes: gives all micro-batches the same number of samples.
    reference: the step for the whole batch, if that is another.

    The other options are as for `fuzz`.
    """
    __tracebackhide__ = True
    if data not in ("sharded", "replicated"):
        raise ValueError(f'data must be "sharded" or "replicated", not {data!r}')
    cuts = {
        "micro_batches": _options.whole("micro_batches", micro_batches, 1, 64),
        "ranks": _options.whole("ranks", ranks, 1, _MOST_RANKS),
        "replicated": data == "replicated",
        "equal_sizes": bool(equal_sizes),
    }
    setup = Setup(step, model, reference, parallelize, ranks)
    if micro_batches == 1 and not setup.is_distributed and reference is None:
        raise ValueError("with one micro-batch on one rank, nothing is split")
    user = split_step(setup, example, ignore)
    job = {
        **_options.search_job(runs, seconds, seed, rtol, atol),
        "fail_fast": True,
        "decided": _DECIDED_CASES,
        "cuts": cuts,
    }
    result = Search(user, job, signature, probing=Probing.AS_A_BATCH).run(False, with_its_layer)
    return result.asserted(signature is None)


def with_its_layer(user: UserFunction, report: Report, case: Json | None) -> Report:
    if not isinstance(user, SplitStep) or report.severity != "error":
        return report
    if report.verdict in ("crash", "timeout"):
        return report
    layer = None
    with contextlib.suppress(Exception), _run.set_up(user):  # The finding stands without it.
        layer = user.steps.layer_that_mixes_samples()
    if layer is None:
        return report
    why = (
        f"The model itself depends on the cut: the layer {layer} mixes the samples of a batch, as "
        "batch norm does in training. To check the rest, put that layer in evaluation mode."
    )
    return report._with(submodule=layer.rpartition(" (")[0], summary=f"{report.summary} {why}")
