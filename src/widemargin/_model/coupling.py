"""From the decision values of class pairs to a probability for each class."""

import numpy as np
import scipy  # scipy.special loads on first use

from widemargin._support.arrays import Floats

# With three or more classes, no pair is surer than this. LIBSVM uses the same bound.
_LEAST_PROBABILITY = 1e-7


def probabilities(values: Floats, sigmoids: Floats, classes: int) -> Floats:
    """Return (rows, classes), given decision values, (pairs, rows), and the sigmoids' (A, B)."""
    if classes == 2:
        return scipy.special.expit(_logits(values, sigmoids, classes) * [1, -1])
    return couple(wins_of(values, sigmoids, classes), classes)


def log_probabilities(values: Floats, sigmoids: Floats, classes: int) -> Floats:
    if classes == 2:
        return scipy.special.log_expit(_logits(values, sigmoids, classes) * [1, -1])
    return np.log(probabilities(values, sigmoids, classes))


def wins_of(values: Floats, sigmoids: Floats, classes: int) -> Floats:
    """Return the probability of each pair's first class, (rows, pairs)."""
    wins = scipy.special.expit(_logits(values, sigmoids, classes))
    return np.clip(wins, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)


def couple(wins: Floats, classes: int) -> Floats:
    """Return the p that sums to 1 and minimises Σ (rⱼᵢpᵢ - rᵢⱼpⱼ)², for each row.

    `wins` is (rows, pairs): the probability rᵢⱼ of each pair's first class. This is the second
    method of Wu, Lin and Weng (2004), solved exactly.
    """
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    # The sum is pᵀQp. Adding (Σp)², which is constant, makes Q definite.
    form = 1 - beats * beats.transpose(0, 2, 1)
    diagonal = np.arange(classes)
    form[:, diagonal, diagonal] += np.square(beats).sum(axis=1)
    p = np.linalg.solve(form, np.ones((len(wins), classes, 1)))[:, :, 0]
    # The exact solution is positive, but its smallest entries can be lost to rounding.
    p = np.maximum(p, _LEAST_PROBABILITY**2)
    return p / p.sum(axis=1, keepdims=True)


def couple_roughly(wins: Floats, classes: int) -> Floats:
    """Approach `couple` by coordinate descent, and stop as early as LIBSVM does.

    The exact answer differs in the third digit, which would show in the output.
    """
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    form = -beats * beats.transpose(0, 2, 1)
    form[:, np.arange(classes), np.arange(classes)] = np.square(beats).sum(axis=1)
    probabilities, going = np.full((len(wins), classes), 1 / classes), np.arange(len(wins))
    for _ in range(max(100, classes)):
        p = probabilities[going]
        slope = np.einsum("rij,rj->ri", form, p)
        mean_slope = (p * slope).sum(axis=1, keepdims=True)
        is_far = np.abs(slope - mean_slope).max(axis=1) >= 0.005 / classes
        if not is_far.any():
            break
        going, form, p, slope = going[is_far], form[is_far], p[is_far], slope[is_far]
        for own in range(classes):
            step = ((p * slope).sum(axis=1) - slope[:, own]) / form[:, own, own]
            p[:, own] += step
            p /= 1 + step[:, None]
            slope = (slope + step[:, None] * form[:, own]) / (1 + step[:, None])
        probabilities[going] = p
    return probabilities


def _logits(values: Floats, sigmoids: Floats, classes: int) -> Floats:
    """Return the log odds of each pair's first class, (rows, pairs)."""
    for_first = -values.T if classes == 2 else values.T
    return -(sigmoids[0] * for_first + sigmoids[1])
