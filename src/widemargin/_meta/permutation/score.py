"""Is a cross-validated score better than chance?"""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing, check_random_state, indexable
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_params

from widemargin._meta.permutation.fits import Fit, Fits
from widemargin._meta.permutation.matrices import Matrices
from widemargin._meta.tuning import scorers
from widemargin._meta.tuning.ranking import RANKINGS, positive_class
from widemargin._meta.tuning.splits import checked_split
from widemargin._support.arrays import Floats, Integers
from widemargin._support.warning import warn_caller

# So many row numbers are held at a time, among which equal splits are looked for.
_MOST_HELD_ROWS = 2**22


@validate_params(
    {
        "estimator": [HasMethods("fit")],
        "X": ["array-like", "sparse matrix"],
        "y": ["array-like", None],
        "groups": ["array-like", None],
        "cv": ["cv_object"],
        "n_permutations": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "scoring": [StrOptions(scorers.NAMES), callable, None],
        "params": [dict, None],
    },
    prefer_skip_nested_validation=False,
)
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Floats, float]:
    """Test whether a cross-validated score is better than chance, by shuffling the targets.

    It has the parameters, the permutations and the results of scikit-learn's function of this name.
    It is faster for an `SVC`, `NuSVC`, `SVR` or `NuSVR`, because all the fits share one kernel
    matrix.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline. It is not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, in any form that the estimator takes.
    y : array-like of shape (n_samples,)
        Class labels or regression targets.
    groups : array-like of shape (n_samples,), default=None
        A group label for each row. Targets are shuffled only within each group. The splitter gets
        the groups too.
    cv : int, splitter or iterable of splits, default=None
        How to split the rows. A number gives that many unshuffled folds, stratified for a
        classifier. None means 5.
    n_permutations : int, default=100
        How many times to shuffle the targets.
    n_jobs : int, default=None
        Where the kernel matrix is shared, the number of threads, and None means the estimator's own
        `n_jobs`. Otherwise the number of processes, as in scikit-learn.
    random_state : int, RandomState or None, default=0
        Seeds the permutations.
    verbose : int, default=0
        If not 0, the progress is printed.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None means the estimator's ``score`` method.
    params : dict, default=None
        Arguments for the estimator's ``fit``, such as ``sample_weight``.

    Returns
    -------
    score : float
        The mean score over the folds, with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
        The same score for each shuffle of the targets.
    pvalue : float
        (1 + the number of shuffles that score at least as well) / (1 + `n_permutations`).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, permutation_test_score
    >>> X, y = load_iris(return_X_y=True)
    >>> score, by_chance, pvalue = permutation_test_score(SVC(), X, y, n_permutations=49)
    >>> print(f"score {score:.2f}, by chance {by_chance.mean():.2f}, p = {pvalue:.2f}")
    score 0.97, by chance 0.34, p = 0.02
    """
    X, y, groups = indexable(X, y, groups)
    is_plain = np.ndim(y) == 1 and not get_config()["enable_metadata_routing"]
    scoring = "neg_log_loss" if scoring == "log_loss" else scoring
    positive = positive_class(y) if is_plain and scoring == "average_precision" else 1
    may_share = is_plain and scorers.reads_only_answers(scoring)
    if not may_share or (matrices := Matrices.of(estimator, X, y, params or {}, n_jobs)) is None:
        if is_plain and scoring in RANKINGS:
            scoring = scorers.scorer_for(estimator, scoring, positive)
        return model_selection.permutation_test_score(
            *(estimator, X, y),
            groups=groups,
            cv=cv,
            n_permutations=n_permutations,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            scoring=scoring,
            params=params,
        )

    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    random = check_random_state(random_state)
    shuffles = (_shuffle(len(y), groups, random) for _ in range(n_permutations))
    orders = chain([np.arange(len(y))], shuffles)
    fits = Fits(matrices, scorers.scorer_for(matrices.model, scoring, positive))
    scores: list[float] = []
    for part in _in_parts(_folds(splitter, X, y, groups, order) for order in orders):
        fits.score(chain.from_iterable(part))
        scores += [np.mean([fit.score for fit in folds]).item() for folds in part]
        if verbose:
            print(f"permutations {len(scores) - 1}/{n_permutations}", file=sys.stderr)
    if fits.unfinished:
        message = f"{fits.unfinished} of the problems in the folds stopped before the optimum"
        warn_caller(f"{message}. Scale the features, or lower C", ConvergenceWarning)
    by_chance = np.array(scores[1:])
    return scores[0], by_chance, (int(np.sum(by_chance >= scores[0])) + 1) / (n_permutations + 1)


def _shuffle(count: int, groups: Any, random: np.random.RandomState) -> Integers:
    """Draw from `random` just as scikit-learn does."""
    if groups is None:
        return random.permutation(count)
    order, codes = np.arange(count), np.unique(groups, return_inverse=True)[1].ravel()
    for members in np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1]):
        order[members] = random.permutation(members)
    return order


def _folds(splitter: Any, X: Any, y: Any, groups: Any, order: Integers) -> list[Fit]:
    """Stratified folds follow the targets, so each permutation has its own."""
    shuffled = _safe_indexing(y, order)
    splits = enumerate(splitter.split(X, shuffled, groups=groups))
    return [Fit(order, *checked_split(split, number, len(order))) for number, split in splits]


def _in_parts(permutations: Iterable[list[Fit]]) -> Iterator[list[list[Fit]]]:
    part, held = [], 0
    for folds in permutations:
        part.append(folds)
        held += sum(len(fit.order) for fit in folds)
        if held >= _MOST_HELD_ROWS:
            yield part
            part, held = [], 0
    if part:
        yield part
