import ctypes
import json
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jacfuzz
import pytest
import torch

HAS_FUNC = hasattr(torch, "func")
needs_func = pytest.mark.skipif(not HAS_FUNC, reason="needs torch.func")
bug_of_2_14 = pytest.mark.skipif(torch.__version__[:6] != "2.14.1", reason="a bug of 2.14.1")


class Kit:
    sin, cos, abs, log, exp, sqrt = (
        torch.sin,
        torch.cos,
        torch.abs,
        torch.log,
        torch.exp,
        torch.sqrt,
    )
    where, has_vmap, sin_module = torch.where, HAS_FUNC, "torch"

    def tensor(data, dtype="float64"):
        return torch.tensor(data, dtype=getattr(torch, dtype))

    def custom(value, vjp):
        class Custom(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return value(x)

            @staticmethod
            def backward(ctx, g):
                return vjp(g, *ctx.saved_tensors)

        return Custom.apply

    def opaque(x):
        return torch.sin(x, out=torch.empty_like(x))

    def noise(x):
        return torch.rand_like(x)

    def transformed(x):
        return x.requires_grad


POINT = Kit.tensor([[0.3, -1.2, 0.8], [0.5, 2.0, -0.7]])


def cube(jvp=lambda t, x: 3 * x**2 * t, mark=lambda rule: rule, vmap=None):
    class Cube(torch.autograd.Function):
        generate_vmap_rule = vmap is None

        @staticmethod
        def forward(x):
            return x**3

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        @mark
        def backward(ctx, g):
            return 3 * ctx.saved_tensors[0] ** 2 * g

    Cube.jvp = staticmethod(lambda ctx, t: jvp(t, *ctx.saved_tensors))
    if vmap:
        Cube.vmap = staticmethod(vmap)
    return Cube.apply


@needs_func
def test_a_sound_function_passes_in_every_nesting():
    assert jacfuzz.check(cube(), POINT, order=2, vmap=True).verdict == "ok"


@needs_func
def test_a_wrong_jvp_is_forward_modes_fault():
    report = jacfuzz.check(cube(jvp=lambda t, x: 2 * x**2 * t), POINT)
    assert (report.verdict, report.modes) == ("wrong_gradient", ["forward"])


@needs_func
def test_a_misshapen_tangent_is_no_refusal():
    report = jacfuzz.check(cube(jvp=lambda t, x: (3 * x**2 * t).T), POINT)
    assert (report.verdict, report.modes) == ("exception", ["forward"])


@needs_func
def test_a_wrong_vmap_rule_is_vmaps_fault():
    f = cube(vmap=lambda info, dims, x: (x.detach() ** 2 * x, dims[0]))
    assert jacfuzz.check(f, POINT).verdict == "ok"
    report = jacfuzz.check(f, POINT, vmap=True)
    assert (report.verdict, report.modes) == ("wrong_gradient", ["vmap"])


@needs_func
def test_once_differentiable_is_a_refusal():
    f = cube(mark=torch.autograd.function.once_differentiable)
    assert jacfuzz.check(f, POINT, order=2, vmap=True).severity == "none"


def test_a_missing_vmap_rule_is_never_a_pass():
    f = Kit.custom(torch.sin, lambda g, x: g * x.cos())
    with pytest.raises(ValueError, match="nothing was checked under vmap"):
        jacfuzz.fuzz(f, "x: float[n]", runs=30, vmap=True)


def test_a_backward_that_ignores_strides_is_caught():
    f = Kit.custom(lambda x: 2 * x, lambda g, x: 2 * g.as_strided(x.shape, (x.shape[1], 1)))
    assert jacfuzz.check(f, POINT).verdict == "wrong_gradient"


def test_a_backward_that_overwrites_what_was_saved_fails_a_second_time():
    class Frugal(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = x.cos()
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            return ctx.slope.mul_(g)

    assert jacfuzz.check(Frugal, POINT).to_dict()["convention"] == "second_pass"


def test_sparse_gradients_and_writes_to_the_input():
    def f(w):
        return torch.nn.functional.embedding(torch.tensor([1, 1]), w.mul_(2), sparse=False)

    given = POINT.clone()
    assert jacfuzz.check(f, given).verdict == "ok"
    assert torch.equal(given, POINT)
    embed = torch.nn.functional.embedding
    assert jacfuzz.check(lambda w: embed(torch.tensor([1]), w, sparse=True), POINT).verdict == "ok"


def test_a_module_is_checked_in_both_dtypes_and_left_alone():
    module = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Tanh())
    threads = torch.get_num_threads()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", jacfuzz.GradientWarning)  # A saturated tanh rounds in f32.
        assert jacfuzz.check(module, POINT.float()).verdict == "ok"
        result = jacfuzz.assert_gradients(module, "x: float[n 3]", runs=40)
        assert not torch.is_grad_enabled()
    assert "out_of_domain" not in result.verdicts
    assert all(p.grad is None and p.dtype == torch.float32 for p in module.parameters())
    assert torch.get_num_threads() == threads


def test_a_function_runs_with_its_users_threads():
    f = Kit.custom(torch.sin, lambda g, x: g * x.cos() / torch.get_num_threads())
    threads = torch.get_num_threads()
    try:
        for count, verdict in (1, "ok"), (2, "wrong_gradient"):
            torch.set_num_threads(count)
            assert jacfuzz.check(f, POINT).verdict == verdict
    finally:
        torch.set_num_threads(threads)


def test_weights_in_a_closure_do_not_hide_a_fault():
    layer = torch.nn.Linear(3, 3)
    bad = Kit.custom(torch.sin, lambda g, x: 1.01 * g * x.cos())
    assert jacfuzz.check(lambda x: layer(x).sin(), POINT.float()).verdict == "ok"
    assert jacfuzz.check(lambda x: bad(layer(x)), POINT.float()).verdict == "wrong_gradient"


def test_a_crash_is_a_verdict_even_after_a_backward_pass():
    torch.ones(1, requires_grad=True).sin().backward()
    f = Kit.custom(torch.sin, lambda g, x: ctypes.string_at(0))
    report = jacfuzz.check(f, POINT, isolate=True)
    assert (report.verdict, report.modes) == ("crash", ["reverse"])
    [error] = jacfuzz.fuzz(f, "x: float[n]", runs=3, isolate=True).errors
    assert error.verdict == "crash"


def test_threads_that_start_together_do_not_crash_a_forked_child():
    ones = torch.ones(100_000, dtype=torch.float64)

    def f(x):
        together = threading.Barrier(8)

        def mean(_):
            together.wait()
            return float(ones.mean())

        with ThreadPoolExecutor(8) as pool:
            return x.sin() * sum(pool.map(mean, range(8)))

    assert {jacfuzz.check(f, POINT, isolate=True).verdict for _ in range(10)} == {"ok"}


def test_one_check_may_follow_another():
    assert [jacfuzz.check(torch.sin, POINT).verdict for _ in range(3)] == ["ok"] * 3


def test_device_places_the_tensors():
    seen = set()
    jacfuzz.check(lambda x: seen.add(x.device.type) or x.sin(), POINT, device="meta")
    assert seen == {"meta"}


def test_arithmetic_on_bools_in_a_rule_is_no_refusal(kit):
    f = kit.custom(kit.sin, lambda g, x: g * (1 - (x > 0)))
    assert jacfuzz.check(f, kit.tensor([0.5])).verdict == "exception"


def script_output(program, op, inputs, attrs=None, **fields):
    step = {"out": "y", "op": op, "args": [x["name"] for x in inputs], "attrs": attrs or {}}
    Path("case.json").write_text(json.dumps({"inputs": inputs, "program": [step], **fields}))
    _, [report] = program("replay", "case.json")
    command = [sys.executable, "-c", report.get("script", "")]
    return report["verdict"], subprocess.run(command, capture_output=True, text=True).stderr


def test_an_empty_complex_result_is_no_error(program):
    inputs = [{"name": "x", "dtype": "f64", "shape": [1, 0], "data": []}]
    step = {"out": "y", "op": "torch.complex", "args": ["x", "x"]}
    Path("case.json").write_text(json.dumps({"inputs": inputs, "program": [step]}))
    _, [report] = program("replay", "case.json")
    assert report["verdict"] == "ok"


@bug_of_2_14
def test_the_script_of_an_empty_case_reaches_the_rule(program):
    inputs = [
        {"name": "v", "dtype": "f64", "shape": [0, 1], "data": []},
        {"name": "g", "dtype": "f64", "shape": [1, 1], "data": [1]},
    ]
    verdict, shown = script_output(program, "torch._weight_norm", inputs, {"dim": 1})
    assert verdict == "nonfinite_gradient" and "AssertionError: tensor([[nan]]" in shown


def test_a_batch_is_not_written_into_an_unmapped_tensor(program):
    inputs = [{"name": name, "dtype": "f64", "shape": [2], "data": [1, 2]} for name in "xz"]
    assert script_output(program, "torch.Tensor.add_", inputs, vmap={"z": 0})[0] == "unsupported"


def floats(dtype, **data):
    return [{"name": k, "dtype": dtype, "shape": [len(x)], "data": x} for k, x in data.items()]


def test_rounding_that_hangs_on_a_constant_is_no_error(program):
    inputs = floats("f32", x=[-100], weights=[1] * 6)
    verdict, _ = script_output(program, "torch.nn.LayerNorm", inputs, wrt=["weights"])
    assert verdict in ("ok", "precision_loss")


def test_a_sign_that_a_dtype_chooses_is_no_error_at_a_zero():
    def oriented(x):
        sign = 1 if x.dtype == torch.float64 else -1
        return sign * torch.stack([x[0], 1 + 0 * x[1]])

    assert jacfuzz.check(oriented, torch.tensor([0, 1e4])).severity == "none"


def test_a_power_of_a_negative_base_has_no_slope_among_huge_exponents(program):
    inputs = floats("f64", x=[-1], z=[-1e17])
    assert script_output(program, "torch.pow", inputs, wrt=["z"])[0] == "out_of_domain"


@pytest.mark.parametrize("size", [3, 300])
def test_a_slope_beyond_the_dtype_excuses_the_zeros_beside_it(program, size):
    inputs = floats("f16", x=[1] * (size - 1) + [0.001])
    assert script_output(program, "torch.reciprocal", inputs)[0] == "out_of_domain"


def test_running_statistics_under_vmap_are_a_stated_limit(program):
    inputs = [{"name": "x", "dtype": "f64", "shape": [1, 1, 1, 2], "data": [1, 2]}]
    inputs += floats("f64", weights=[1] * 6)
    verdict, _ = script_output(program, "torch.nn.BatchNorm1d", inputs, vmap={"x": 0})
    assert verdict == "unsupported"


def test_partials_without_a_derivative_owe_no_second_one():
    zeros = torch.zeros(2, 2, dtype=torch.float64)
    assert jacfuzz.check(lambda a: torch.linalg.eig(a)[0], zeros, order=2).severity == "none"


def test_a_corner_that_is_flat_along_the_axes_owes_no_second_derivative():
    zeros = torch.zeros(2, dtype=torch.float64)
    report = jacfuzz.check(lambda x: torch.norm(x, p=-1), zeros, order=2)
    assert report.severity == "none" or (report.verdict, report.order) == ("wrong_at_kink", 1)


def test_an_infinity_may_stand_for_a_slope_that_no_step_resolves():
    x = torch.tensor([1e-280, 1e274], dtype=torch.float64)
    assert jacfuzz.check(lambda x: 1 / (x[0] + 1e-170), x).severity == "none"


def test_the_noise_of_an_ill_conditioned_rule_is_no_error():
    a = [
        [1.6690907951086904, 2.4861385732170552e-08],
        [479.5237586498765, 1.818363428125344e-08],
        [0.0001317400605345207, 8.85874933736819e-09],
    ]
    result = jacfuzz.check(torch.linalg.pinv, torch.tensor(a, dtype=torch.float64))
    assert result.severity != "error"


@bug_of_2_14
def test_the_script_shows_a_batch_that_reuses_its_first_cotangent(program):
    inputs = [
        {"name": name, "dtype": "f64", "shape": [1, 1], "data": [value]}
        for name, value in (("a", 1), ("b", 0))
    ]
    verdict, shown = script_output(program, "torch.cdist", inputs, wrt=["b"], batched_seeds=True)
    assert verdict == "wrong_gradient" and "AssertionError: (tensor(" in shown


@bug_of_2_14
def test_a_second_derivative_is_not_said_to_be_zero_where_the_first_is_flat_with_rounding():
    report = jacfuzz.check(torch.sinc, torch.tensor([1e-239], dtype=torch.float64), order=2)
    assert report.verdict == "nonfinite_gradient" and "instead of 0" not in report.summary


def test_a_steep_slope_that_a_huge_term_hides_is_no_error():
    x = torch.tensor([1e36, 1e-12], dtype=torch.float64)
    assert jacfuzz.check(lambda x: x.sqrt().sum() ** 2, x).severity == "none"


@needs_func
def test_casts_inside_are_lifted():
    def verdict(factor):
        f = Kit.custom(
            lambda x: x.bfloat16().sin().to(x.dtype),
            lambda g, x: factor * g * x.bfloat16().cos().to(x.dtype),
        )
        return jacfuzz.check(f, POINT).verdict

    assert [verdict(1), verdict(1.3)] == ["ok", "wrong_gradient"]


def test_dropout_is_checked_with_one_mask():
    state = torch.get_rng_state()
    assert jacfuzz.check(torch.nn.Dropout(0.5), torch.zeros(4)).verdict == "ok"
    assert jacfuzz.assert_gradients(torch.nn.Dropout(0.5), "x: float[n]", runs=40).runs == 40
    assert torch.equal(state, torch.get_rng_state())


def test_a_widened_module_keeps_its_complex_weights():
    class Turn(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.tensor([1 + 2j]))

        def forward(self, x):
            return (x * self.weight).imag

    report = jacfuzz.check(Turn(), torch.tensor([0.5]))
    assert (report.verdict, report.to_dict()["jacobians"]["numeric"]) == (
        "ok",
        [pytest.approx([2, 0, 0.5])],
    )


@needs_func
def test_what_is_not_offered_is_named():
    @torch.library.custom_op("jacfuzz_tests::sine", mutates_args=())
    def sine(x: torch.Tensor) -> torch.Tensor:
        return x.sin()

    sine.register_autograd(
        lambda ctx, g: g * ctx.saved_tensors[0].cos(),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    for f in (lambda x: sine(x), torch.compile(torch.sin, backend="aot_eager")):
        report = jacfuzz.check(f, POINT)
        assert report.verdict == "ok" and "no jvp" in report.checked["left_out"]["forward"]
    report = jacfuzz.check(lambda x: (x.sin(), x.detach()), POINT)
    assert report.verdict == "ok" and "result 1" in report.checked["left_out"]


@bug_of_2_14
def test_a_vmap_that_rolls_the_batch_is_said_to_mix_its_items(program):
    inputs = [{"name": "x", "dtype": "f64", "shape": [], "data": [1]}]
    step = {"out": "y", "op": "torch.roll", "args": ["x"], "attrs": {"shifts": 1}}
    case = {"inputs": inputs, "program": [step], "batched_seeds": True}
    Path("case.json").write_text(json.dumps(case))
    _, [report] = program("replay", "case.json")
    assert "belong to other items of the batch" in report["summary"]


@pytest.mark.parametrize(("offset", "is_an_error"), [(0, False), (1e-4, True)])
def test_a_large_input_multiplies_the_slope_that_saturation_loses(offset, is_an_error):
    class Tanh(torch.autograd.Function):
        """Stops just short of 1, as fast approximations do."""

        @staticmethod
        def forward(ctx, x):
            if x.dtype == torch.float64:
                raise TypeError("there is no kernel for f64")
            ctx.save_for_backward(y := x.tanh().clamp(max=0.9999998))
            return y

        @staticmethod
        def backward(ctx, g):
            (y,) = ctx.saved_tensors
            return g * (1 - y * y + offset)

    x, w = torch.tensor([110.0, 90.0]), torch.tensor([0.3, 0.2])
    report = jacfuzz.check(lambda w, x: Tanh.apply(w @ x), w, x)
    assert (report.severity == "error") == is_an_error


@pytest.mark.parametrize(("height", "verdict"), [(0.01, "kink"), (0, "wrong_gradient")])
def test_no_derivative_is_owed_where_another_result_jumps_to_both_sides(height, verdict):
    def f(x):
        return torch.cat([height * (x != 0) + x, torch.where(x == 0, x, x * x)])

    assert jacfuzz.check(f, torch.zeros(1, dtype=torch.float64)).verdict == verdict


def test_the_context_of_a_function_is_no_argument_whatever_its_name():
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(state, signal, gain):
            return signal * gain

        @staticmethod
        def backward(state, g):
            return g, g

    class WithSetup(Scale):
        @staticmethod
        def forward(signal, gain):
            return signal * gain

        @staticmethod
        def setup_context(ctx, inputs, output):
            pass

    x = torch.tensor([2.0])
    for function in [Scale] + [WithSetup] * hasattr(torch.autograd.Function, "setup_context"):
        assert "signal = " in str(jacfuzz.check(function.apply, x, x + 1))
