"""The solver loop, which is the same for every formulation and every engine."""

from collections.abc import Callable

from widemargin._engines.base import Descent
from widemargin._solver.ledger import Ledger


def descend(
    descent: Descent, ledger: Ledger, *, shrinking: bool, report: Callable[[Ledger], None]
) -> None:
    """Advance every running problem until the ledger gives it a status."""
    running = ledger.running()
    while running.size:
        ledger.note(running, descent.standing(running))
        if ledger.clock.wants_rehearsal():
            ledger.note(running, descent.recheck(running, ledger.recheck_tol(running)))
            ledger.clock.end_rehearsal()
        ripe = ledger.ripe(running)
        if ripe.size:
            ledger.note(ripe, descent.recheck(ripe, ledger.recheck_tol(ripe)))
            ledger.judge(ripe)
            running = ledger.running()
        if not running.size:
            return
        report(ledger)

        if shrinking:
            descent.shrink(running)
        descent.select(running)
        advance = descent.solve_blocks(running, ledger.tol[running], ledger.steps_left(running))
        descent.update(running)
        ledger.record(running, advance)
        ledger.clock.end_round()
