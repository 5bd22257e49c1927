"""On a worker: one problem's variables on the rows of one shard, with their gains.

The client calls these steps. It names variables by their places in the whole problem, and sends
the same lists to every shard, so each picks out its own.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin._engines.dask.offers import Offer, Request, greatest, worst_violators
from widemargin._support.arrays import Flags, Floats, Integers

# The variables whose gains a sum goes to: these two sets, or a shelf by its number.
ACTIVE, DOUBTFUL = -1, -2
# In place of a scope: the sum is a seed's kernel with the active variables, for the next offer.
LIKENESS = -3


@dataclass
class Scope:
    variables: Integers
    rows: Integers  # theirs, each once
    places: Integers  # each variable's place in `rows`
    panels: list[Any] | None = None  # the rows as the kernel takes them, if there is room


@dataclass
class Part:
    names: Integers  # each variable's place in the problem, in rising order
    rows: Integers  # in the shard
    linear: Floats
    low: Floats
    high: Floats
    group: NDArray[np.uint8]
    beta: Floats
    neg_gradient: Floats
    error: Floats  # how far each gain may be from the truth
    is_exact: Flags  # whether it was computed afresh in float64, so that no better can be had
    scopes: dict[int, Scope] = field(default_factory=dict)
    drift: float = 0.0
    likeness: Floats | None = None

    def activate_all(self) -> None:
        self.scopes = {ACTIVE: self._scope(np.arange(len(self.names)))}

    def move(self, names: Integers, beta: Floats) -> None:
        own, variables = self._find(names)
        self.beta[variables] = beta[own]

    def lower_neg_gradients(self, scope: Scope, sums: Floats, errors: Floats) -> None:
        at = scope.variables
        self.neg_gradient[at] = neg_gradient = self.neg_gradient[at] - sums[scope.places]
        self.error[at] += errors[scope.places] + 2.0**-53 * np.abs(neg_gradient)
        self.is_exact[at] = False
        self.drift = max(self.drift, errors.max())

    def reset(self, number: int) -> None:
        """Take a scope's gains back to those of β = 0."""
        at = self.scopes[number].variables
        self.neg_gradient[at], self.error[at] = -self.linear[at], 2.0**-53 * np.abs(self.linear[at])

    def certify(self, number: int) -> None:
        """Note that a scope's gains have just been computed afresh in float64."""
        self.is_exact[self.scopes[number].variables] = True
        self.scopes.pop(DOUBTFUL, None)

    def stretch(self, factor: float) -> None:
        at = self.scopes[ACTIVE].variables
        self.beta[at] *= factor
        self.neg_gradient[at] = factor * (self.neg_gradient[at] + self.linear[at]) - self.linear[at]
        self.error[at] = factor * self.error[at] + 2.0**-52 * np.abs(self.neg_gradient[at])
        self.is_exact[at] = False

    def shelve(self, number: int, top: Floats, bottom: Floats, working: Integers) -> None:
        """Set aside the variables that no other would gain by trading with."""
        active = self.scopes[ACTIVE]
        stays = self._is_needed(active, top, bottom, self._find(working)[1])
        self.scopes[number] = self._scope(active.variables[~stays])
        self.scopes[ACTIVE] = self._scope(active.variables[stays])

    def offer(self, request: Request) -> Offer:
        active = self.scopes[ACTIVE]
        at = active.variables
        names, beta, neg_gradient, group = (
            self.names[at],
            self.beta[at],
            self.neg_gradient[at],
            self.group[at],
        )
        rises, falls = beta < self.high[at], beta > self.low[at]
        chosen = np.zeros(len(at), bool)
        chosen[np.searchsorted(at, self._find(request.kept)[1])] = True
        is_eligible = ~chosen & (names % request.thinning == request.turn % request.thinning)
        top, bottom, free = np.full(2, -np.inf), np.full(2, np.inf), np.zeros((2, 2))
        for number in range(int(group.max(initial=0)) + 1):
            up, down = rises & (group == number), falls & (group == number)
            if up.any():
                best = np.where(up, neg_gradient, -np.inf).argmax()
                chosen[best], top[number] = True, neg_gradient[best]
            if down.any():
                best = np.where(down, neg_gradient, np.inf).argmin()
                chosen[best], bottom[number] = True, neg_gradient[best]
            free[:, number] = neg_gradient[up & down].sum(), np.count_nonzero(up & down)
            up, down = up & is_eligible, down & is_eligible
            chosen |= worst_violators(names, neg_gradient, up, down, request.wanted)

        likeness, unsettled = np.zeros(len(at)), np.empty(0, np.intp)
        if self.likeness is not None:
            excess = neg_gradient - request.offsets[group]
            unsettled = np.flatnonzero((rises & (excess >= 0)) | (falls & (excess <= 0)))
            likeness[unsettled] = own = self.likeness[unsettled]
            chosen[unsettled[greatest(own, names[unsettled], request.neighbours)]] = True
        is_idle = ~self._is_needed(active, request.top, request.bottom)
        drift, self.drift, self.likeness = self.drift, 0.0, None
        return Offer(
            top,
            bottom,
            names[chosen],
            neg_gradient[chosen],
            likeness[chosen],
            rounding=self.error[at[rises & falls]].max(initial=0),
            drift=drift,
            free=free,
            active=int(np.count_nonzero(rises | falls)),
            idle=int(np.count_nonzero((rises | falls) & is_idle)),
            unsettled=len(unsettled),
            all_likeness=likeness.sum(),
            curvature=-(beta * (neg_gradient + self.linear[at])).sum(),
        )

    def review(self, top: Floats, bottom: Floats, tol: float, share: float) -> tuple[int, float]:
        """Reset the gains that might be violations and are not known well enough.

        `share` is how much of a float32 bound to believe. Return their number, and the greatest
        error of the other gains that might be violations.
        """
        doubt = self.error * np.where(self.is_exact, 1, share)
        least, most = np.minimum(top, bottom)[self.group], np.maximum(top, bottom)[self.group]
        rises, falls = self.beta < self.high, self.beta > self.low

        def might_violate(error: Floats) -> Flags:
            # Negated, so that a gain which has overflowed counts too.
            return (rises & ~(self.neg_gradient + error < least)) | (
                falls & ~(self.neg_gradient - error > most)
            )

        matters, is_known = might_violate(doubt), self.is_exact | (doubt <= 0.1 * tol)
        rounding = doubt[matters & is_known].max(initial=0)
        if (matters & ~is_known).any():
            # Recomputing moves the extremes. A wider net spares a second pass over the support.
            matters = might_violate(1.1 * doubt + tol)
        self.scopes[DOUBTFUL] = self._scope(np.flatnonzero(matters & ~is_known))
        self.reset(DOUBTFUL)
        return len(self.scopes[DOUBTFUL].variables), rounding

    def neg_gradients(self) -> tuple[Integers, Floats, Floats]:
        return self.names, self.neg_gradient, self.error

    def _is_needed(
        self, active: Scope, top: Floats, bottom: Floats, working: Integers | None = None
    ) -> Flags:
        at = active.variables
        beta, neg_gradient, group = self.beta[at], self.neg_gradient[at], self.group[at]
        rises, falls = beta < self.high[at], beta > self.low[at]
        stays = (rises & (falls | (neg_gradient >= bottom[group]))) | (
            falls & (neg_gradient <= top[group])
        )
        if working is not None:
            stays[np.searchsorted(at, working)] = True
        # A twin costs nothing to keep, and a whole kernel row to restore.
        row_stays = np.zeros(len(active.rows), bool)
        row_stays[active.places[stays]] = True
        return row_stays[active.places]

    def _scope(self, variables: Integers) -> Scope:
        return Scope(variables, *np.unique(self.rows[variables], return_inverse=True))

    def _find(self, names: Integers) -> tuple[Flags, Integers]:
        """Say which of these variables are here, and where."""
        places = np.searchsorted(self.names, names)
        own = places < len(self.names)
        own[own] = self.names[places[own]] == names[own]
        return own, places[own]
