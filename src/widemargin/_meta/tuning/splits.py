"""From `cv` and `groups` to the rows that each fold trains on and holds out."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.metadata_routing import get_routing_for_object

from widemargin._data.tensors import on_host
from widemargin._estimators.targets import require_no_missing
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Linear
from widemargin._solver.duplicates import first_copies
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.forks import cached_property

Split = tuple[Integers, Integers]

USUAL_FOLDS = 5
_ANY_KERNEL = Linear()
CV_CONSTRAINT = [None, Interval(Integral, 2, None, closed="left"), HasMethods(["split"]), Iterable]


def is_fold_count(cv: Any) -> bool:
    """Whether `cv` leaves the splitting to `shuffled_splits`."""
    return cv is None or isinstance(cv, Integral)


def shuffled_splits(
    X: Any,
    rows: Integers,
    targets: Any,
    groups: Any,
    count: int,
    repeats: int = 1,
    kernel: BuiltIn = _ANY_KERNEL,
) -> Iterator[Split]:
    """Split `rows` of X into `count` folds, or fewer if there are fewer groups, the same each time.

    `targets` has a class number or a float for each of `rows`, and the folds are stratified by it.
    `groups`, from `group_numbers`, stay whole. Without them, the copies of a row do: a copy among
    the training rows would reward the model that only recognises rows. `kernel` matters only if it
    is precomputed.
    """
    has_classes = targets.dtype.kind == "i"
    classes = targets if has_classes else np.zeros(len(rows), np.intp)
    members = _members(kernel, X, rows, classes, groups)
    sizes = np.bincount(members)
    if len(sizes) < 2:
        what = f"{len(rows)} sample(s)" if groups is None else "rows that are all in one group"
        raise ValueError(f"cross-validation cannot split {what}: pass more")
    count = min(count, len(sizes))
    strata = _rarest_classes(members, classes)
    keys = strata if has_classes else np.bincount(members, targets) / sizes
    order = keys.argsort(kind="stable")
    # Each run of `count` neighbours in a stratum gives one to every fold. What is left over of all
    # the strata goes to the folds in turn.
    in_runs = _ranks(strata[order]) < (np.bincount(strata) // count * count)[strata[order]]
    order, whole = np.append(order[in_runs], order[~in_runs]), np.count_nonzero(in_runs)
    folds = np.empty(len(order), np.intp)
    random = np.random.RandomState(0)  # whose stream never changes
    for _ in range(repeats):
        folds[order[:whole]] = random.random((whole // count, count)).argsort().ravel()
        if left := len(order) - whole:
            folds[order[whole:]] = np.resize(random.random(count).argsort(), left)
        own = folds[members]
        yield from ((rows[own != fold], rows[own == fold]) for fold in range(count))


def shuffled_hold_out(
    X: Any, classes: Integers, groups: Any, share: float, random: np.random.RandomState
) -> Split:
    """Hold out about this share of each class among X's first rows, and never all of a class.

    Rows stay together as in `shuffled_splits`.
    """
    rows = np.arange(len(classes))
    members = _members(_ANY_KERNEL, X[: len(rows)], rows, classes, groups) if share else rows
    strata = _rarest_classes(members, classes)
    order, sizes = np.lexsort((random.random(len(strata)), strata)), np.bincount(strata)
    ranks = _ranks(strata[order])[order.argsort()]
    is_held = (ranks < np.minimum(np.round(share * sizes), sizes - 1)[strata])[members]
    # Sets of several classes can take all of one with them.
    is_held &= ~np.isin(members, members[~np.isin(classes, classes[~is_held])])
    return rows[~is_held], rows[is_held]


def _members(kernel: BuiltIn, X: Any, rows: Integers, classes: Integers, groups: Any) -> Integers:
    """Number the sets of rows that stay together, in the order in which they first appear."""
    labels = first_copies(kernel, X, rows, classes) if groups is None else groups[rows]
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[codes]


def _rarest_classes(members: Integers, classes: Integers) -> Integers:
    """Return each set's stratum: the rank of its class that the fewest other sets can supply."""
    count = int(classes.max()) + 1
    owners, held = np.divmod(np.unique(members * count + classes), count)
    ranks = np.bincount(held).argsort(kind="stable").argsort()
    return np.minimum.reduceat(ranks[held], np.flatnonzero(np.diff(owners, prepend=-1)))


def _ranks(strata: Integers) -> Integers:
    """Number the entries of each of these sorted strata from zero."""
    return np.arange(len(strata)) - strata.searchsorted(strata)


def group_numbers(groups: Any, count: int) -> Integers | None:
    """Check that `groups` has a label for each of `count` rows, and number the labels."""
    if groups is None:
        return None
    import pandas as pd

    labels = np.asarray(groups, dtype=object)
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"groups must have one label for each of the {count:,} rows, not shape {labels.shape}"
        )
    require_no_missing(labels, "groups")
    return pd.factorize(labels.ravel())[0]


def given_splits(cv: Any, X: Any, y: Any, groups: Any, sample_weight: Any) -> Iterable[Any]:
    """Return the splits of a splitter or a list, unless they ignore `groups` and divide one."""
    splitter, passed = check_cv(cv), {"groups": groups}
    requests = requests_of(splitter)
    is_routed = get_config()["enable_metadata_routing"] and requests.get("sample_weight")
    if is_routed and sample_weight is not None:
        passed["sample_weight"] = sample_weight
    if groups is None or requests.get("groups") is not False:
        return splitter.split(X, y, **passed)
    numbers: Any = group_numbers(groups, len(y))
    splits = list(splitter.split(X, y))
    for number, split in enumerate(splits):
        train, test = (numbers[rows] for rows in checked_split(split, number, len(y)))
        if np.isin(test, train).any():
            raise ValueError(
                f"cv ignores groups: its split {number} both trains and tests on one group. Give "
                "cv a number of folds or a splitter such as GroupKFold, or leave out groups"
            )
    return splits


def checked_split(split: Any, number: int, count: int) -> Split:
    """Return a split's indices or masks as places among `count` rows."""
    everything = np.arange(count)
    try:
        train, test = (everything[list(p) if isinstance(p, tuple) else on_host(p)] for p in split)
    except IndexError as error:
        raise ValueError(f"split {number} of cv does not index the rows: {error}") from None
    return train, test


def requests_of(cv: Any) -> dict[str, Any]:
    """Return the metadata that `cv` asks for, in the terms of scikit-learn's metadata routing."""
    if is_fold_count(cv):
        return {"groups": True}
    splitter = cv if hasattr(cv, "split") else check_cv([])
    requests = get_routing_for_object(splitter).split.requests
    # The user's own splitter may read groups without asking for them.
    is_known = type(splitter).__module__.startswith("sklearn.")
    return requests | {"groups": requests.get("groups") or (False if is_known else None)}


@dataclass(frozen=True)
class Fold:
    model: Any  # unfitted, but it knows the classes that this fold trains on
    training: TrainingSet
    weights: Floats  # of every row, and zero for those that it does not train on
    test: Integers
    _assignments: dict[type, FoldAssignment] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any, y: Any, weights: Floats, test: Integers) -> "Fold":
        model = clone(model)
        return cls(model, model._arrange(y, weights), weights, test)

    @cached_property
    def posed(self) -> TrainingSet:
        """A fold of one problem has its test rows in it. Otherwise they need every pair's vote."""
        is_single = self.training.problem_count == 1
        return self.training.with_held_out(self.test) if is_single else self.training

    def assignment(self, kernel: BuiltIn, X: Any) -> FoldAssignment:
        """Deal its training rows into the folds of probabilities, alike for every setting."""
        if type(kernel) not in self._assignments:
            random = check_random_state(deepcopy(self.model.random_state) or 0)
            drawn = FoldAssignment.draw(kernel, X, self.training, self.weights, random)
            self._assignments[type(kernel)] = drawn
        return self._assignments[type(kernel)]

    @property
    def most_rows(self) -> int:
        """The size of its largest problem."""
        return int(np.sort(self.posed.class_sizes)[-2:].sum())


def make_folds(model: Any, y: Any, weights: Floats, splits: Iterable[Any]) -> list[Fold]:
    """A row that a split repeats counts so many times. Rows without weight are in no fold."""
    folds = []
    for number, split in enumerate(splits):
        train, test = checked_split(split, number, len(weights))
        own = weights * np.bincount(train, minlength=len(weights))
        test = test[weights[test] > 0]
        if not own.any():
            raise ValueError(f"split {number} of cv has no training rows with positive weight")
        if test.size == 0:
            continue
        try:
            folds.append(Fold.of(model, y, own, test))
        except ValueError as error:
            raise ValueError(f"split {number} of cv cannot be trained on: {error}") from None
    if not folds:
        raise ValueError("cv gave no split whose test rows have positive weight")
    return folds
