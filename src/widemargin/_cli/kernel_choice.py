"""From ``--kernel`` and its flags to an estimator's parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin._cli.console import refuse
from widemargin._estimators.targets import checked_weights
from widemargin._kernels.base import operands
from widemargin._kernels.description import describe, rebuild, resolved
from widemargin._kernels.distance import RBF
from widemargin._kernels.syntax import Expression
from widemargin._meta.learning.base import usual_gammas

# These reach the estimator by name, as they would scikit-learn's.
_BY_NAME = ("rbf", "linear", "poly", "sigmoid")


class KernelChoice:
    """A kernel that has been checked as far as it can be without the data."""

    def __init__(self, text: str, flags: dict[str, Any], *, is_alone: bool = True) -> None:
        """One of several kernels passes over the flags that are meant for the others."""
        try:
            expression = Expression(text)
            self._kernel, self._terms = expression.kernel, expression.terms
            for name, value in flags.items():
                if is_alone or self.has(name):
                    self._apply(name, value)
            resolved(self._kernel)
        except ValueError as error:
            refuse("kernel", str(error))
        self.takes_strings = self._terms[0].kernel._takes() == "objects"
        self._name = next(iter(self._kernel._names), None)  # None for a sum or product
        self._has_gamma_list = any(isinstance(t.given.get("gamma"), list) for t in self._terms)
        # Whether this is a single kernel whose one gamma the user gave.
        is_given = "gamma" in self._terms[0].given
        self.sets_gamma = bool(self._name) and is_given and not self._has_gamma_list

    def has(self, parameter: str) -> bool:
        return any(parameter in term.kernel._defaults for term in self._terms)

    def alone(self, encoded_rows: Callable[[], Any], weights: Any) -> Any:
        """Return a value for `kernel` that needs no other parameter, but for a searched gamma."""
        if self._name in ("rbf", "linear") and not self._has_gamma_list:
            return self._name
        return self._built(encoded_rows, weights)

    def settings(self, encoded_rows: Callable[[], Any], weights: Any) -> dict[str, Any]:
        """Return the estimator's parameters. The rows are asked for only if they matter."""
        if self._name in _BY_NAME and not self._has_gamma_list:
            return {"kernel": self._name, **self._kernel.get_params()}
        return {"kernel": self._built(encoded_rows, weights)}

    def learnable(self, encoded_rows: Callable[[], Any], weights: Any) -> Any:
        """Return the form to learn. What the user left open gets the most freedom."""
        kernel = rebuild(describe(self._kernel))
        if self.takes_strings:
            return kernel
        parts = list(zip((k for k in operands(kernel) if k._names), self._terms, strict=True))
        for part, term in parts:
            part.set_params(**part._learning_defaults | term.given)
        rows = self._fitting(encoded_rows())
        kernel._resolve(rows, checked_weights(weights, rows.shape[0]))
        for part, term in parts:
            if isinstance(part, RBF) and "gamma" not in term.given:
                part.gamma = np.multiply(part.gamma, usual_gammas(rows.shape[1]))
        return kernel

    def _built(self, encoded_rows: Callable[[], Any], weights: Any) -> Any:
        if not (self._has_gamma_list or any(term.kernel._scale_word() for term in self._terms)):
            return resolved(self._kernel)
        rows = self._fitting(encoded_rows())
        return resolved(self._kernel, rows, checked_weights(weights, rows.shape[0]))

    def _fitting(self, rows: Any) -> Any:
        """Return the rows, if each list of gammas has one for each of their columns."""
        for term in self._terms:
            if isinstance(gamma := term.given.get("gamma"), list) and len(gamma) != rows.shape[1]:
                raise ValueError(
                    f"{term.kernel._names[0]} has {len(gamma):,} values of gamma, but needs "
                    f"{rows.shape[1]:,}: one for each numeric column, then one for each value of "
                    "each text column"
                )
        return rows

    def _apply(self, name: str, value: Any) -> None:
        """A flag serves every part that has the parameter and leaves it open."""
        having = [term for term in self._terms if name in term.kernel._defaults]
        if left_open := [term for term in having if name not in term.given]:
            for term in left_open:
                term.given[name] = value
                term.kernel.set_params(**{name: value})
            return
        first = self._terms[0].kernel
        if having:
            problem = f"--kernel already sets {name}"
        elif len(self._terms) > 1:
            problem = f"no part of --kernel has a {name}"
        else:
            problem = f"the {first._names[0]} kernel has no {name}"
            if listing := ", ".join(f"{key}=..." for key in first._defaults):
                problem += f'. It takes --kernel "{first._names[0]}({listing})".'
        refuse(name, problem)


def choose_kernels(texts: list[str], flags: dict[str, Any]) -> list[KernelChoice]:
    choices = [KernelChoice(text, flags, is_alone=len(texts) == 1) for text in texts]
    if len(choices) == 1:
        return choices
    for name in flags:
        if not any(choice.has(name) for choice in choices):
            refuse(name, f"no --kernel has a {name}")
    if any(choice.sets_gamma for choice in choices):
        refuse("kernel", "gamma cannot be fixed when several kernels are compared")
    if len({choice.takes_strings for choice in choices}) > 1:
        refuse("kernel", "spectrum takes text, so it cannot be compared with a kernel on numbers")
    return choices
