"""The solver loop, which is the same for every formulation and every engine."""

from collections.abc import Callable

from widemargin._engines.base import Descent
from widemargin._solver.convergence import ConvergenceMonitor


def descend(
    descent: Descent,
    monitor: ConvergenceMonitor,
    *,
    shrinking: bool,
    report: Callable[[ConvergenceMonitor], None],
) -> None:
    """Advance every running problem until the ledger gives it a status."""
    running = monitor.running()
    while running.size:
        monitor.note(running, descent.kkt_violation(running))
        if monitor.clock.wants_trial_recheck():
            monitor.note(running, descent.recheck(running, monitor.recheck_tol(running)))
            monitor.clock.end_trial_recheck()
        candidates = monitor.candidates(running)
        if candidates.size:
            monitor.note(candidates, descent.recheck(candidates, monitor.recheck_tol(candidates)))
            monitor.judge(candidates)
            running = monitor.running()
        if not running.size:
            return
        report(monitor)

        if shrinking:
            descent.shrink(running)
        descent.select(running)
        advance = descent.solve_blocks(running, monitor.tol[running], monitor.steps_left(running))
        descent.update(running)
        monitor.record(running, advance)
        monitor.clock.end_round()
