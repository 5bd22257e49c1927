"""Each way of saving kernel values, against the plain engine and float64 formulas."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, gram
from scipy import sparse

from widemargin import SVC, _native, certify
from widemargin._engines.cpu import CpuEngine
from widemargin._engines.problem import dual_objective
from widemargin._solver.certificate import DUAL, OPTIMAL, STATUS
from widemargin._solver.formulations import CClassification, NuClassification, OneClass
from widemargin._solver.held_out import hold_out
from widemargin._solver.settings import Settings
from widemargin._solver.solver import Solver
from widemargin._solver.starts import coarsely_started, group_sums
from widemargin._solver.training import TrainingSet
from widemargin._support.deadline import NEVER
from widemargin.kernels import RBF

TOL = 1e-3


def islands():
    """Clusters whose gaps run from nothing to far beyond the kernel's reach."""
    X, y = dataset("SVC", 2400, 3)
    X[:, 2] = X[:, 2] / 4 + 0.25 * np.random.default_rng(0).integers(16, size=len(y)) ** 2
    return X, y, 1.0


def copies(convert=np.asarray):
    X, y = dataset("SVC", 2100)
    return convert(np.round(X)), y, 0.3


def wide(rows, classes, zeros=0.0):
    X, y = dataset("SVC", rows, 100 if zeros == 0 else 400, classes)
    X[:, :2] *= 3
    X[:, 2:] *= np.random.default_rng(0).random(X[:, 2:].shape) >= zeros
    return X, y, 0.01


CASES = {
    "islands": (islands, ["pruned_gram"]),
    "copies": (copies, ["distinct_gram"]),
    "sparse copies": (lambda: copies(sparse.csr_array), ["distinct_gram"]),
    "wide": (lambda: wide(2400, 3), ["cached_gram"]),
    "wide, mostly zero": (lambda: wide(2100, 2, 0.75), ["cached_gram"]),
    "wide, small classes": (lambda: wide(2090, 9), ["class_block_gram"]),
    "wide and few": (lambda: wide(1200, 2), ["stored_gram"]),
    "very wide and few": (lambda: wide(700, 3, 0.01), ["stored_gram"]),
    "many small classes": (lambda: (*dataset("SVC", 300, 4, 12), 0.3), ["stored_gram"]),
    "none": (lambda: (*dataset("SVC", 2100), 0.3), []),
}


class Spy:
    """The core, with a record of the matrices that it has made."""

    def __init__(self):
        self.made = []

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(_native.core(), name)(*arguments)
            self.made += [name] * (result is not None and "_gram" in name)
            return result

        return call if "_gram" in name else getattr(_native.core(), name)


def prepare(X, y, gamma, *, shortcuts, threads=2, cache_bytes=2**25):
    training = TrainingSet.by_class(y, np.ones(len(y)), ())
    settings = {"sums_to_zero": True, "tol": TOL, "threads": threads, "cache_bytes": cache_bytes}
    engine = CpuEngine(X, training.rows, RBF(gamma), **settings)
    engine._core = spy = Spy()
    if shortcuts:
        engine.take_shortcuts(training.rows, training.class_sizes, 2**18)
    return engine, training, spy.made


def solver_on(engine):
    return Solver(engine, RBF(), Settings(TOL), batch_entries=2**18)


def solve(engine, training, formulation, entries=2**18):
    solver = solver_on(engine)
    return [solver.solve(formulation, batch.samples) for batch in training.batches(entries)]


def assert_gradient_is_true(solution, K):
    problems, point = solution.problems, solution.point
    assert (solution.table[:, STATUS] == OPTIMAL).all()
    for first, last in zip(problems.starts[:-1], problems.starts[1:], strict=True):
        own, rows = slice(first, last), problems.rows[first:last]
        truth = -problems.linear[own] - K[np.ix_(rows, rows)] @ point.beta[own]
        assert (np.abs(point.neg_gradient[own] - truth) <= point.error[own] + 1e-11).all()


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_shortcut_is_chosen_from_the_data_and_changes_no_answer(case):
    make, expected = CASES[case]
    data = X, _, gamma = make()
    engine, training, made = prepare(*data, shortcuts=True)
    assert made == expected
    (found,) = solve(engine, training, CClassification(2))
    (plain,) = solve(*prepare(*data, shortcuts=False)[:2], CClassification(2))
    assert_gradient_is_true(found, gram(X, X, gamma=gamma))
    assert_allclose(found.table[:, DUAL], plain.table[:, DUAL], rtol=1e-5)
    (alone,) = solve(*prepare(*data, shortcuts=True, threads=1)[:2], CClassification(2))
    assert_array_equal(found.coefficients, alone.coefficients)


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [0.3, 3, 12])
@pytest.mark.parametrize("case", ["wide", "wide, small classes"])
def test_kept_entries_outlive_a_batch_and_give_way_in_a_small_cache(case, megabytes):
    data = X, _, gamma = CASES[case][0]()
    engine, training, _ = prepare(*data, shortcuts=True, cache_bytes=int(megabytes * 2**20))
    K = gram(X, X, gamma=gamma)
    for solution in solve(engine, training, NuClassification(0.2), entries=2000):
        assert_gradient_is_true(solution, K)


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_what_pruning_drops_is_within_the_error(tol, instruction_set):
    X, y, gamma = islands()
    engine, training, _ = prepare(X, y, gamma, shortcuts=True)
    problems = CClassification(1).pose(next(training.batches(1)).samples)
    # Rows far from the only terms get nothing but what was dropped.
    start = np.where(X[problems.rows, 2] < 1, problems.high, 0)
    problems = replace(problems, start=start, linear=0 * start)
    point = engine.start(problems, np.array([tol])).point()
    truth = -gram(X[problems.rows], X[problems.rows], gamma=gamma) @ start
    assert ((point.neg_gradient == 0) & (truth < 0)).sum() > 100
    assert (np.abs(point.neg_gradient - truth) <= point.error + 1e-12 * np.abs(truth)).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("C", "tol"), [(1e10, 1e-3), (1e6, 1e-6), (1e3, 1e-9), (1, 1e-9)])
def test_copies_that_cancel_do_not_hide_their_rounding(C, tol):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(20_000, 3)) * 1.0, rng.integers(2, size=20_000)
    model = SVC(C=C, tol=tol).fit(X, y)
    if C == 1 or model.certificate_.status == "optimal":
        assert certify(model, X, y).status == "optimal"


def test_more_free_variables_than_a_block_holds():
    rng = np.random.default_rng(0)
    X, y = rng.random((3200, 3)), rng.integers(2, size=3200)
    (found,) = solve(*prepare(X, y, 400, shortcuts=False)[:2], CClassification(10))
    assert ((found.point.beta != 0) & (np.abs(found.point.beta) < 10)).sum() > 2200
    assert_gradient_is_true(found, gram(X, X, gamma=400))
    (alone,) = solve(*prepare(X, y, 400, shortcuts=False, threads=1)[:2], CClassification(10))
    assert_array_equal(found.coefficients, alone.coefficients)


@pytest.mark.slow
def test_sets_solved_side_by_side_never_undo_progress():
    one, tol, takes_back = np.array([0]), np.array([TOL]), False
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y, gamma = rng.normal(size=(6000, 10)), rng.integers(2, size=6000), 0.6 - seed % 2 / 10
        engine, training, _ = prepare(X, y, gamma, shortcuts=False)
        problems = CClassification(10).pose(next(training.batches(1)).samples)
        descent = engine.start(problems, tol)
        beta, duals, moves = descent.point().beta, [0.0], []
        while descent.kkt_violation(one).violation[0] > 10 * TOL:
            before = beta.copy()
            descent.select(one)
            descent.solve_blocks(one, tol, np.array([2**40]))
            moves.append(np.count_nonzero(beta != before))
            descent.update(one)
            takes_back |= np.count_nonzero(beta != before) < moves[-1]
            duals.append(dual_objective(problems, descent.point())[0])
        assert max(moves) > 2048  # which is more than one set holds
        assert (np.diff(duals) > -1e-6 * duals[-1]).all()
        assert abs(beta.sum()) < 1e-8
        point, rows = descent.point(), X[problems.rows]
        truth = -problems.linear[::7] - gram(rows[::7], rows, gamma=gamma) @ beta
        assert (np.abs(point.neg_gradient[::7] - truth) <= point.error[::7]).all()
        if takes_back:
            break
    assert takes_back


@pytest.mark.parametrize(
    ("formulation", "classes"), [(OneClass(0.4), 1), (NuClassification(0.5), 3)]
)
def test_a_coarse_start_is_feasible_and_nearer_the_optimum(formulation, classes):
    X, y = dataset("SVC", 8000 if classes == 1 else 10_500, classes=classes)
    engine, training, _ = prepare(X, y, 0.2, shortcuts=False)
    if classes == 1:
        training = TrainingSet.whole(
            np.ones(len(y)), np.random.default_rng(0).uniform(1, 2, len(y))
        )
    samples = next(training.batches(2**18)).samples
    cold = formulation.pose(samples)
    coarse = coarsely_started(engine, cold, NEVER)
    assert_allclose(group_sums(coarse), group_sums(cold), rtol=1e-12)
    assert ((cold.low <= coarse.start) & (coarse.start <= cold.high)).all()

    best, found = (solver_on(engine).solve(formulation, samples, warm=w) for w in (cold, None))
    assert_allclose(found.table[:, DUAL], best.table[:, DUAL], rtol=1e-5)
    assert found.steps.sum() < best.steps.sum()
    tol = np.full(len(cold), TOL)
    before, after = (
        best.table[:, DUAL] - dual_objective(each, engine.start(each, tol).point())
        for each in (cold, coarse)
    )
    assert (after < before / 10).all()


def test_a_held_out_row_ends_with_a_gain_that_is_within_the_tolerance():
    X, y = dataset("SVC", 1500)
    engine, training, _ = prepare(X, y, 0.3, shortcuts=False)
    formulation = CClassification(300)
    whole = formulation.pose(next(training.batches(1)).samples)
    held = np.arange(len(y)) % 5 == 0
    fold = hold_out(whole, held, np.ones(len(y)))
    solver = solver_on(engine)
    point = solver.cross_validate(formulation, fold, np.array([TOL])).point
    truth = -fold.linear - gram(X[fold.rows], X[fold.rows], gamma=0.3) @ point.beta
    assert point.error[~held].max() > 10 * TOL
    assert max(np.abs(point.neg_gradient - truth)[held].max(), point.error[held].max()) <= TOL / 2


@pytest.mark.parametrize(("seconds", "expected"), [(0.001, []), (10, ["stored_gram"])])
def test_a_matrix_is_stored_only_if_there_is_time_for_all_of_it(seconds, expected):
    engine, training, made = prepare(*wide(1200, 2), shortcuts=False)
    engine.take_shortcuts(training.rows, training.class_sizes, 2**18, seconds)
    assert made == expected
