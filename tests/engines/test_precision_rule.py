"""The rule, shared by all engines, that moves a problem from float32 to float64."""

import math

import pytest

from widemargin import _native


@pytest.fixture
def rule():
    return _native.core().PrecisionRule()


@pytest.mark.parametrize(
    ("tol", "widest", "unit_error", "stays"),
    [
        (1e-3, 1.0, 1e-6, True),
        (1e-6, 1.0, 1e-6, False),
        (1e-3, 1e6, 1e-6, False),
        (1e-3, 1e-9, 1e-6, False),
        (1e-3, math.inf, 0.0, False),
        (1e-3, 1.0, math.inf, False),
    ],
)
def test_a_tiny_tol_or_an_extreme_problem_starts_in_float64(rule, tol, widest, unit_error, stays):
    rule.note_problem(tol, widest, unit_error)
    assert rule.is_float32 == stays


def test_float64_is_for_good(rule):
    rule.note_block(has_succeeded=False)
    rule.note_block(has_succeeded=True)
    rule.note_problem(1e-3, 1.0, 1e-6)
    assert not rule.is_float32


@pytest.mark.parametrize(
    ("fall", "bound", "sweep_rounds", "stays"),
    [
        (1, 1.0, 0, False),
        (1, math.inf, 0, False),
        (0.99, 1.0, 0, True),
        (1, 1e-6, 0, True),
        (1, 1.0, 200, True),
    ],
)
def test_float32_is_blamed_for_a_flat_violation_only_if_noise_could_cause_it(
    rule, fall, bound, sweep_rounds, stays
):
    for count in range(300):
        rule.note_round(0.01 * fall**count, bound, sweep_rounds)
    assert rule.is_float32 == stays


@pytest.mark.parametrize(("was_shrunk", "allowed"), [(False, 4), (True, 16)])
def test_only_so_many_rechecks_may_fail(rule, was_shrunk, allowed):
    for _ in range(allowed):
        rule.note_recheck(2e-3, 1e-3, was_shrunk)
        rule.note_recheck(1e-3, 1e-3, was_shrunk)
    assert rule.is_float32
    rule.note_recheck(2e-3, 1e-3, was_shrunk)
    assert not rule.is_float32


def test_a_round_whose_error_rivals_the_violation_ends_float32(rule):
    rule.note_added_error(0.01, 0.1)
    assert rule.is_float32
    rule.note_added_error(0.01, 10.0)
    assert not rule.is_float32
