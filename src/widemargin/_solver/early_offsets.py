"""The intercept of a problem that was stopped on its way."""

import numpy as np

from widemargin._engines.problem import Point, Problems
from widemargin._support.arrays import Flags, Floats


def early_offsets(problems: Problems, point: Point, offsets: Floats, stopped: Flags) -> Floats:
    """Replace the levels of the stopped problems by those that make the primal objective least.

    Far from the optimum the free variables disagree, and their mean gain can put nearly every row
    on one side. The best level is where the room to rise above it equals the room to fall below.
    With infinite bounds there is no such place, and the levels stay.
    """
    offsets, width = offsets.copy(), problems.high - problems.low
    stopped = stopped & np.isfinite(problems.total(width + point.neg_gradient))
    if not stopped.any():
        return offsets
    for group, line in enumerate(offsets):
        member = problems.group == group
        places = np.flatnonzero(member & stopped[problems.owners])
        places = places[np.lexsort((-point.neg_gradient[places], problems.owners[places]))]
        owner = problems.owners[places]
        whole = problems.total(np.where(member, width, 0))
        wanted = problems.total(np.where(member, point.beta - problems.low, 0))
        # Filling the variables from the greatest gain down, the level is where their sum runs out.
        share = width[places] / whole[owner]
        before = share.cumsum() - share
        before -= before[np.searchsorted(owner, owner)]
        takes_some = before < wanted[owner] / whole[owner]
        reached = np.bincount(owner[takes_some], minlength=len(problems))
        first = np.searchsorted(owner, np.flatnonzero(stopped))
        line[stopped] = point.neg_gradient[places[first + np.maximum(reached[stopped] - 1, 0)]]
    return offsets
