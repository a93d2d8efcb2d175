"""Derivatives that are written by hand, under SciPy's names."""

import runpy
import subprocess
import sys

import jacfuzz
import numpy as np
import pytest
from jacfuzz.protocol.program import find_program
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator

START = np.array([1.0, 0.0, 1.0])
MIXING = np.array([[1.0, 2.0, 0.0], [0.0, 1.0, 3.0], [4.0, 0.0, 1.0]])


def waves(x, rate):
    return np.sin(rate * x).sum()


def waves_jac(x, rate):
    return rate * np.cos(rate * x)


def waves_hess(x, rate):
    return np.diag(-(rate**2) * np.sin(rate * x))


def mixed(x):
    return MIXING @ np.sin(x)


def mixed_jac(x):
    return MIXING * np.cos(x)


def operator(x, forward=MIXING, backward=MIXING):
    return LinearOperator(
        (3, 3),
        matvec=lambda v: forward @ (np.cos(x) * v.ravel()),
        rmatvec=lambda w: np.cos(x) * (backward.T @ w.ravel()),
    )


def error_of(f, *example, **rules):
    return jacfuzz.fuzz(f, example=example, fail_fast=True, **rules).errors[0]


@pytest.mark.parametrize("jac", [mixed_jac, lambda x: sparse.coo_array(mixed_jac(x)), operator])
def test_a_jacobian_may_be_dense_sparse_or_an_operator(jac):
    result = jacfuzz.assert_gradients(mixed, example=START, jac=jac)
    assert ("forward" in result.checked["modes"]) == (jac is operator)


@pytest.mark.parametrize("side", ["forward", "backward"])
def test_both_products_of_an_operator_are_checked(side):
    error = error_of(mixed, START, jac=lambda x: operator(x, **{side: MIXING.T}))
    assert error.modes == ["forward" if side == "forward" else "reverse"]


def test_scipys_own_derivatives_pass_from_a_list():
    rules = dict(jac=optimize.rosen_der, hess=optimize.rosen_hess, hessp=optimize.rosen_hess_prod)
    result = jacfuzz.assert_gradients(optimize.rosen, example=([0, 1, 0, 0],), **rules)
    assert result.checked["orders"] == [1, 2]


@pytest.mark.parametrize("wrong", ["hess", "hessp"])
def test_each_second_derivative_is_checked_and_named(wrong):
    rules = {
        "hess": lambda x, rate: waves_hess(x, rate) * (2 if wrong == "hess" else 1),
        "hessp": lambda x, p, rate: waves_hess(x, rate) @ p * (2 if wrong == "hessp" else 1),
    }
    for given in rules, {wrong: rules[wrong]}:
        assert f"check {wrong}," in error_of(waves, START, 1.0, jac=waves_jac, **given).summary


def test_a_gradient_that_is_right_only_at_the_start_is_blamed_and_not_the_hessian():
    error = error_of(
        lambda x: x @ x, np.zeros(2), jac=lambda x: x, hess=lambda x: 2 * np.eye(len(x))
    )
    assert error.order == 1


def test_the_value_and_the_gradient_may_come_together():
    def both(factor):
        return lambda x, rate: (waves(x, rate), factor * waves_jac(x, rate))

    assert jacfuzz.check(both(1), START, 2.0, jac=True)
    assert "wrong sign" in jacfuzz.check(both(-1), START, 2.0, jac=True).summary


def test_a_python_float_varies_and_the_script_repeats_the_error():
    def lacks_the_rate(x, rate):
        return np.cos(rate * x)

    error = error_of(waves, START, 1.0, jac=lacks_the_rate)
    with pytest.raises(AssertionError):
        exec(error.script, {"waves": waves, "lacks_the_rate": lacks_the_rate})
    assert jacfuzz.replay(waves, error, jac=lacks_the_rate).verdict == "wrong_gradient"
    assert jacfuzz.replay(waves, error, jac=waves_jac)


@pytest.mark.parametrize(
    ("jac", "words"),
    [
        (lambda x: mixed_jac(x).T, "transposed"),
        (lambda x: 3 * mixed_jac(x), "3 times"),
        (lambda x: mixed_jac(x) * x, "taken in log x"),
        (lambda x: mixed_jac(x)[:2], "the shape (2, 3) instead of (3, 3)"),
    ],
)
def test_the_mistake_is_named(jac, words):
    assert words in jacfuzz.check(mixed, np.array([0.3, 0.7, 1.9]), jac=jac).summary


def test_a_reused_buffer_is_an_error_and_a_constant_matrix_is_not():
    buffer = np.empty((3, 3))
    error = error_of(mixed, START, jac=lambda x: np.multiply(MIXING, np.cos(x), out=buffer))
    assert "returns the same array each time" in error.summary
    jacfuzz.assert_gradients(lambda x: MIXING @ x, example=START, jac=lambda x: MIXING)


def test_a_write_to_an_argument_is_an_error_unless_it_is_scratch_space():
    def f(x, other):
        return np.sin(x).sum()

    def g(x, other):
        return x @ other

    def spoils(x, other):
        other *= 2
        return other / 2

    assert "writes to x" in error_of(f, START, START + 1, jac=lambda x, _: np.cos(x, out=x)).summary
    assert "spoils the next call" in error_of(g, START, START + 1, jac=spoils).summary
    assert jacfuzz.check(f, START, START + 1, jac=lambda x, work: np.cos(x, out=work))


@pytest.mark.parametrize("compares", [True, False])
def test_a_cache_has_to_compare_the_point(compares):
    last = []

    def f(x):
        last[:] = [x.copy()]
        return np.sin(x).sum()

    def jac(x):
        return np.cos(x if compares else last[0])

    assert bool(jacfuzz.fuzz(f, example=START, jac=jac, fail_fast=True)) == compares


def test_labels_of_plus_and_minus_one_stay_so():
    labels = np.array([1.0, -1.0, 1.0])
    jacfuzz.assert_gradients(
        lambda x, y: ((1 - y * x) ** 2).sum(), example=(START, labels), jac=lambda x, y: 2 * (x - y)
    )


def test_a_length_that_only_the_value_takes_stays_fixed():
    jacfuzz.assert_gradients(
        lambda p: p[0] * p[-1], example=np.ones(2), jac=lambda p: np.array([p[-1], p[0]])
    )


def test_an_inferred_range_from_0_does_not_make_tiny_values_ordinary():
    def f(p):
        return (p[0] + np.sqrt(p[1])) * (1 if p.min() >= 0 else np.nan)

    def jac(p, floor):
        return np.array([1, 0.5 / np.sqrt(p[1]) if p[1] > floor else np.nan])

    for floor in 1e-8, 0.1:
        result = jacfuzz.fuzz(f, example=np.array([0.0, 2.0]), jac=lambda p, k=floor: jac(p, k))
        assert bool(result) == (floor < 1e-6)
        assert result.errors or result.warnings


def test_few_runs_spend_few_calls():
    calls = []

    def counted(x, rate):
        calls.append(x)
        return waves(x, rate)

    jacfuzz.assert_gradients(counted, example=(START, 2.0), jac=waves_jac, runs=3)
    assert len(calls) < 100


def test_the_example_of_the_docs_fails(docs):
    exec(dict(docs.blocks("python"))["numpy"], names := {})
    with pytest.raises(AssertionError, match="check jac"):
        names["test_waves"]()


def test_a_signature_needs_no_example():
    signature = "x: f64[n], rate: f64[] in 1..2"
    assert jacfuzz.fuzz(waves, signature, jac=waves_jac, hess=waves_hess, runs=50)
    assert not jacfuzz.fuzz(waves, signature, jac=lambda x, rate: np.cos(rate * x), runs=50)


@pytest.mark.parametrize(
    ("rules", "words"),
    [({}, "jac="), ({"jac": "2-point"}, "jac must be a function"), ({"hess": waves_hess}, "jac")],
)
def test_a_missing_derivative_is_refused(rules, words):
    with pytest.raises(TypeError, match=words):
        jacfuzz.check(waves, START, 1.0, **rules)


SUITE = """
import numpy as np
from scipy.optimize import check_grad, least_squares, minimize, root

def bowl(x, c): return ((x - c) ** 4).sum()
def residuals(x): return x**3 - 2
def shifted(x): return x + x**3 - 1
def size(x): return abs(x).sum()

def test_all():
    assert check_grad(bowl, lambda x, c: 4 * (x - c) ** 2, np.ones(2), 0.0) < 1e-5
    least_squares(residuals, [1, 1], lambda x: np.diag(3 * x))
    root(shifted, [1.0, 0.0], jac=lambda x: np.diag(1 + 3 * x**2))
    minimize(size, [1.0, 2.0], jac=np.ones_like, bounds=[(0.5, 3)] * 2)
"""


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_design_matrix_keeps_its_axes(is_sound):
    def loss(w, rows, labels):
        return (np.logaddexp(0, rows @ w) - labels * (rows @ w)).mean()

    def jac(w, rows, labels):
        count = len(labels) if is_sound else 6
        return rows.T @ ((1 + np.tanh(rows @ w / 2)) / 2 - labels) / count

    rows = np.random.default_rng(0).normal(size=(6, 3))
    example = np.zeros(3), rows, np.array([0.0, 1, 1, 0, 1, 0])
    assert bool(jacfuzz.fuzz(loss, example=example, jac=jac)) == is_sound


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_positive_threshold_varies_and_stays_positive(is_sound):
    def huber(x, delta):
        return np.where(abs(x) <= delta, x * x / 2, delta * (abs(x) - delta / 2)).sum()

    def jac(x, delta):
        return np.clip(x, -delta, delta) if is_sound else np.clip(x, -1, 1)

    assert bool(jacfuzz.fuzz(huber, example=(np.array([0.3, -2, 1.5]), 1.0), jac=jac)) == is_sound


def test_the_example_of_an_adapter_shows_its_wrong_sign(root, capsys):
    runpy.run_path(str(root / "examples/adapter.py"))["main"](str(find_program()))
    assert "has the wrong sign" in capsys.readouterr().out


def test_the_plugin_checks_what_scipy_is_given(tmp_path):
    (tmp_path / "test_fit.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-p", "jacfuzz.plugin", "--jacfuzz", "-q"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    for name, status in dict(bowl="ERROR", residuals="ERROR", shifted="ok", size="ok").items():
        assert any(x.split()[:2] == [status, f"test_fit.{name}"] for x in lines), "\n".join(lines)
