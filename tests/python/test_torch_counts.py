"""The numbers of calls that the speed of a check rests on."""

import jacfuzz
import pytest
import torch


class Counted:
    def __init__(self, f):
        self._f, self.calls = f, 0

    def __call__(self, x):
        self.calls += 1
        return self._f(x)


def smooth(x):
    return (x * x.softmax(-1)).tanh()


@pytest.mark.parametrize("shape", [(3, 4), (16, 16), (300, 300)])
def test_a_check_that_passes_takes_few_calls_at_any_size(shape):
    torch.manual_seed(0)
    f = Counted(smooth)
    assert jacfuzz.check(f, torch.randn(shape, dtype=torch.float64))
    assert f.calls <= 50


def test_a_default_run_takes_few_cases_and_few_calls_for_each():
    f = Counted(smooth)
    result = jacfuzz.assert_gradients(f, "x: float[n d]")
    assert result.runs <= 450
    assert not result.warnings
    assert f.calls <= 20 * result.runs


def test_an_error_in_a_large_input_is_located_in_few_calls():
    f = Counted(lambda x: 2 * x.sin() - x.sin().detach())
    assert not jacfuzz.check(f, torch.linspace(1, 2, 250_000, dtype=torch.float64))
    assert f.calls <= 500


def test_a_run_that_fails_at_once_takes_fewer_calls_than_one_that_passes():
    f = Counted(lambda x: 2 * x.sin() - x.sin().detach())
    assert not jacfuzz.fuzz(f, "x: float[n d]", fail_fast=True)
    assert f.calls <= 7000


def test_a_fault_in_a_large_example_is_proved_on_a_corner_of_it():
    large_calls = 0

    def f(x):
        nonlocal large_calls
        large_calls += x.numel() > 10_000
        return 2 * x.sin() - x.sin().detach()

    assert not jacfuzz.fuzz(f, example=torch.randn(40, 500), fail_fast=True)
    assert large_calls <= 40
