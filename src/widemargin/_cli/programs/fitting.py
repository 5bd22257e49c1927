"""Training and cross-validation, as svm-train's settings ask for them."""

import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from widemargin._cli.programs import estimates
from widemargin._cli.programs.examples import Examples
from widemargin._cli.programs.progress import progress_lines
from widemargin._cli.programs.settings import Settings
from widemargin._cli.programs.shell import ProgramError, warn
from widemargin._data import batches
from widemargin._formats.libsvm.model import REGRESSORS, LibsvmModel, renumbered
from widemargin._formats.libsvm.model_text import KERNELS, MARKS
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import kernel_of
from widemargin._model.fit import FittedModel
from widemargin._model.imported import ImportedExpansion
from widemargin._model.stalls import explain_stall
from widemargin._model.train import train as train_model
from widemargin._solver.certificate import summarise
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import FORMULATIONS
from widemargin._solver.settings import Settings as SolverSettings
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import require_few_classes, require_room, require_targets_in_range

_FOLDS_FOR_RESIDUALS = 5


def check_classes(examples: Examples, settings: Settings) -> None:
    if not settings.has_classes:
        return
    labels, codes = examples.classes()
    require_few_classes(len(labels), "-s 3")
    for label in sorted(settings.weights.keys() - set(labels.tolist())):
        warn(f"class label {label} specified in weight is not found")
    if settings.svm_type == "nu_svc" and settings.nu > (most := _most_nu(codes)):
        raise ProgramError(f"ERROR: specified nu is infeasible: these classes allow {most:.4g}")


def train(examples: Examples, settings: Settings) -> LibsvmModel:
    model, expansion = _fit(examples, settings)
    spread = np.empty(0)
    if settings.probability and settings.svm_type in REGRESSORS:
        predicted = cross_validate(examples, settings, _FOLDS_FOR_RESIDUALS)
        spread = np.array([estimates.laplace_scale(examples.targets - predicted)])
        settings.say(f"{estimates.LAPLACE_NOTE} {spread[0]:g}")
    if settings.probability and settings.svm_type == "one_class":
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
    dealt = _deal(examples.classes()[1] if is_stratified else np.zeros(size, np.intp), count)
    predicted = np.empty(size)
    for place, held in enumerate(dealt):
        if len(held) == size:
            raise ValueError("cross-validation needs a class with at least two rows")
        if len(held):
            part, rows = examples.split(np.concatenate(dealt[:place] + dealt[place + 1 :]), held)
            model, expansion = _fit(part, settings)
            predicted[held] = estimates.predict(model, expansion, rows, model.sigmoids.size > 0)[0]
    return predicted


def _deal(codes: Integers, count: int) -> list[Integers]:
    """Return the rows of each fold, which get equal shares of each class in `codes`.

    They are those that LIBSVM deals on Linux, so that a search picks the same with either.
    """
    draws, shares = _rand(), []
    for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        order = rows.tolist()
        for place in range(len(order)):
            other = place + next(draws) % (len(order) - place)
            order[place], order[other] = order[other], order[place]
        shares.append(np.split(np.array(order), np.arange(1, count) * len(order) // count))
    return [np.concatenate(parts) for parts in zip(*shares, strict=True)]


def _rand() -> Iterator[int]:
    """Return the numbers of the GNU C library's ``rand``, when it was never seeded."""

    def lagged_sums() -> Iterator[int]:
        state = deque((pow(16807, step % 31, 2**31 - 1) for step in range(34)), maxlen=31)
        while True:
            state.append((state[0] + state[-3]) % 2**32)
            yield state[-1] >> 1

    return islice(lagged_sums(), 310, None)


def _fit(examples: Examples, settings: Settings) -> tuple[LibsvmModel, ImportedExpansion]:
    """Return the model, and its expansion for rows like those of `examples`."""
    svm_type = settings.svm_type
    kind, keys = list(KERNELS.values())[settings.kernel]
    kernel = kind(**{key: getattr(settings, key) for key in keys})
    labels: Integers = np.empty(0, np.int64)
    weights = np.ones(len(examples.targets))
    if settings.has_classes:
        labels, codes = examples.classes()
        if len(labels) == 1:
            settings.say("WARNING: training data in only one class. See README for details.")
            settings.say("Total nSV = 0")
            return _constant(svm_type, kernel, examples, labels)
        require_room("the coefficients", (len(labels) - 1, len(codes)), "use fewer rows", copies=2)
        if svm_type == "c_svc":
            weights *= np.array([settings.weights.get(each, 1) for each in labels.tolist()])[codes]
        else:
            # A fold can be less even than the whole file, which has been checked.
            settings = replace(settings, nu=min(settings.nu, _most_nu(codes)))
        training = TrainingSet.by_class(codes, weights, labels.tolist())
    elif svm_type == "one_class":
        training = TrainingSet.whole(weights, weights)
    else:
        require_targets_in_range(examples.targets)
        training = TrainingSet.whole(examples.targets, weights)

    fit = _solve(examples, training, kernel, settings)
    model = LibsvmModel.of(
        svm_type, fit.expansion, examples.first_index, labels=labels, sigmoids=fit.sigmoids
    )
    if not settings.is_quiet:
        print(*progress_lines(fit, model, training, examples.rows, settings), sep="\n")
    return model, model.expansion(fit.expansion.vectors)


def _solve(
    examples: Examples, training: TrainingSet, kernel: BuiltIn, settings: Settings
) -> FittedModel:
    rows, count, folds = batches.canonical(examples.rows), len(examples.targets), None
    if examples.serials is not None:
        kernel = kernel_of(rows)
    if settings.probability and settings.has_classes:
        random = np.random.RandomState(0)
        folds = FoldAssignment.draw(kernel, rows, training, np.ones(count), random)
    solver_settings = SolverSettings(
        tol=settings.tol,
        shrinking=bool(settings.shrinking),
        cache_size=settings.cache,
        threads=estimates.threads_for(rows, count),
    )
    formulation = FORMULATIONS[settings.svm_type].of(settings)
    fit = train_model(rows, training, kernel, formulation, solver_settings, folds=folds)
    if summarise(fit.table).status == "stalled":
        warnings.warn(explain_stall(fit, float(training.weights.max())), stacklevel=1)
    return fit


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
