"""The core's stopping rule by hand, and its measures of optimality against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from widemargin._engines.base import Advance, KktViolation
from widemargin._engines.problem import Balance, Point, Problems, dual_objective, objectives
from widemargin._solver.audit import plain_balance, plain_gap
from widemargin._solver.certificate import MAX_ITER, OPTIMAL, STALLED
from widemargin._solver.loop import RUNNING, ConvergenceMonitor

ONE = np.array([0])


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("seed", range(10))
def test_the_cores_balance_and_objectives_are_numpys(seed, groups, instruction_set):
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *(2 * rng.integers(1, 6, size=20))])
    size = starts[-1]
    low, high = -rng.choice([0, 1.0], size), rng.choice([0.5, 2, np.inf], size)
    beta = np.clip(rng.normal(scale=2, size=size), low, high)
    group = (np.arange(size) % groups).astype(np.uint8)
    rows, linear = np.arange(size, dtype=np.int32), rng.normal(size=size)
    problems = Problems(starts, rows, linear, low, high, group, beta)
    point = Point(beta, rng.normal(size=size))

    found, plain = Balance.at(problems, point), plain_balance(problems, point)
    assert_array_equal(found.top, plain.top)
    assert_array_equal(found.bottom, plain.bottom)
    assert_allclose(found.offsets, plain.offsets, atol=1e-14)
    dual, gap = objectives(problems, point, plain.offsets)
    assert_allclose(dual, dual_objective(problems, point), atol=1e-13)
    assert_allclose(gap, plain_gap(problems, point, plain.offsets), atol=1e-13)


def after_a_round(ledger, violation, rounding=0.0, steps=10, decrease=1.0):
    ledger.note(ONE, KktViolation(np.array([violation]), np.array([rounding])))
    ledger.record(ONE, Advance(np.array([steps]), np.array([decrease])))
    ledger.judge(ledger.candidates(ONE))
    return ledger.status[0]


@pytest.mark.parametrize(
    ("last_round", "status"),
    [
        ({"violation": 2e-3}, RUNNING),
        ({"violation": 1e-3}, OPTIMAL),
        ({"violation": 1e-3, "steps": 90}, OPTIMAL),
        ({"violation": 2e-3, "steps": 90}, MAX_ITER),
        ({"violation": 1e-4, "rounding": 5e-4}, STALLED),
        ({"violation": 9.0, "rounding": 3.0}, STALLED),
        ({"violation": np.nan}, STALLED),
    ],
)
def test_only_a_violation_that_rounding_cannot_hide_is_optimal(last_round, status):
    ledger = ConvergenceMonitor(np.array([1e-3]), max_iter=100)
    assert after_a_round(ledger, 2.0) == RUNNING
    assert after_a_round(ledger, **last_round) == status


def test_rounds_that_lower_nothing_end_as_stalled():
    ledger = ConvergenceMonitor(np.array([1e-3]), max_iter=-1)
    assert {after_a_round(ledger, 2.0) for _ in range(100)} == {RUNNING}
    statuses = [after_a_round(ledger, 2.0, decrease=0.0) for _ in range(30)]
    assert statuses == [RUNNING] * 29 + [STALLED]
