"""``fit --learn-kernel``: what there is to say of a model whose kernel was learned."""

from typing import Any

import numpy as np

from widemargin._kernels.syntax import is_off, spell
from widemargin._meta.learning.base import KernelLearner
from widemargin._meta.learning.expression import terms
from widemargin._tables.model import TableModel


def describe_learning(model: Any) -> dict[str, Any] | None:
    learner = model.estimator_ if isinstance(model, TableModel) else model
    if not isinstance(learner, KernelLearner):
        return None
    # Most terms were given their weight by the learner, in front.
    off = [term.kernel for term in terms(learner.kernel_) if is_off(term.kernel)]
    return {
        "tried": learner.n_iter_,
        "criterion": learner.history_["criterion"],
        "switched_off": [spell(k.k2 if is_off(getattr(k, "k1", None)) else k) for k in off],
        "relevances": _relevances(model, learner),
    }


def _relevances(model: Any, learner: KernelLearner) -> list[dict[str, Any]] | None:
    """List the columns that have any, the greatest first. A LIBSVM file may have billions."""
    if learner._record.relevances is None:
        return None
    (features, shares), first = learner._record.relevances, 0
    if isinstance(model, TableModel):
        features, first = model._sources()[features], model._origin.first_index or 0
    columns, places = np.unique(features, return_inverse=True)
    totals, names = np.bincount(places, shares), getattr(model, "feature_names_in_", None)
    return [
        {
            "name": f"feature {int(columns[at]) + first}" if names is None else names[columns[at]],
            "share": float(totals[at]),
        }
        for at in np.argsort(-totals, kind="stable")
        if totals[at] > 0
    ]
