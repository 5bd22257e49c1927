"""Platt scaling: for each problem of a batch, the sigmoid from scores to probabilities."""

import numpy as np

from widemargin._engines.problem import Ragged
from widemargin._support.arrays import Floats

# In logits for each standard deviation of the scores. Above zero, so that their order survives.
_LEAST_SLOPE = 1e-3
# Scores that differ by less are taken for equal: the margin is 1, and this much may be rounding.
_LEAST_SPREAD = 1e-9
# The share of the log loss that a further Newton step must promise to save.
_WORTH_A_STEP = 1e-5
_MOST_PASSES = 100


def fit_sigmoids(
    batch: Ragged, scores: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the slopes, all positive, and the offsets that minimise the weighted log loss.

    The probability is ``expit(slope * score + offset)``. Targets lie strictly between 0 and 1.
    """
    shares = weights / batch.spread(batch.total(weights))
    centre = batch.total(shares * scores)
    scores = scores - batch.spread(centre)
    spread = np.maximum(np.sqrt(batch.total(shares * scores**2)), _LEAST_SPREAD)
    scores /= batch.spread(spread)
    rate = np.clip(batch.total(shares * targets), 1e-15, 1 - 1e-15)
    agreement = batch.total(shares * targets * scores)

    # Discriminant analysis gives a start from which a few steps are enough.
    prior, variance = np.log(rate / (1 - rate)), rate * (1 - rate)
    slope = np.clip(agreement / np.maximum(variance - agreement**2, 0.1 * variance), 0, 10)
    offset = prior - slope * agreement * (1 - 2 * rate) / (2 * variance)
    line = _minimise(batch, scores, shares, np.array([agreement, rate]), np.array([slope, offset]))
    # The loss is convex, so where the best slope is too low the best allowed one is the least.
    slope, offset = np.where(
        line[0] > _LEAST_SLOPE, line, [np.full_like(prior, _LEAST_SLOPE), prior]
    )
    return slope / spread, offset - slope * centre / spread


def _minimise(
    batch: Ragged, scores: Floats, shares: Floats, moments: Floats, line: Floats
) -> Floats:
    """Take Newton steps from `line`, (2, problems), and shorten any that raises the loss."""
    best, least = line.copy(), np.full(len(batch), np.inf)
    unsettled, settled = np.arange(len(batch)), np.zeros(len(batch), bool)
    for _ in range(_MOST_PASSES):
        trial = line[:, unsettled]
        loss, step, promise = _newton(batch, scores, shares, moments[:, unsettled], trial)
        better = (loss <= least[unsettled]) & ~settled
        best[:, unsettled[better]], least[unsettled[better]] = trial[:, better], loss[better]
        line[:, unsettled] = np.where(better, trial + step, (trial + 2 * best[:, unsettled]) / 3)
        close = better & (promise <= _WORTH_A_STEP * loss)
        best[:, unsettled[close]] = line[:, unsettled[close]]
        settled |= close
        if settled.all():
            break
        if settled.mean() > 0.25:
            kept = (~settled).repeat(batch.sizes)
            batch = Ragged(np.append(0, batch.sizes[~settled].cumsum()), batch.rows[kept])
            scores, shares, unsettled = scores[kept], shares[kept], unsettled[~settled]
            settled = settled[~settled]
    return best


def _newton(
    batch: Ragged, scores: Floats, shares: Floats, moments: Floats, line: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the loss, the Newton step and what it promises. Targets enter only by `moments`."""
    logits = batch.spread(line[0]) * scores + batch.spread(line[1])
    against = 1 + np.exp(-np.maximum(logits, -300))
    softplus = np.log(against) + np.maximum(logits, -300)
    loss = batch.total(shares * softplus) - (moments * line).sum(axis=0)
    expected = shares / against
    along, up = moments - [batch.total(expected * scores), batch.total(expected)]
    bend = expected - expected / against
    leaning = bend * scores
    aa, ab, bb = batch.total(leaning * scores), batch.total(leaning), batch.total(bend)
    ridge = 1e-10 * (aa + bb) + 1e-30
    aa, bb = aa + ridge, bb + ridge
    step = np.array([bb * along - ab * up, aa * up - ab * along]) / (aa * bb - ab**2)
    promise = (step[0] * along + step[1] * up) / 2
    # Where nearly every probability is 0 or 1 there is no curvature, and a full step would fly off.
    reach = 10 + np.abs(line).max(axis=0)
    return loss, step * (reach / np.maximum(np.abs(step).max(axis=0), reach)), promise
