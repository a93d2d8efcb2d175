"""Users' functions and modules in MLX, and campaigns on its own."""

import json
import subprocess
import sys

import jacfuzz
import mlx.core as mx
import mlx.nn as nn
import pytest
from jacfuzz.protocol.program import find_program

X = mx.array([[0.3, -1.2, 0.7], [1.1, 0.4, -0.6]])


def sine_with(factor):
    @mx.custom_function
    def sine(x):
        return mx.sin(x)

    @sine.vjp
    def _(x, cotangent, result):
        return cotangent * mx.cos(x) * mx.where(x > 2, factor, 1)

    return sine


class Block(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.first, self.drop, self.last = nn.Linear(3, 4), nn.Dropout(0.3), nn.Linear(4, 2)
        self.activation = activation

    def __call__(self, x):
        return self.last(self.drop(self.activation(self.first(x))))


@pytest.mark.parametrize("dtype", [mx.float32, mx.float64, mx.float16, mx.bfloat16])
def test_a_plain_function_passes_in_each_dtype(dtype):
    report = jacfuzz.check(lambda x: mx.tanh(x) * x, X.astype(dtype))
    assert report, report
    assert set(report.checked["modes"]) == {"reverse", "forward"}


@pytest.mark.parametrize("wrap", [lambda f: f, mx.compile])
def test_a_custom_function_is_judged_by_its_own_rule(wrap):
    jacfuzz.assert_gradients(wrap(sine_with(1)), example=X, runs=60)
    [error] = jacfuzz.fuzz(wrap(sine_with(0.5)), example=X, fail_fast=True).errors
    assert (error.verdict, error.modes) == ("wrong_gradient", ["reverse"])


def test_a_missing_jvp_is_not_taken_from_the_body():
    assert "forward" in jacfuzz.check(sine_with(1), X).checked["left_out"]


def test_a_module_is_checked_in_its_weights_and_left_as_it_was():
    model = Block(sine_with(1))
    before, key = model.first.weight.tolist(), mx.random.state[0].tolist()
    jacfuzz.assert_gradients(model, example=X, runs=60)
    assert (model.first.weight.tolist(), mx.random.state[0].tolist()) == (before, key)
    assert not jacfuzz.fuzz(Block(sine_with(0.5)), example=X, fail_fast=True)


def test_a_campaign_gives_a_script_that_fails_without_jacfuzz(tmp_path):
    command = [find_program(), "fuzz", "--target", "mlx", "--python", sys.executable, "--seed", "1"]
    sound = subprocess.run([*command, "--ops", "mlx.core.negative", "--runs", "100"], text=True)
    assert sound.returncode == 0
    ops = ["--ops", "mlx.core.addmm", "--runs", "2000", "--fail-fast", "--reports", "found"]
    assert subprocess.run([*command, *ops]).returncode == 1
    reports = [json.loads(path.read_text()) for path in (tmp_path / "found").glob("*.json")]
    script = next(report["script"] for report in reports if report["severity"] == "error")
    assert "jacfuzz" not in script
    assert subprocess.run([sys.executable, "-c", script]).returncode == 1


def test_the_plugin_checks_a_custom_function(tmp_path):
    (tmp_path / "test_rule.py").write_text(
        "import mlx.nn, mlx.core as mx\n"
        "@mx.custom_function\n"
        "def cube(x): return x**3\n"
        "@cube.vjp\n"
        "def _(x, cotangent, result): return 3 * x * cotangent\n"
        "def test_it(): assert mx.grad(lambda x: cube(x).sum())(mx.ones(2))[0] == 3\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "jacfuzz.plugin", "--jacfuzz", "-q"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "wrong_gradient in test_rule.cube" in run.stdout, run.stdout


def test_an_overflow_inside_an_op_excuses_a_wrong_number_and_nothing_else_does():
    def verdict(slope):
        @mx.custom_function
        def length(x):
            return mx.sqrt(mx.square(x.astype(mx.float64)) + 1).astype(x.dtype)

        length.vjp(lambda x, cotangent, result: cotangent * slope(x, result))
        return jacfuzz.check(length, mx.array([300.0], mx.float16)).verdict

    def masked_in_f16(x, result):
        return x / result * (x.dtype != mx.float16 or x < 256)

    assert verdict(lambda x, result: x / mx.sqrt(x * x + 1)) == "precision_loss"
    assert verdict(masked_in_f16) == "wrong_gradient"
