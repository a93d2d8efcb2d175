"""Complex and sparse arguments, and those on a set."""

import jacfuzz
import numpy as np
import pytest


@pytest.fixture
def adapter(framework):
    from jacfuzz import frameworks

    return frameworks.load(framework)


def conjugate(adapter, z):
    parts = adapter.parts.algebra.as_real(z)
    return adapter.parts.algebra.as_complex(
        parts * adapter.tensor(np.array([1.0, -1.0]), adapter.dtype(parts))
    )


def square(kit, adapter, conjugates):
    return kit.custom(
        lambda z: z * z, lambda g, z: 2 * g * (conjugate(adapter, z) if conjugates else z)
    )


def test_a_complex_rule_must_follow_its_frameworks_convention(kit, adapter):
    conjugates = adapter.name != "jax"
    jacfuzz.assert_gradients(square(kit, adapter, conjugates), "z: complex[2] in -3..3", runs=40)
    wrong = square(kit, adapter, not conjugates)
    with pytest.raises(AssertionError, match=r"z\.(real|imag)\[.*a conjugate is missing"):
        jacfuzz.assert_gradients(wrong, "z: c64[2]", runs=40)


def test_check_differentiates_a_complex_argument_and_its_script_replays(kit, adapter, capsys):
    z = adapter.parts.algebra.as_complex(kit.tensor([[1.0, 2.0], [0.5, -1.0]], "float32"))
    wrong = square(kit, adapter, adapter.name == "jax")

    def f(x, z):
        return kit.sin(x), wrong(z)

    report = jacfuzz.check(f, kit.tensor([0.5], "float32"), z)
    assert report.verdict == "wrong_gradient"
    with pytest.raises(AssertionError):
        exec(report.script, {"f": f})
    assert "wrong_gradient" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("signature", "distance"),
    [
        ("x: float[2 4] unit", lambda x: abs(np.linalg.norm(x, axis=-1) - 1).max()),
        ("x: float[2 3] simplex", lambda x: max(abs(x.sum(-1) - 1).max(), -1e9 * x.min())),
        ("x: float[3 3] rotation", lambda x: abs(x @ x.T - np.eye(3)).max()),
    ],
)
def test_the_function_sees_only_points_of_the_set(kit, adapter, signature, distance):
    seen = []

    def f(x):
        if not kit.transformed(x):
            seen.append(adapter.numbers(x))
        return kit.sin(x)

    jacfuzz.assert_gradients(f, signature, runs=40, modes="reverse")
    if adapter.name == "jax":  # Its queries are compiled.
        wrong = kit.custom(f, lambda g, x: g)
        [report] = jacfuzz.fuzz(wrong, signature, runs=5, fail_fast=True).errors
        assert not jacfuzz.replay(wrong, report)
        assert report.to_dict()["case"]["inputs"][0]["set"] == signature.split()[-1]
    assert len(seen) > 20 and max(map(distance, seen)) < 1e-5


@pytest.mark.parametrize(
    ("signature", "normal"),
    [
        ("x: float[3] unit", lambda x: x),
        ("x: float[3] simplex", lambda x: 1.0),
        ("x: float[3 3] rotation", lambda x: x),
    ],
)
def test_only_derivatives_along_the_set_are_judged(kit, adapter, signature, normal):
    if "rotation" in signature and adapter.name != "torch":
        pytest.skip("it takes a minute, and the test above has this framework's rotations")
    across = kit.custom(
        kit.sin,
        lambda g, x: g * kit.cos(x) + adapter.parts.algebra.sum_last(g, len(g.shape)) * normal(x),
    )
    jacfuzz.assert_gradients(across, signature, runs=24)
    along = kit.custom(kit.sin, lambda g, x: 1.5 * g * kit.cos(x))
    [report] = jacfuzz.fuzz(along, signature, runs=10, fail_fast=True).errors
    assert jacfuzz.replay(along, report).verdict == "wrong_gradient"
    assert jacfuzz.replay(across, report).verdict == "ok"


def test_the_slope_into_the_simplex_is_judged_at_its_edge(kit):
    f = kit.custom(kit.exp, lambda g, p: kit.where(p == 0, 0 * g, g * kit.exp(p)))
    [report] = jacfuzz.fuzz(f, "p: float[3] simplex", runs=100, fail_fast=True).errors
    assert 0 in report.to_dict()["case"]["inputs"][0]["data"]


def test_a_small_angle_branch_must_have_the_slope_around_it(kit):
    def rotation_vector(limit):
        def f(q):
            w, v = q[:1], q[1:]
            near = v[:1] * v[:1] + v[1:] * v[1:] < 1e-12
            return v * kit.where(near, limit(w), 2 * w)

        return f

    jacfuzz.assert_gradients(rotation_vector(lambda w: 2 * w), "q: float[3] unit", runs=150)
    with pytest.raises(AssertionError, match="narrow branch"):
        jacfuzz.assert_gradients(rotation_vector(lambda w: 2 + 0 * w), "q: float[3] unit", runs=400)


def test_the_stored_entries_of_a_sparse_argument_are_differentiated(kit, adapter):
    def f(rule):
        def call(a):
            assert adapter.parts.algebra.is_sparse(a)
            return rule(adapter.parts.algebra.dense(a))

        return call

    jacfuzz.assert_gradients(f(kit.sin), "a: float[2 3] in -3..3 sparse", runs=12)
    wrong = f(kit.custom(kit.sin, lambda g, x: g))
    assert jacfuzz.fuzz(wrong, "a: float[2 3] sparse", runs=5, fail_fast=True).errors
    a = adapter.parts.algebra.as_sparse(
        kit.tensor([[0.0, 1.0], [2.0, 0.0]], "float32"), np.array([[0, 1], [1, 0]])
    )
    assert jacfuzz.check(wrong, a).verdict == "wrong_gradient"
    assert jacfuzz.check(f(kit.sin), a).verdict == "ok"


def test_a_surrogate_names_the_derivative_that_is_meant(kit):
    def sign(slope):
        return kit.custom(lambda x: kit.where(x > 0, 1 + 0 * x, 0 * x), lambda g, x: g * slope(x))

    signature = "x: float[3] in -3..3"
    assert jacfuzz.fuzz(sign(kit.cos), signature, runs=5, fail_fast=True).errors
    jacfuzz.assert_gradients(sign(kit.cos), signature, surrogate=kit.sin, runs=40)
    with pytest.raises(AssertionError, match="surrogate="):
        jacfuzz.assert_gradients(sign(kit.sin), signature, surrogate=kit.sin, runs=40)
