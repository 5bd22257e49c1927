"""What held-out decision values cost. Each loss is a mean negative log-likelihood.

Both fit a scale of their own, so one penalty on the parameters suits all data. The loss is least
in that scale, which therefore adds nothing to the gradient. They take weights that sum to 1, and
return each row's cost and the gradient of the mean cost.
"""

import numpy as np
from scipy.optimize import brentq

from widemargin._support.arrays import Floats, Integers

# Of the targets' variance: errors below this are not worth a larger C.
_NEGLIGIBLE = 1e-5
_LOG_SHARPNESS = (-5.0, 5.0)


def squared(errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The loss is ½ log(mean squared error)."""
    squares = errors**2 + _NEGLIGIBLE
    mean = weights @ squares
    return (np.log(mean) + squares / mean - 1) / 2, weights * errors / mean


def squares_in(costs: Floats, loss: float) -> Floats:
    """Return the squared errors from which `squared` made these costs."""
    return np.exp(2 * loss) * (2 * (costs - loss) + 1)


def logistic(margins: Floats, owners: Integers, weights: Floats) -> tuple[Floats, Floats]:
    """A row costs log(1 + Σ exp(-s margin)), with the one s that is best for all.

    It owns one margin for each rival class. A small charge on s keeps that finite when no margin
    is negative.
    """
    charge = 0.1 / len(weights)
    worst = np.zeros(len(weights))
    np.minimum.at(worst, owners, margins)
    above = margins - worst[owners]

    def at(sharpness: float) -> tuple[Floats, Floats]:
        terms = np.exp(-sharpness * above)
        totals: Floats = np.exp(sharpness * worst)
        totals += np.bincount(owners, terms, len(weights))
        return totals, -terms * (weights / totals)[owners]

    def slope(log_sharpness: float) -> float:
        return float(at(np.exp(log_sharpness))[1] @ margins + charge)

    least, most = _LOG_SHARPNESS
    best = least if slope(least) >= 0 else most if slope(most) <= 0 else None
    if best is None:
        # SciPy keeps its function in a reference cycle, but not the arguments.
        best = brentq(lambda x, function: function(x), least, most, args=(slope,))
    sharpness = np.exp(best)
    totals, pulls = at(sharpness)
    return np.log(totals) + sharpness * (charge - worst), sharpness * pulls
