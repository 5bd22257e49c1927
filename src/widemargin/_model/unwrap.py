"""The one way from an estimator, however it is wrapped, to what its fit learned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from widemargin._model.compression import Compression
from widemargin._model.ensemble import Ensemble
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.linear import LinearModel


@dataclass(frozen=True)
class Unwrapped:
    estimator: Any  # the innermost one
    wrappers: tuple[Any, ...]  # those around it, the outermost first
    table: Any  # the first `TableModel` or automatic estimator among them, or None
    encoders: tuple[Callable[[Any], Any], ...]

    @property
    def fit(self) -> FittedModel | None:
        """What it learned, if it is a fitted kernel SVM of ours."""
        fit = getattr(self.estimator, "_fit", None)
        return fit if isinstance(fit, FittedModel) else None

    @property
    def expansion(self) -> KernelExpansion | None:
        """Its kernel expansion, if it is a fitted kernel SVM or relative of ours."""
        expansion = self.fit.expansion if self.fit else getattr(self.estimator, "_expansion", None)
        return expansion if isinstance(expansion, KernelExpansion) else None

    @property
    def ensemble(self) -> Ensemble | None:
        """What it learned, if it is inside an automatic estimator. Its expansions add up."""
        ensemble = getattr(self.estimator, "ensemble", None)
        return ensemble if isinstance(ensemble, Ensemble) else None

    @property
    def linear(self) -> LinearModel | None:
        """What it learned, with any later edits, if it is a fitted linear SVM of ours."""
        linear = getattr(self.estimator, "_linear", None)
        return linear if isinstance(linear, LinearModel) else None

    @property
    def compression(self) -> Compression | None:
        """What `compress` changed, if it made this model."""
        return getattr(self.expansion, "compression", None)

    def encode(self, X: Any) -> Any:
        """Return the outermost model's X as the innermost estimator takes it."""
        for encoder in self.encoders:
            X = encoder(X)
        return X

    def having(self, attribute: str) -> Any:
        """Return the outermost estimator with this attribute, such as "cv_results_", or None."""
        layers = (*self.wrappers, self.estimator)
        return next((layer for layer in layers if hasattr(layer, attribute)), None)


def unwrap(model: Any, *, deep: bool = False, pipelines: bool = False) -> Unwrapped:
    """Open searches (ours or scikit-learn's), learned kernels and a `TableModel`, in any order.

    Without the options, `table` is all that stands between X and the estimator, which is what an
    export relies on. `deep` also opens a `DeepKernelSVC`, and a `TableModel` inside another.
    `pipelines` opens scikit-learn's.

    It raises nothing. Whatever is not opened, or not fitted, becomes `estimator`, so the caller
    checks that one's type and fit, and words the refusal.
    """
    table = None
    wrappers: list[Any] = []
    encoders: list[Callable[[Any], Any]] = []
    while True:
        # Our wrappers that transform X name their kind, and do so in `_rows`.
        kind = getattr(model, "_wrapper_kind", None) if hasattr(model, "estimator_") else None
        is_first_table = kind == "table" and table is None
        if hasattr(model, "best_estimator_"):
            inner = model.best_estimator_
        elif is_first_table or (deep and kind):
            inner, table = model.estimator_, model if is_first_table else table
            encoders.append(model._rows)
        elif pipelines and hasattr(type(model), "named_steps"):
            *steps, inner = (step for _, step in model.steps)
            encoders += [step.transform for step in steps if hasattr(step, "transform")]
        else:
            return Unwrapped(model, tuple(wrappers), table, tuple(encoders))
        wrappers.append(model)
        model = inner
