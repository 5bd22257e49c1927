"""Ranking a model's columns by the mean size of their Shapley values."""

import math
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from widemargin._data import batches
from widemargin._explain.explainer import ROUGH, Explainer, opened
from widemargin._explain.games import NoFormula
from widemargin._explain.shapley import KernelPart
from widemargin._support.arrays import Floats

# Rows × background rows × vectors × players: about half a second.
_WORK = 4e8
_FEWEST_ROWS, _MOST_ROWS, _MOST_BACKGROUND = 8, 512, 32
_MOST_VALUES_A_ROW = 2**25


def importances(model: Any, X: Any = None) -> dict[str, Any] | None:
    """Return the facts that ``inspect --json`` prints, or None if the model has no such ranking.

    A kernel model is tried on a sample of X, or else of its own vectors.
    """
    try:
        estimator = opened(model).estimator
        if getattr(estimator, "n_features_in_", 0) > _MOST_VALUES_A_ROW:
            return None
        explainer = Explainer(model, accuracy=ROUGH)
        if explainer.linear:
            effects, basis = _of_linear(explainer), "the training rows"
        elif explainer.players.count * explainer.output_count > _MOST_VALUES_A_ROW:
            return None
        else:
            effects, basis = _of_kernel(explainer, X)
    except NoFormula:
        return None
    order = np.argsort(-effects, kind="stable")[: np.count_nonzero(effects)]
    names = explainer.column_names(explainer.columns[order].tolist())
    shares = effects[order] / (effects.sum() or 1)
    columns = zip(names, effects[order].tolist(), shares.tolist(), strict=True)
    return {
        "basis": basis,
        "columns": [{"name": name, "effect": e, "share": share} for name, e, share in columns],
    }


def _of_linear(explainer: Explainer) -> Floats:
    """A linear model keeps no rows, so its fit has measured what this needs."""
    linear, table = explainer.linear, explainer.table
    assert linear is not None
    explainer.usual_background  # noqa: B018  (it refuses a model without that)
    sizes = np.ravel(abs(linear.weights.reshape(-1, explainer.features)).mean(axis=0))
    effects = explainer.players.totals(batches.dense(linear.columns[[1]]) * sizes)[0]
    if table is not None and table._encoding is not None:
        names = explainer.column_names(explainer.columns.tolist())
        for player, name in enumerate(names):
            effects[player] = table._linear_effects.get(name, effects[player])
    return effects


def _of_kernel(explainer: Explainer, X: Any) -> tuple[Floats, str]:
    total = batches.count(explainer.vectors if X is None else X)
    if not explainer.parts:
        return np.zeros(explainer.players.count), "a constant model"
    sizes = _affordable_rows(explainer)
    if X is None:
        rows, background = map(explainer.some_vectors, sizes)
    else:
        samples = (_safe_indexing(X, batches.scattered(total, size)) for size in sizes)
        rows, background = (explainer.checked(explainer.inside.encode(one)) for one in samples)
    sums = (np.abs(part).mean(axis=2).sum(axis=0) for part in explainer.values(rows, background))
    count, kind = rows.shape[0], "training rows"
    kind = "support vectors" if X is None and explainer.inside.fit else kind
    basis = f"the {total:,} {kind}" if count >= total else f"{count:,} of the {total:,} {kind}"
    return sum(sums, np.zeros(explainer.players.count)) / count, basis


def _affordable_rows(explainer: Explainer) -> tuple[int, int]:
    """Return how many to explain, and how many to take for a background."""
    cost = sum(
        part.game.cost * part.vectors.shape[0] * part.playing(explainer.players, 2 * _FEWEST_ROWS)
        for part in explainer.parts
        if isinstance(part, KernelPart)
    )
    pairs = _WORK / max(cost, 1)
    others = int(np.clip(math.sqrt(pairs / 4), _FEWEST_ROWS, _MOST_BACKGROUND))
    return int(np.clip(pairs / others, _FEWEST_ROWS, _MOST_ROWS)), others
