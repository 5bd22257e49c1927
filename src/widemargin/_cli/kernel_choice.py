"""From ``--kernel`` and its flags to an estimator's parameters, and from a kernel back to text."""

from collections.abc import Callable
from typing import Any

import numpy as np
import typer

from widemargin._cli.kernel_syntax import ExpressionError, Node, Operation, Term, parse, terms
from widemargin._estimators.kernel_defaults import kernel_from_data, kernel_of
from widemargin._estimators.targets import checked_weights
from widemargin._kernels.base import Constant, Product, Sum
from widemargin._kernels.names import KERNELS, Value
from widemargin._meta.learning.base import LEARNABLE_DEFAULTS, usual_gammas

# The estimators take these as strings, and work out gamma themselves.
_ESTIMATORS_OWN = ("rbf", "linear", "poly", "sigmoid")
_NAMES = {class_name: name for name, (class_name, _) in KERNELS.items()}


class KernelChoice:
    """A kernel that has been checked as far as it can be without the data."""

    def __init__(self, text: str, flags: dict[str, Value], *, is_alone: bool = True) -> None:
        """One of several kernels passes over the flags that are meant for the others."""
        try:
            self._tree = parse(text)
            self._terms = list(terms(self._tree))
            for name, value in flags.items():
                if is_alone or self.has(name):
                    self._apply(name, value)
            for term in self._terms:
                self._check(term, text)
        except ExpressionError as error:
            raise typer.BadParameter(str(error), param_hint="'--kernel'") from None

    @property
    def takes_strings(self) -> bool:
        return self._terms[0].name == "spectrum"

    @property
    def sets_gamma(self) -> bool:
        """Whether this is a single kernel whose one gamma the user gave."""
        given = self._tree.given if isinstance(self._tree, Term) else {}
        return isinstance(given.get("gamma"), str | float | int)

    def has(self, parameter: str) -> bool:
        return any(parameter in term.parameters for term in self._terms)

    def alone(self, encoded_rows: Callable[[], Any], weights: Any) -> Any:
        """Return a value for `kernel` that needs no other parameter, but for a searched gamma."""
        if isinstance(self._tree, Term) and self._tree.name in ("rbf", "linear"):
            return self.settings(encoded_rows, weights)["kernel"]
        return self._build(encoded_rows, weights)

    def settings(self, encoded_rows: Callable[[], Any], weights: Any) -> dict[str, Any]:
        """Return the estimator's parameters. The rows are asked for only if they matter."""
        tree = self._tree
        if (
            isinstance(tree, Term)
            and tree.name in _ESTIMATORS_OWN
            and not isinstance(tree.given.get("gamma"), list)
        ):
            return {"kernel": tree.name, **tree.parameters}
        return {"kernel": self._build(encoded_rows, weights)}

    def _build(self, encoded_rows: Callable[[], Any], weights: Any) -> Any:
        values = (value for term in self._terms for value in term.parameters.values())
        rows = encoded_rows() if any(isinstance(value, str | list) for value in values) else None
        return _assemble(
            self._tree, lambda term: _from_data(term.name, term.parameters, rows, weights)
        )

    def learnable(self, encoded_rows: Callable[[], Any], weights: Any) -> Any:
        """Return the form to learn. What the user left open gets the most freedom."""
        rows: Any = None if self.takes_strings else encoded_rows()

        def opened(term: Term) -> Any:
            parameters = term.parameters | LEARNABLE_DEFAULTS.get(term.name, {}) | term.given
            kernel = _from_data(term.name, parameters, rows, weights)
            if term.name == "rbf" and "gamma" not in term.given:
                kernel.gamma = np.multiply(kernel.gamma, usual_gammas(rows.shape[1]))
            return kernel

        return _assemble(self._tree, opened)

    def _apply(self, name: str, value: Value) -> None:
        """A flag serves every part that has the parameter and leaves it open."""
        having = [term for term in self._terms if name in term.parameters]
        if left_open := [term for term in having if name not in term.given]:
            for term in left_open:
                term.given[name] = value
            return
        first = self._terms[0]
        if having:
            problem = f"--kernel already sets {name}"
        elif len(self._terms) > 1:
            problem = f"no part of --kernel has a {name}"
        else:
            problem = f"the {first.name} kernel has no {name}"
            if first.parameters:
                listing = ", ".join(f"{key}=..." for key in first.parameters)
                problem += f'. It takes --kernel "{first.name}({listing})".'
        raise typer.BadParameter(problem, param_hint=f"'--{name}'")

    def _check(self, term: Term, text: str) -> None:
        if (term.name == "spectrum") != self.takes_strings:
            problem = "spectrum takes text, so it cannot be combined with a kernel on numbers"
            raise ExpressionError(text, term.start, problem)
        known = {key: value for key, value in term.given.items() if not isinstance(value, str)}
        try:
            kernel_of(term.name, known)
        except ValueError as error:
            raise ExpressionError(text, term.start, str(error)) from None


def choose_kernels(texts: list[str], flags: dict[str, Value]) -> list[KernelChoice]:
    choices = [KernelChoice(text, flags, is_alone=len(texts) == 1) for text in texts]
    if len(choices) == 1:
        return choices
    for name in flags:
        if not any(choice.has(name) for choice in choices):
            raise typer.BadParameter(f"no --kernel has a {name}", param_hint=f"'--{name}'")
    if any(choice.sets_gamma for choice in choices):
        problem = "gamma cannot be fixed when several kernels are compared"
    elif len({choice.takes_strings for choice in choices}) > 1:
        problem = "spectrum takes text, so it cannot be compared with a kernel on numbers"
    else:
        return choices
    raise typer.BadParameter(problem, param_hint="'--kernel'")


def spell(kernel: Any) -> str:
    """Return the expression that ``--kernel`` takes for this kernel, to six digits."""
    if isinstance(kernel, Constant):
        return _spell_value(kernel.constant_value)
    if isinstance(kernel, Sum):
        # The syntax has no weight of zero, which learning gives to the terms that it drops.
        kept = [part for part in (kernel.k1, kernel.k2) if not is_off(part)]
        return " + ".join(map(spell, kept or [kernel.k1, kernel.k2]))
    if isinstance(kernel, Product):
        parts = (kernel.k1, kernel.k2)
        return "*".join(f"({spell(k)})" if isinstance(k, Sum) else spell(k) for k in parts)
    if (name := _NAMES.get(type(kernel).__name__)) is None:
        return kernel if isinstance(kernel, str) else type(kernel).__name__.lower()
    listing = ", ".join(f"{key}={_spell_value(getattr(kernel, key))}" for key in KERNELS[name][1])
    return f"{name}({listing})" if listing else name


def is_off(kernel: Any) -> bool:
    """Whether a weight of zero makes the kernel zero everywhere."""
    if isinstance(kernel, Sum | Product):
        return (all if isinstance(kernel, Sum) else any)(map(is_off, (kernel.k1, kernel.k2)))
    return isinstance(kernel, Constant) and kernel.constant_value == 0


def _spell_value(value: Any) -> str:
    return f"[{', '.join(map(_spell_value, value))}]" if np.ndim(value) else f"{value:g}"


def _assemble(node: Node, build: Callable[[Term], Any]) -> Any:
    if isinstance(node, Operation):
        combine = Sum if node.sign == "+" else Product
        return combine(_assemble(node.left, build), _assemble(node.right, build))
    return build(node) if isinstance(node, Term) else Constant(node)


def _from_data(name: str, parameters: dict[str, Value], rows: Any, weights: Any) -> Any:
    if rows is None:
        return kernel_of(name, parameters)
    gamma = parameters.get("gamma")
    if isinstance(gamma, list) and len(gamma) != rows.shape[1]:
        raise ValueError(
            f"rbf has {len(gamma):,} values of gamma, but needs {rows.shape[1]:,}: one for each "
            "numeric column, then one for each value of each text column"
        )
    return kernel_from_data(name, parameters, rows, checked_weights(weights, rows.shape[0]))
