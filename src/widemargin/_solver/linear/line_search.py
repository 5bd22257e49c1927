"""How far to go along a direction."""

from collections.abc import Callable

_MOST_TRIALS = 60


def where_level(slope: Callable[[float], float], first: float, last: float) -> float:
    """Return a t in (0, 1) near the minimum of a convex function, given its slopes at 0 and 1."""
    low, high, at_low, at_high = 0.0, 1.0, first, last
    for trial in range(_MOST_TRIALS):
        t = low - at_low * (high - low) / (at_high - at_low)
        if trial % 2:
            # A slope that turns sharply holds the secant back; the minimum may also be very near.
            t = max(t, (low * high) ** 0.5)
        found = slope(t)
        if abs(found) <= -0.1 * first:
            return t
        if found < 0:
            low, at_low = t, found
        else:
            high, at_high = t, found
        if high - low <= 0.01 * high:
            break
    return low
