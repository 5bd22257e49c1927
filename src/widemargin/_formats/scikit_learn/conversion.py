"""What both directions share: finding the estimator, checking the result, and wrapping that."""

import warnings
from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin._data import batches
from widemargin._formats import probes
from widemargin._formats.scikit_learn import attributes
from widemargin._formats.scikit_learn.solvers import LEAST_ROWS
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.unwrap import Unwrapped, unwrap

_MOST_ENTRIES = 1000  # in a trial row of a linear model


def refusal(reason: str) -> ValueError:
    return ValueError(f"cannot convert this model: {reason}")


def opened(model: Any) -> Unwrapped:
    """Return the fitted estimator inside any searches and pipelines."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"only a fitted estimator can be converted, not {model!r:.60}")
    found = unwrap(model, deep=True, pipelines=True)
    for wrapper in found.wrappers:
        if hasattr(wrapper, "_wrapper_kind"):
            raise refusal(
                f"a {type(wrapper).__name__} encodes its input before the SVM sees it, and "
                "scikit-learn has no such step. Use a Pipeline of scikit-learn's transformers"
            )
    if hasattr(found.estimator, "fit"):
        check_is_fitted(found.estimator)
    return found


def wrapped_as(found: Unwrapped, estimator: Any) -> Any:
    """Put the converted estimator at the end of copies of the pipelines that held the original."""
    for wrapper in reversed(found.wrappers):
        if isinstance(wrapper, Pipeline):
            *steps, (name, _) = wrapper.steps
            pipeline = copy(wrapper)
            pipeline.steps = [*deepcopy(steps), (name, estimator)]
            estimator = pipeline
    return estimator


def require_same_answers(ours: Any, theirs: Any, *, chooses_alike: bool = True) -> None:
    """Compare the two on trial rows. Without `chooses_alike`, their classes may differ."""
    rows, ours, theirs = _trial_rows(ours), copy(ours), copy(theirs)

    def both(method: str) -> tuple[Any, Any]:
        return _answers(ours, method, rows), _answers(theirs, method, rows)

    if is_regressor(ours):
        agrees = probes.are_close(*both("predict")).all(axis=1)
    else:
        has_same_class = np.equal(*both("predict"))[:, 0] | (not chooses_alike)
        if hasattr(ours, "decision_function_shape"):
            ours.decision_function_shape = theirs.decision_function_shape = "ovo"
        values, their_values = both("decision_function")
        agrees = probes.are_close(values, their_values).all(axis=1)
        agrees &= has_same_class | probes.are_close_calls(values)
        if hasattr(ours, "predict_proba") and hasattr(theirs, "predict_proba"):
            own = attributes.probabilities(values.T, ours._fit.sigmoids, len(ours.classes_))
            agrees &= probes.have_close_probabilities(own, _answers(theirs, "predict_proba", rows))
    if not agrees.all():
        raise refusal(
            f"the converted model's answers would differ on {np.sum(~agrees)} of {len(agrees)} "
            "trial rows. That happens if a subclass or an edit has changed how it predicts, or if "
            "rounding matters because the features are not scaled"
        )


def _answers(model: Any, method: str, rows: Any) -> Any:
    """Return a line for each row. In such small batches, even a patched model predicts unaided."""
    step = LEAST_ROWS - 1
    parts = (batches.take(rows, slice(at, at + step)) for at in range(0, batches.count(rows), step))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        answers = np.concatenate([getattr(model, method)(part) for part in parts])
    return answers.reshape(len(answers), -1)


def _trial_rows(ours: Any) -> Any:
    found, width = unwrap(ours), getattr(ours, "n_features_in_", 0)
    if linear := found.linear:
        width, rng = linear.weights.shape[-1], np.random.default_rng(0)
        shape, density = (probes.COUNT, width), min(_MOST_ENTRIES / width, 1)
        return sparse.random_array(
            shape, density=density, rng=rng, data_sampler=rng.standard_normal
        ).tocsr()
    assert found.expansion is not None
    kernel, vectors = found.expansion.kernel, found.expansion.vectors
    if kernel._takes() == "objects":
        if not batches.count(vectors):
            raise refusal("it has a callable kernel, and no support vector to try it on")
        # The user's code may refuse rows that it has not seen.
        return batches.take(vectors, slice(None, None, batches.count(vectors) // probes.COUNT + 1))
    rows = probes.rows_for(kernel, vectors, width)
    if isinstance(kernel, Precomputed):
        return rows
    return attributes.narrow_csr(rows) if sparse.issparse(vectors) else rows.toarray()
