"""What to tell the user when a fit is not optimal, and when that is an error."""

import math

from sklearn.exceptions import ConvergenceWarning

from widemargin._model.fit import FittedModel
from widemargin._model.linear import Recipe
from widemargin._model.stalls import distance_from_optimum, explain_stall, pairs_affected
from widemargin._solver.certificate import OPTIMAL, STATUS, summarise
from widemargin._support.arrays import Floats

# What a fit with C = inf promises of each constraint.
_HARD_SLACK = 1e-6


def limit_warning(message: str, stage: str, limit: str, tried: int = 0) -> Warning:
    """Say that a fit stopped at the user's limit, with data that the command line words anew.

    `stage` is "solver", "search" or "learning", and `limit` is "max_iter" or "max_time". It is no
    subclass, because programs compare a warning's category with scikit-learn's.
    """
    warning: Warning = ConvergenceWarning(message)
    vars(warning).update(stage=stage, limit=limit, tried=tried)
    return warning


def require_hard_constraints(fit: FittedModel, max_iter: int, max_time: float | None) -> None:
    """Raise ValueError for C = inf short of the optimum, where the model breaks its constraints."""
    if not fit.formulation.is_hard or (certificate := summarise(fit.table)).status == "optimal":
        return
    status, violation = certificate.status, certificate.kkt_violation
    if status == "max_time" and fit.sigmoids.size and violation <= _HARD_SLACK:
        return  # only the folds of its probabilities were cut short
    if status != "stalled":
        limit = f"max_iter={max_iter}" if status == "max_iter" else f"max_time={max_time:g} s"
        cause, remedy = f"stopped at {limit}", "raise that limit"
    elif certificate.convex:
        cause = "stalled on a margin that, if there is one, is too thin for float64"
        remedy = "scale the features"
    else:
        cause = "stalled on a kernel that is not positive semidefinite on these rows"
        remedy = "another kernel, such as 'rbf'"
    raise ValueError(
        f"C=inf allows no errors, but the solver {cause}{pairs_affected(fit)} (KKT violation "
        f"{violation:.3g}), so there is no model. Use a finite C, or {remedy}"
    )


def explain(
    fit: FittedModel, max_iter: int, max_time: float | None, heaviest: float
) -> str | Warning:
    certificate, where = summarise(fit.table), pairs_affected(fit)
    violation = distance_from_optimum(fit)
    if certificate.status == "max_iter":
        message = (
            f"The solver stopped at max_iter={max_iter} before the optimum{where} {violation}. "
            "Raise max_iter or set it to -1; scaling the features also shortens a fit."
        )
    elif certificate.status == "max_time":
        goal = "the optimum or its probabilities" if fit.sigmoids.size else "the optimum"
        message = (
            f"The solver stopped at max_time={max_time:g} s before {goal}{where} {violation}. "
            "Raise max_time, or go on from here by fitting again with warm_start=True."
        )
    else:
        return explain_stall(fit, heaviest)
    return limit_warning(message, "solver", certificate.status)


def explain_linear(
    recipe: Recipe, table: Floats, max_iter: int, max_time: float | None
) -> str | Warning:
    certificate, where = summarise(table), ""
    if len(table) > 1:
        where = f" for {(table[:, STATUS] != OPTIMAL).sum()} of {len(table)} classes"
    gap = f"(relative duality gap {certificate.kkt_violation:.3g}, tol={recipe.tol:g})"
    if certificate.status == "stalled":
        shift = ", set penalize_intercept=False" if 0 < recipe.scaling < math.inf else ""
        return (
            f"The solver stalled{where} {gap}: float64 cannot prove this problem's optimum. "
            f"To fix this, centre and scale the features{shift}, lower C or raise tol."
        )
    limit = max_iter if certificate.status == "max_iter" else max_time
    return limit_warning(
        f"The solver failed to converge within {certificate.status}={limit}{where} {gap}. "
        f"Raise {certificate.status}; scaling the features or lowering C also shortens a fit.",
        "solver",
        certificate.status,
    )
