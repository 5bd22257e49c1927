"""What to tell the user of a fit that stalled short of the optimum."""

import numpy as np

from widemargin._model.fit import FittedModel
from widemargin._solver.certificate import APPROXIMATE, OPTIMAL, STATUS, summarise
from widemargin._solver.formulations import NuClassification, Regression

# Weights multiply the gradient and its rounding, while `tol` stays as it is.
_HEAVY = 1e6


def explain_stall(fit: FittedModel, heaviest: float) -> str:
    """`heaviest` is the greatest weight of a training row."""
    certificate, where = summarise(fit.table), pairs_affected(fit)
    violation = distance_from_optimum(fit)
    if not certificate.convex and certificate.kkt_violation <= fit.tol:
        return (
            f"The solver stalled{where} {violation}: the kernel is not positive semidefinite on "
            "these rows, so the model is at best a local optimum. Use a kernel that passes "
            "widemargin.kernels.check_mercer, such as 'rbf', or lower a sigmoid's gamma."
        )
    return (
        f"The solver stalled{where} {violation}: float64 cannot prove this problem's optimum. "
        + _stall_remedy(fit, heaviest)
    )


def distance_from_optimum(fit: FittedModel) -> str:
    measure = "relative duality gap" if fit.is_over_centres else "KKT violation"
    return f"({measure} {summarise(fit.table).kkt_violation:.3g}, tol={fit.tol:g})"


def pairs_affected(fit: FittedModel) -> str:
    if len(fit.table) == 1:
        return ""
    unfinished = ~np.isin(fit.table[:, STATUS], (OPTIMAL, APPROXIMATE))
    return f" for {unfinished.sum()} of {len(fit.table)} class pairs"


def _stall_remedy(fit: FittedModel, heaviest: float) -> str:
    remedies = ["scale the features"]
    if isinstance(fit.formulation, NuClassification):
        remedies.insert(0, "raise nu (too small a nu leaves no margin between the classes)")
    if isinstance(fit.formulation, Regression):
        remedies.append("centre and scale the targets")
    if heaviest > _HEAVY:
        remedies.insert(0, f"scale down the weights (the largest is {heaviest:.3g})")
    if hasattr(fit.formulation, "C"):
        remedies.append("lower C")
    if remedy := fit.expansion.kernel._remedy:
        remedies.append(remedy)
    return f"To fix this, {', '.join(remedies)} or raise tol."
