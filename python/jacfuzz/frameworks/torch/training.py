"""A PyTorch model in a training step, which leaves the gradients in `.grad`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ..._cases import Doubles
from ..module import Weights
from ..training import Step, Training


def _without_dropout() -> Any:
    from torch.utils._python_dispatch import TorchDispatchMode

    class MeanMasks(TorchDispatchMode):  # type: ignore[misc]
        """Puts its mean in place of each random mask. Unlike a mode of torch functions, this also
        holds where a checkpoint runs the forward pass again."""

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            name, kwargs = op.overloadpacket.__name__, kwargs or {}
            if name in ("bernoulli_", "bernoulli"):
                own = args[0] if name == "bernoulli" else 0.5
                mean = args[1] if len(args) > 1 else kwargs.get("p", own)
                mask = args[0] if name == "bernoulli_" else torch.empty_like(args[0])
                return mask.copy_(mean) if torch.is_tensor(mean) else mask.fill_(mean)
            if name == "native_dropout":
                return op(args[0], 0.0, *args[2:])
            names = [argument.name for argument in op._schema.arguments[: len(args)]]
            if "dropout_p" in names:
                args = [0.0 if key == "dropout_p" else x for key, x in zip(names, args)]
            return op(*args, **kwargs)

    return MeanMasks()


def as_numbers(tensor: Any) -> Doubles:
    if tensor.is_sparse:
        tensor = tensor.to_dense()
    numbers: Doubles = tensor.detach().to("cpu", torch.float64, copy=True).numpy()
    return numbers


class TorchTraining(Training):
    finds_dropout = True  # One of several ranks must not repeat a step by itself.
    script = """def gradients(step, parts):
    model.zero_grad()
    step(model, parts)
    trained = ((name, w) for name, w in model.named_parameters() if w.grad is not None)
    return {name: w.grad.to_dense().double().cpu().numpy().copy() for name, w in trained}"""
    loading_script = """for w in filter(lambda w: w.requires_grad, model.parameters()):
    w.data.copy_(torch.tensor(next(weights)))"""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
        super().__init__(model)
        self._parameters = dict(model.named_parameters())
        self._buffers = [(x, x.clone()) for x in model.buffers()]

    def weights(self) -> Weights:
        return {k: w.detach().clone() for k, w in self._parameters.items() if w.requires_grad}

    def gradients(self, step: Step, weights: Weights, parts: Sequence[Any]) -> dict[str, Doubles]:
        def load() -> None:
            for name, weight in weights.items():
                self._parameters[name].data.copy_(weight)

        self.run(step, parts, load)
        return {k: as_numbers(w.grad) for k, w in self._parameters.items() if w.grad is not None}

    def run(self, step: Step, parts: Sequence[Any], load: Callable[[], None]) -> None:
        """`load` writes the weights."""
        load()
        for buffer, saved in self._buffers:
            buffer.data.copy_(saved)
        for weight in self._parameters.values():
            weight.grad = None
        before = self._random_state()
        with _without_dropout() if self.has_dropout else contextlib.nullcontext():
            step(self.model, list(parts))
        if self.finds_dropout and not self.has_dropout and self._random_state() != before:
            self.has_dropout = True
            self.run(step, parts, load)

    def _random_state(self) -> list[bytes]:
        devices = {w.device for w in self._parameters.values() if w.is_cuda}
        states = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, devices)]
        return [state.numpy().tobytes() for state in states]

    def layer_that_mixes_samples(self, step: Step, batch: Any, samples: int) -> str | None:
        calls: list[tuple[Any, Any]] = []

        def note(layer: Any, args: Any, result: Any) -> None:
            tensors = (*args, result)
            if args and all(torch.is_tensor(x) and x.shape[:1] == (samples,) for x in tensors):
                calls.append((layer, [x.detach().clone() for x in args]))

        with contextlib.ExitStack() as hooks:
            for layer in self.model.modules():
                hooks.callback(layer.register_forward_hook(note).remove)
            self.run(step, [batch], lambda: None)
        paths = {layer: path for path, layer in self.model.named_modules()}
        for layer, args in calls:  # The innermost have returned first.
            with contextlib.suppress(Exception), torch.no_grad(), _without_dropout():
                whole = layer(*(x.clone() for x in args))[1:]
                part = layer(*(x[1:].clone() for x in args))
                if (part - whole).abs().max() > 0.02 * whole.abs().max():
                    return f"{paths[layer] or 'model'} ({type(layer).__name__})"
        return None

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        weights = [(w, w.detach().clone(), w.grad) for w in self._parameters.values()]
        modes = [(layer, layer.training) for layer in self.model.modules()]
        try:
            yield
        finally:
            for tensor, saved, *_ in [*weights, *self._buffers]:
                tensor.data.copy_(saved)
            for weight, _, gradient in weights:
                weight.grad = gradient
            for layer, training in modes:
                layer.training = training
