"""From ``fit``'s flags to an estimator, refusing the flags that it would ignore."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import pandas as pd

import widemargin
from widemargin._cli.console import flag_for, refuse
from widemargin._cli.fit_options import CLASS_LOSSES, FitOptions, Form
from widemargin._cli.kernel_choice import KernelChoice
from widemargin._tables.defaults import with_table_defaults
from widemargin._tables.encode.target import class_positions
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import listed, quoted
from widemargin._workflow import SCORERS

# For classes, and for regression.
_ESTIMATORS = {
    Form.c: ("SVC", "SVR"),
    Form.nu: ("NuSVC", "NuSVR"),
    Form.linear: ("LinearSVC", "LinearSVR"),
    Form.one_class: ("OneClassSVM", "OneClassSVM"),
}
_OVER_CENTRES = ("NystroemSVC", "NystroemSVR")
_SEARCHES = ("SVCCV", "SVRCV")
_AUTOMATIC = ("AutoKernelClassifier", "AutoKernelRegressor")
_LEARNERS = ("LearnedKernelSVC", "LearnedKernelSVR")
_LOG_LOSSES = ("log_loss", SCORERS["log_loss"])
_AXES = {"C": "Cs", "gamma": "gammas", "epsilon": "epsilons"}


@dataclass(frozen=True)
class Recipe:
    options: FitOptions
    kernels: list[KernelChoice]  # none if linear or precomputed; several only in a search
    settings: dict[str, Any]  # those that the user gave, under the estimators' names

    def __post_init__(self) -> None:
        """Refuse whatever no data could make right."""
        settings, form, tunes = self.settings, self.options.form, self.options.tune
        for name in settings:
            if not _takes(form, name):
                forms = " or ".join(other for other in Form if _takes(other, name))
                refuse(name, f"it is for --formulation {forms}, not {form}")
        is_hard = settings.get("C") == math.inf
        if self.options.learn_kernel:
            self._refuse_what_learning_lacks(is_hard)
        if is_hard and (form is not Form.c or tunes):
            refuse("C", "inf is only for --formulation c, without --tune")
        if settings.get("penalty") == "l1" and settings.get("loss") not in (None, "squared_hinge"):
            refuse("penalty", "l1 needs --loss squared_hinge")
        if self.options.scoring in _LOG_LOSSES and form is Form.linear:
            refuse("scoring", "--formulation linear has no probabilities. Use --kernel linear")
        if tunes and form is not Form.c:
            hint = ". Use --kernel linear to tune a linear model" * (form is Form.linear)
            refuse("tune", f"it is for --formulation c, not {form}{hint}")
        if tunes and "max_time" in settings:
            refuse("max_time", "with --tune, the limit is --time-budget")
        if len(self.kernels) > 1 and not tunes:
            refuse("kernel", "several kernels need --tune, which chooses among them")

    def _refuse_what_learning_lacks(self, is_hard: bool) -> None:
        if self.options.form is not Form.c:
            refuse("learn_kernel", f"it is for --formulation c, not {self.options.form}")
        if self.options.tune:
            refuse("tune", "--learn-kernel chooses the settings itself. Add --cv for an estimate")
        if is_hard:
            refuse("C", "--learn-kernel needs a finite C")
        if "device" in self.settings:
            refuse("device", "--learn-kernel runs on the CPU")
        if len(self.kernels) > 1:
            refuse("kernel", 'with --learn-kernel, give their sum, as in "rbf + linear"')

    @property
    def takes_strings(self) -> bool:
        return any(kernel.takes_strings for kernel in self.kernels)

    def model(self, examples: Examples) -> Any:
        """Return the model for these rows, with defaults that come from them alone."""
        if self.options.auto:
            return self._auto_model(examples)
        scale = self.options.scale
        encode = partial(examples.encoded_rows, scale=scale)
        is_regression, weights = examples.class_names is None, examples.weights
        names = _OVER_CENTRES if self.options.centres else _ESTIMATORS[self.options.form]
        estimator = getattr(widemargin, names[is_regression])()
        settings = self._for_task(examples, estimator)
        if self.options.centres:
            settings |= {"n_components": self.options.centres, "random_state": self.options.seed}
        if self.options.scoring in _LOG_LOSSES and not is_regression:
            settings["probability"] = True
        if settings.get("probability"):
            settings["random_state"] = self.options.seed
        if examples.is_kernel:
            settings["kernel"] = "precomputed"
        if self.options.learn_kernel:
            learner = getattr(widemargin, _LEARNERS[is_regression])
            estimator = learner(self.kernels[0].learnable(encode, weights), **settings)
        elif self.options.tune:
            estimator = self._search(is_regression, dict(settings), cache(encode), weights)
        else:
            kernel = self.kernels[0].settings(encode, weights) if self.kernels else {}
            estimator.set_params(**settings | kernel)
        estimator = with_table_defaults(estimator, examples.y, weights, scale=scale, given=settings)
        return examples.table_model(estimator, scale=scale)

    def _auto_model(self, examples: Examples) -> Any:
        options, is_regression = self.options, examples.class_names is None
        if is_regression and options.proba:
            raise examples.wrong_task("--proba")
        model = getattr(widemargin, _AUTOMATIC[is_regression])(
            max_time=options.max_time, n_jobs=options.jobs, random_state=options.seed
        )
        return examples.auto_model(model)

    def _for_task(self, examples: Examples, estimator: Any) -> dict[str, Any]:
        settings, has_classes = dict(self.settings), examples.class_names is not None
        misfits = [flag_for(name) for name in settings if name not in estimator.get_params()]
        if "loss" in settings and (settings["loss"] in CLASS_LOSSES) != has_classes:
            misfits.append(f"--loss {settings['loss']}")
        if misfits:
            raise examples.wrong_task(misfits[0])
        if settings.get("loss") == "crammer_singer":
            settings["multi_class"] = settings.pop("loss")
        if isinstance(settings.get("class_weight"), dict):
            settings["class_weight"] = _by_label(settings["class_weight"], examples)
        return settings

    def _search(
        self, is_regression: bool, settings: dict[str, Any], encode: Any, weights: Any
    ) -> Any:
        """A value that the user gave fixes its axis."""
        if len(self.kernels) > 1:
            settings["kernel"] = [kernel.alone(encode, weights) for kernel in self.kernels]
        elif self.kernels:
            settings |= self.kernels[0].settings(encode, weights)
            gamma = settings.pop("gamma", getattr(settings["kernel"], "gamma", None))
            if self.kernels[0].sets_gamma:
                settings["gamma"] = gamma
        axes = {axis: [settings.pop(name)] for name, axis in _AXES.items() if name in settings}
        return getattr(widemargin, _SEARCHES[is_regression])(**settings, **axes)


def _takes(form: Form, parameter: str) -> bool:
    return any(parameter in getattr(widemargin, name)().get_params() for name in _ESTIMATORS[form])


def _by_label(given: dict[str, float], examples: Examples) -> dict[Any, float]:
    labels = examples.labels.tolist()
    weights = dict.fromkeys(labels, 1.0)
    places = class_positions(pd.Series(list(given)), examples.class_names or ())
    for name, place in zip(given, places, strict=True):
        if place < 0:
            raise ValueError(
                f"--class-weight names the class {quoted(name)}, but the classes are "
                f"{listed(examples.class_names or ())}"
            )
        weights[labels[place]] = given[name]
    return weights
