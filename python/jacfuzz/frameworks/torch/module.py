"""A torch.nn.Module, or the modules and the trained tensors behind a function.

The user's own objects are called, with their hooks and their compiled code. For the length of a
run, each has the state of a copy in place of its own.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ... import _tree
from ..._ambient import ONE_AT_A_TIME
from ..._reach import Reached
from ..keras import layers_of
from ..module import Module, Weights
from . import graph
from .state import State

_COMPILED = "_compiled_call_impl"  # From Module.compile. A copy of the module lacks it.


def module_of(f: Any, arguments: Any, device: Callable[[], Any]) -> Module:
    """`device` gives the one that the user has named, if any."""
    f = f.apply if isinstance(f, torch.autograd.function.FunctionMeta) else f
    with ONE_AT_A_TIME:  # Another thread's check may have its copy in place.
        if layers := layers_of(f, "torch"):
            return layers
        given = [x for _, x in _tree.leaves(arguments, _is_a_module)]
        reached = Reached(f, lambda x: _is_a_module(x) or _is_trained(x), given)
        root = getattr(f, "__self__", f)
        if given or not _is_a_module(root):
            modules = {"f": root, **reached.objects}
            root = torch.nn.Module()
            root._modules.update({k: x for k, x in modules.items() if _is_a_module(x)})
        is_plain = type(root) is torch.nn.Module and not root._modules and not reached.objects
        return Module(f) if is_plain else _Module(f, root, reached, arguments, device)


def _is_a_module(value: Any) -> bool:
    return isinstance(value, torch.nn.Module)


def _is_trained(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad


def _path(name: str) -> str:
    return name.replace("_orig_mod.", "")  # From torch.compile.


class _State(NamedTuple):
    kind: type  # A lazy module changes its class, and the copy of a traced one has another.
    attributes: dict[str, Any]


def _states_of(root: Any) -> list[_State]:
    return [_State(type(part), vars(part)) for part in root.modules()]


class _Module(Module):
    has_parts = True

    def __init__(
        self, f: Any, root: Any, reached: Reached, arguments: Any, device: Callable[[], Any]
    ) -> None:
        super().__init__(f)
        self._root, self._reached, self._device = root, reached, device
        self._parts, self._own = list(root.modules()), _states_of(root)
        self._weights = {name: weight for _, _, name, weight in _places_of(root)}
        self._names = {id(weight): name for name, weight in self._weights.items()}
        # Tensors that belong to no module are weights if a call turns out to differentiate them.
        trained = ((name, x) for name, x in reached.objects.items() if _is_trained(x))
        self._loose = {name: x for name, x in trained if id(x) not in self._names}
        self._is_lazy = any(map(torch.nn.parameter.is_lazy, self._weights.values()))
        self._has_called = not self._loose and not self._is_lazy
        self._source = self._own  # Of the copies.
        self._names.update({id(x): name for name, x in self._loose.items()})
        given = (id(x) for _, x in _tree.leaves(arguments, torch.is_tensor))
        self.given = {key: self._names[key] for key in given if key in self._names}
        self._weights.update({k: x for k, x in self._loose.items() if id(x) in self.given})
        self._copies: dict[tuple[str | None, bool | None], _Copy] = {}
        if any(isinstance(x, torch.nn.parallel.DistributedDataParallel) for x in self._parts):
            raise ValueError(
                "DistributedDataParallel reduces gradients between ranks, which jacfuzz does not "
                "run. To check the model itself, pass its `.module`."
            )

    def weights(self) -> Weights:
        weights = self._weights.items()
        return {k: w for k, w in weights if w.requires_grad and not torch.nn.parameter.is_lazy(w)}

    def left_out(self) -> dict[str, str]:
        frozen = (name for name, weight in self._weights.items() if not weight.requires_grad)
        return dict.fromkeys(frozen, "it does not require a gradient")

    def notes(self) -> dict[str, str]:
        drops = any(copy.state.drops_writes for copy in self._copies.values())
        notes = {"state": "what the module writes under no_grad is held constant"} if drops else {}
        if any(map(_has_a_padding_row, self._parts)):
            notes["padding_idx"] = "an embedding does not train that row, so it is held constant"
        return notes

    def other_modes(self) -> tuple[bool, ...]:
        parts = self._parts[type(self._root) is torch.nn.Module :]
        return (not parts[0].training,) if parts else ()

    def needs_a_call(self) -> bool:
        return not self._has_called

    def owns(self, tensor: Any) -> bool:
        return id(tensor) in self._names or any(c.owns(tensor) for c in self._copies.values())

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        if (key := (dtype, self.training)) not in self._copies:
            self._put_in_place(self._source)
            with torch._C.DisableTorchFunction():  # A mode that lifts casts would mix up tensors.
                self._copies[key] = _Copy(self._root, self._device(), *key)
        copied = self._copies[key]
        hooked = {name: _hooked_like(self._weights[name], w) for name, w in weights.items()}
        # A rule that is handed the weights may differentiate them all, as an adjoint solver does.
        for name in hooked.keys() & self.given.values():
            with contextlib.suppress(RuntimeError):  # Not under torch.func.
                hooked[name].requires_grad_()
        self._put_in_place(copied.holding(hooked))
        loose = {k: hooked.get(k, x if x.is_leaf else x.detach()) for k, x in self._loose.items()}
        in_place = {**copied.weights, **loose, **hooked}
        names = ((k, self._names.get(id(x))) for k, x in self._reached.objects.items())
        shared = {k: in_place[name] for k, name in names if name is not None}
        self._reached.put(shared if self._has_called else {})
        # A weight that is also an argument is the same tensor in both places.
        given = {k: in_place[name] for k, name in self.given.items()}

        def call(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = _tree.substituted((args, kwargs), given) if given else (args, kwargs)
            results = copied.state.call(lambda: self.f(*args, **kwargs), self.keeps_state)
            if not self._has_called:
                self._learn_the_weights(results)
            return results

        return call

    def _learn_the_weights(self, results: Any) -> None:
        if self._is_lazy:  # The copy that is in place has made them.
            self._source, self._copies = _states_of(self._root), {}
            self._weights.update({name: weight for _, _, name, weight in _places_of(self._root)})
        nodes = list(graph.nodes_of([y for _, y in _tree.leaves(results, torch.is_tensor)]))
        used = {id(getattr(node, "variable", node)) for node in nodes}
        for name, x in self._loose.items():
            if id(x if x.is_leaf else x.grad_fn) in used:
                self._weights[name] = x
        self._has_called = True

    def standalone(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        return self.bound(dtype, {name: torch.nn.Parameter(w) for name, w in weights.items()})

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        named = self._root.named_modules()
        return ((_path(name), part) for name, part in named if name not in ("", "_orig_mod"))

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        with ONE_AT_A_TIME:
            try:
                yield
            finally:
                self._put_in_place(self._own)
                self._reached.put({})

    def _put_in_place(self, states: Sequence[_State]) -> None:
        for part, (kind, attributes) in zip(self._parts, states):
            if vars(part) is not attributes:
                object.__setattr__(part, "__dict__", attributes)
                object.__setattr__(part, "__class__", kind)


class _Copy:
    def __init__(self, root: Any, device: Any, dtype: str | None, training: bool | None) -> None:
        module = _copied(root).to(device)
        if training is not None:
            module.train(training)
        if dtype is not None:
            _recast(module, getattr(torch, dtype))
        self._places = _places_of(module)
        self.weights = {name: weight for _, _, name, weight in self._places}
        self._recurrent = [p for p in module.modules() if isinstance(p, torch.nn.RNNBase)]
        self._padded = [(p, p.weight.detach()) for p in module.modules() if _has_a_padding_row(p)]
        self._states = _states_of(module)
        for part, state in zip(root.modules(), self._states):
            if _COMPILED in vars(part):
                state.attributes[_COMPILED] = vars(part)[_COMPILED]
        self.state = State([state.attributes for state in self._states])

    def owns(self, tensor: Any) -> bool:
        return any(tensor is weight for weight in self.weights.values())

    def holding(self, weights: Weights) -> list[_State]:
        """The state of each part. Unlike with functional_call the weights stay, since a checkpoint
        reads them again later."""
        for holder, key, name, own in self._places:
            holder[key] = weights.get(name, own)
        # Finite differences must not move a row that the lookup takes for a constant.
        for part, table in self._padded:
            if not isinstance(weight := part._parameters["weight"], torch.nn.Parameter):
                rows = torch.arange(len(table), device=table.device)[:, None]
                constant = table.to(weight.dtype)
                part._parameters["weight"] = torch.where(rows == part.padding_idx, constant, weight)
        for part in self._recurrent:
            vars(part)["_flat_weights"] = [getattr(part, name) for name in part._flat_weights_names]
        return self._states


def _has_a_padding_row(part: Any) -> bool:
    is_dense = isinstance(part, torch.nn.Embedding) and not part.sparse
    return is_dense and part.padding_idx is not None and "weight" in part._parameters


def _places_of(root: Any) -> list[tuple[Any, str, str, Any]]:
    """For each place of a weight: its dict, its key there, its first path, and the weight."""
    places = []
    names: dict[int, str] = {}
    for path, part in root.named_modules():
        for key, weight in part._parameters.items():
            if weight is not None:
                name = names.setdefault(id(weight), _path(f"{path}.{key}".lstrip(".")))
                places.append((part._parameters, key, name, weight))
    return places


def _copied(root: Any) -> Any:
    parts = {id(part): part for part in root.modules()}
    states = [vars(part) for part in parts.values()]
    # deepcopy refuses a tensor with a history, such as weight normalisation keeps.
    tensors = (x for _, x in _tree.leaves(states, torch.is_tensor))
    kept = {id(x): x.detach().clone() for x in tensors if not x.is_leaf}
    try:
        return copy.deepcopy(root, dict(kept))
    except TypeError:
        # An object such as a lock or an open file is shared with the copy.
        for _, value in _tree.leaves(states, lambda x: not _tree.children(x)):
            try:
                copy.deepcopy(value, {**parts, **kept})
            except TypeError:
                if torch.is_tensor(value):
                    raise
                kept[id(value)] = value
        return copy.deepcopy(root, kept)


def _hooked_like(own: Any, weight: Any) -> Any:
    """The weight of a case, with the hooks that the user has put on the module's own."""
    hooks = list((own._backward_hooks or {}).values())
    for hook in (getattr(own, "_post_accumulate_grad_hooks", None) or {}).values():
        hooks.append(functools.partial(_after_accumulating, hook, weight))
    if not hooks or not weight.requires_grad:
        return weight
    # The hooks of a view go away with the call.
    weight = weight if isinstance(weight, torch.nn.Parameter) else weight.view_as(weight)
    for hook in hooks:
        weight.register_hook(functools.partial(_in_its_dtype, hook))
    return weight


def _after_accumulating(hook: Callable[[Any], Any], weight: Any, gradient: Any) -> Any:
    """Such a hook is given a copy, since it may be an optimiser's step."""
    copied = torch.nn.Parameter(weight.detach().clone())
    copied.grad = gradient.clone()
    hook(copied)
    return copied.grad


def _in_its_dtype(hook: Callable[[Any], Any], gradient: Any) -> Any:
    changed = hook(gradient)
    return None if changed is None else changed.to(gradient.dtype)


def _recast(module: Any, dtype: Any) -> None:
    """As Module.to, which would drop the imaginary part of a complex weight."""
    for tensor in [*module.parameters(), *module.buffers()]:
        if tensor.is_complex():
            tensor.data = tensor.data.to(torch.promote_types(dtype, torch.complex64))
    casts = {torch.float64: "double", torch.float32: "float", torch.float16: "half"}
    getattr(module, casts.get(dtype, "bfloat16"))()
