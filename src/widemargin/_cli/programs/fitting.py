"""Training and cross-validation, as svm-train's settings ask for them."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin._cli.programs import estimates, folds
from widemargin._cli.programs.examples import Examples
from widemargin._cli.programs.progress import progress_lines
from widemargin._cli.programs.settings import (
    C_SVC,
    EPSILON_SVR,
    NU_SVC,
    NU_SVR,
    ONE_CLASS,
    Settings,
)
from widemargin._cli.programs.shell import ProgramError, warn
from widemargin._formats.libsvm.loading import ESTIMATORS, kernel_parameters
from widemargin._formats.libsvm.model import SVM_TYPES, LibsvmModel, renumbered
from widemargin._formats.libsvm.model_text import KERNELS, MARKS
from widemargin._kernels.base import BuiltIn
from widemargin._model.imported import ImportedExpansion
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import require_few_classes

REGRESSIONS = (EPSILON_SVR, NU_SVR)
_FOLDS_FOR_RESIDUALS = 5


def check_classes(examples: Examples, settings: Settings) -> None:
    if not settings.has_classes:
        return
    labels, codes = examples.classes()
    require_few_classes(len(labels), "-s 3")
    for label in sorted(settings.weights.keys() - set(labels.tolist())):
        warn(f"class label {label} specified in weight is not found")
    if settings.svm == NU_SVC and settings.nu > (most := _most_nu(codes)):
        raise ProgramError(f"ERROR: specified nu is infeasible: these classes allow {most:.4g}")


def train(examples: Examples, settings: Settings) -> LibsvmModel:
    model, expansion = _fit(examples, settings)
    spread = np.empty(0)
    if settings.probability and settings.svm in REGRESSIONS:
        predicted = cross_validate(examples, settings, _FOLDS_FOR_RESIDUALS)
        spread = np.array([estimates.laplace_scale(examples.targets - predicted)])
        settings.say(f"{estimates.LAPLACE_NOTE} {spread[0]:g}")
    if settings.probability and settings.svm == ONE_CLASS:
        spread = estimates.density_marks(estimates.single_output(expansion, examples.rows))
        if not spread.size:
            warn(
                f"number of positive or negative decision values <{MARKS // 2}; too few to do a "
                "probability estimation."
            )
    if examples.serials is not None:
        model = replace(model, vectors=examples.serials[expansion.vectors])
    return replace(model, spread=spread)


def cross_validate(examples: Examples, settings: Settings, count: int) -> Floats:
    """Return each row's prediction by a model of the other folds."""
    size = len(examples.targets)
    if size < 2:
        raise ValueError("cross-validation needs at least two rows")
    if count > size:
        warn(
            f"# folds ({count}) > # data ({size}). Will use # folds = # data instead (i.e., "
            "leave-one-out cross validation)"
        )
        count = size
    is_stratified = settings.has_classes and count < size
    dealt = folds.deal(examples.classes()[1] if is_stratified else np.zeros(size, np.intp), count)
    predicted = np.empty(size)
    for place, held in enumerate(dealt):
        if len(held) == size:
            raise ValueError("cross-validation needs a class with at least two rows")
        if len(held):
            part, rows = examples.split(np.concatenate(dealt[:place] + dealt[place + 1 :]), held)
            model, expansion = _fit(part, settings)
            predicted[held] = estimates.predict(model, expansion, rows, model.sigmoids.size > 0)[0]
    return predicted


def _fit(examples: Examples, settings: Settings) -> tuple[LibsvmModel, ImportedExpansion]:
    """Return the model, and a machine for rows like those of `examples`."""
    svm_type = SVM_TYPES[settings.svm]
    kind, keys = list(KERNELS.values())[settings.kernel]
    kernel = kind(**{key: getattr(settings, key) for key in keys})
    estimator = ESTIMATORS[svm_type](
        **kernel_parameters(kernel),
        tol=settings.tol,
        shrinking=bool(settings.shrinking),
        cache_size=settings.cache,
    )
    own = {"C", "nu", "epsilon"} & vars(estimator).keys()
    estimator.set_params(**{name: getattr(settings, name) for name in own})
    y: Any = examples.targets
    labels: Integers = np.empty(0, np.int64)
    if settings.has_classes:
        labels, y = examples.classes()
        if len(labels) == 1:
            settings.say("WARNING: training data in only one class. See README for details.")
            settings.say("Total nSV = 0")
            return _constant(svm_type, kernel, examples, labels)
        estimator.set_params(probability=bool(settings.probability), random_state=0)
        if settings.svm == C_SVC:
            weights = (settings.weights.get(label, 1) for label in labels.tolist())
            estimator.set_params(class_weight=dict(enumerate(weights)))
        else:
            # A fold can be less even than the whole file, which has been checked.
            estimator.set_params(nu=min(settings.nu, _most_nu(y)))

    fit = estimator.fit(examples.rows, y)._fit
    model = LibsvmModel.of(
        svm_type, fit.expansion, examples.first_index, labels=labels, sigmoids=fit.sigmoids
    )
    if not settings.is_quiet:
        for line in progress_lines(estimator, model, examples.rows, y):
            print(line)
    return model, model.expansion(fit.expansion.vectors)


def _constant(
    svm_type: str, kernel: BuiltIn, examples: Examples, labels: Integers
) -> tuple[LibsvmModel, ImportedExpansion]:
    vectors = examples.rows[:0] if examples.serials is None else np.empty(0, np.int32)
    parts = (renumbered(kernel, vectors, 1), np.empty((0, 0)), np.empty(0), np.zeros(1, np.int32))
    model = LibsvmModel(svm_type, kernel, *parts, labels)
    return model, model.expansion(vectors)


def _most_nu(codes: Integers) -> float:
    sizes = np.bincount(codes)
    return float(2 * sizes.min() / (sizes.min() + sizes.max()))
