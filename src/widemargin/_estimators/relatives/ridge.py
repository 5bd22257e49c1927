"""Kernel ridge regression, by a penalty or by a budget on the norm."""

from dataclasses import field
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin

from widemargin._estimators.docstrings import public
from widemargin._estimators.parameters import NOT_NEGATIVE, POSITIVE_OR_INF, parameters
from widemargin._estimators.predictions import Regressor
from widemargin._estimators.read_only import fitted_attribute
from widemargin._estimators.relatives.base import Relative
from widemargin._estimators.targets import quantities
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.mercer import INDEFINITE, USE_MERCER
from widemargin._model.relatives import FullExpansion
from widemargin._model.state import State, require
from widemargin._solver.relatives import least_squares, spectrum
from widemargin._support.arrays import Floats

# The residual, as a share of the targets, that passes without a warning.
_ACCEPTED = 1e-5


@public
@parameters
class KernelRidge(MultiOutputMixin, Regressor, Relative):
    """Ridge regression with a kernel: least squares, with a penalty on the weights.

    For the same kernel and `alpha`, the solution is that of scikit-learn's ``KernelRidge``, but the
    defaults here are those of `SVR`. There is no intercept, so centre y first.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty. A larger value gives a smoother function. Zero gives the
        least-squares fit that has the smallest norm.
    budget : float, default=None
        An alternative to `alpha`, which is then ignored. The fit minimises the squared error of
        each target subject to ‖w‖² ≤ budget.
    {kernel}
    {cache_size}
    {n_jobs}

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The penalty that gives this model. With a `budget` that is not used up, it is 0.
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        The coefficients of the training rows. The predictions are ``K @ dual_coef_``, where K holds
        the kernel values against the training rows.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The weight of each feature. It exists only for a linear kernel or a
        `~widemargin.kernels.FeatureMap`.
    {features}

    Notes
    -----
    It minimises Σ (yᵢ - f(xᵢ))² + alpha ‖w‖². As in scikit-learn's ``KernelRidge``,
    ``kernel="laplacian"`` uses the Manhattan distance here.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import KernelRidge
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = KernelRidge(alpha=0.001).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.0], [4.0]]).round(2).tolist()
    [0.84, -0.76]

    With a budget on the weights, ``alpha_`` is the penalty that would give the same model:

    >>> model = KernelRidge(budget=1, kernel="linear").fit([[1], [2]], [2, 4])
    >>> model.coef_.round(6).tolist(), round(model.alpha_, 6)
    ([1.0], 5.0)
    """

    alpha: Any = field(default=1.0, kw_only=False)
    budget: float | None = None
    cache_size: float = 200

    _has_intercept = False
    # "laplacian" means the Manhattan distance in scikit-learn's KernelRidge.
    _kernel_defaults: ClassVar = {"norm": 1}
    _constraints: ClassVar = {
        "alpha": [NOT_NEGATIVE, "array-like"],
        "budget": [POSITIVE_OR_INF, None],
    }
    _fit_attributes = (*Relative._fit_attributes, "_alpha")

    def predict(self, X: Any) -> Floats:
        """Return the predicted targets of each row, shaped like those of the fit."""
        return self._by_target(self._outputs(X).T).T

    @fitted_attribute
    def alpha_(self) -> Any:
        """The penalty that gives this model, for each target."""
        return self._alpha

    @fitted_attribute
    def dual_coef_(self) -> Floats:
        """The coefficient of each training row."""
        return self._by_target(self._expansion.by_row(self._shape[0])).T

    @fitted_attribute
    def coef_(self) -> Floats:
        """For a linear kernel or a feature map, the weights on the features."""
        return self._by_target(self._normals())

    def _by_target(self, lines: Floats) -> Floats:
        return lines if np.ndim(self._alpha) else lines[0]

    def _learn(self, kernel: BuiltIn, X: Any, y: Any, weights: Floats) -> tuple[FullExpansion, str]:
        y = quantities(y)
        rows = np.flatnonzero(weights)
        Y = y[rows].reshape(len(rows), -1).T
        alphas = self._alphas(len(Y))
        gram = self._gram(kernel, X, rows, self.cache_size)
        indefinite = gram.is_indefinite()
        if indefinite and self.budget is not None:
            raise spectrum.no_norm()
        budget = None if self.budget is None else float(self.budget)
        solution = least_squares.solve(gram, weights[rows], Y, alphas, budget)
        self._alpha: Any = solution.alphas if y.ndim == 2 else float(solution.alphas[0])
        expansion = FullExpansion.solved(gram, solution.coefficients)
        return expansion, self._warning(solution, indefinite)

    def _alphas(self, targets: int) -> Floats:
        alphas = np.asarray(self.alpha if self.budget is None else 0, dtype=np.float64)
        if alphas.shape not in ((), (1,), (targets,)):
            raise ValueError(f"alpha has shape {alphas.shape}, but y has {targets} targets")
        if not (np.isfinite(alphas) & (alphas >= 0)).all():
            raise ValueError(f"alpha must be finite and zero or more, but it is {self.alpha!r}")
        return np.full(targets, alphas)

    def _warning(self, solution: spectrum.RidgeSolution, indefinite: bool) -> str:
        if indefinite:
            return f"{INDEFINITE}, so the model does not minimise the ridge objective. {USE_MERCER}"
        remedy = "raise alpha" if self.budget is None else "lower the budget"
        if not solution.residual <= _ACCEPTED:
            return (
                f"KernelRidge did not converge: its equations are off by {solution.residual:.2g} "
                f"of the targets' size. Scale the features, raise cache_size, or {remedy}"
            )
        if solution.drowned:
            return (
                "alpha is below the rounding error of the kernel's values, so it has no effect "
                f"and small features may be lost. Scale the features, or {remedy}"
            )
        return ""

    def _export_fit(self) -> State:
        return {**super()._export_fit(), "alpha": self._alpha}

    def _restore_fit(self, state: State) -> None:
        super()._restore_fit(state)
        alpha = state["alpha"]
        require(isinstance(alpha, float | np.ndarray), "alpha")
        require(np.atleast_1d(alpha).shape == self._expansion.intercepts.shape, "alpha")
        self._alpha = alpha
