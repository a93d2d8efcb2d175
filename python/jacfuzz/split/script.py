"""Code that shows a finding of a training step without jacfuzz."""

from __future__ import annotations

import inspect
import tempfile
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _tree
from .._cases import Json, tensor_data
from ..frameworks.source import Code, literal
from ..protocol.bound import BoundCase
from .batch import spans_of

if TYPE_CHECKING:
    from .step import SplitStep

_IN_ONE_PROCESS = """{gradients}
expected = gradients({reference}, [batch(0, {samples})])
got = gradients({step}, [batch(*span) for span in {spans[0]}])
for name, whole in expected.items():
    atol = 1e-4 * abs(whole).max() + 1e-7
    np.testing.assert_allclose(got.get(name, 0), whole, 1e-3, atol, err_msg=name)
"""
# The expected gradient is sharded as the weights are, so no map of the shards is needed.
_ON_RANKS = """import copy, datetime, tempfile
def run(rank, ranks, folder, is_whole):
    store, timeout = f"file://{{folder}}/{{is_whole}}", datetime.timedelta(seconds=20)
    torch.distributed.init_process_group("gloo", store, timeout, ranks, rank)
    model.zero_grad()
    if is_whole:
        {reference}(model, [batch(0, {samples})])
        gradients = [0 * w if w.grad is None else w.grad for w in model.parameters()]
        return torch.save(gradients, f"{{folder}}/whole")
    expected = copy.deepcopy(model)
    for w, gradient in zip(expected.parameters(), torch.load(f"{{folder}}/whole")):
        w.data.copy_(gradient)
    expected, split = map({parallelize}, (expected, model))
    {step}(split, [batch(*span) for span in {spans}[rank]])
    for (name, w), whole in zip(split.named_parameters(), expected.parameters()):
        got = 0 * w if w.grad is None else w.grad
        if hasattr(w, "placements"):
            got, whole = got.full_tensor(), whole.full_tensor()
        assert (got - whole).norm() <= 1e-3 * whole.norm() + 1e-6, f"{{name}} on rank {{rank}}"
with tempfile.TemporaryDirectory() as folder:
    for ranks, is_whole in (1, True), ({ranks}, False):
        args = ranks, folder, is_whole
        torch.multiprocessing.start_processes(run, args, ranks, start_method="fork")
"""


def _variable(f: Any, otherwise: str) -> str:
    name = getattr(f, "__name__", "")
    return (
        name if name.isidentifier() and (inspect.isroutine(f) or inspect.isclass(f)) else otherwise
    )


def script_of(user: SplitStep, case: Json) -> str:
    """It uses the user's own `model`, and the step by its name."""
    framework, setup, cut = user.framework, user.setup, case["cut"]
    lines = [*framework.parts.spelling.imports.splitlines()[:1], "import numpy as np"]
    arguments = [x for x in case["inputs"] if not x.get("weight")]
    lines += [f"all_{x['name']} = {literal(framework, x)}" for x in arguments]
    part = user.batch.like([Code(f"all_{x['name']}[first:last]") for x in arguments])
    part = _tree.mapped(part, lambda x: hasattr(x, "keys") and type(x) is not dict, dict)
    lines += [f"batch = lambda first, last: {part!r}", *_loading_weights(user, case)]
    if user.steps.has_dropout:
        lines.append("# Switch dropout off first, since its masks depend on the cut.")
    step = _variable(setup.step, "step")
    template = _ON_RANKS if setup.is_distributed else _IN_ONE_PROCESS
    body = template.format(
        gradients=user.steps.training_of.script,
        step=step,
        reference=_variable(setup.reference, "reference") if setup.reference else step,
        parallelize=_variable(setup.parallelize, "parallelize")
        if setup.parallelize
        else "lambda m: m",
        samples=len(cut["segment_ids"]),
        spans=spans_of(cut),
        ranks=cut["ranks"],
    )
    return "\n".join([*lines, body])


def _loading_weights(user: SplitStep, case: Json) -> list[str]:
    """Nothing if the model's own will do."""
    own = {x.fields["name"]: x.data for x in user.weights.described()}
    inputs = [x for x in case["inputs"] if x.get("weight")]
    if all(np.array_equal(own.get(x["name"], ()), tensor_data(x)) for x in inputs):
        return []
    *_, weights = user.arguments_of(case, BoundCase(user.framework, case, user).arguments())
    weights = {**user.steps.weights(), **weights}
    with tempfile.NamedTemporaryFile(prefix="jacfuzz-", suffix=".npz", delete=False) as file:
        np.savez(file, *map(user.framework.numbers, weights.values()))
    return [
        f"weights = iter(np.load({file.name!r}).values())  # The fault needs these.",
        user.steps.training_of.loading_script,
    ]
