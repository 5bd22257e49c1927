"""The quantities of learning theory: risk, capacity, margins, and the bounds that join them."""

from widemargin._meta.tuning.leave_one_out import leave_one_out
from widemargin._theory.bounds import radius_margin_bound, support_vector_bound
from widemargin._theory.margins import Margins, margins
from widemargin._theory.risk import empirical_risk, vc_bound
from widemargin._theory.shattering import count_dichotomies, shatters

__all__ = [
    "Margins",
    "count_dichotomies",
    "empirical_risk",
    "leave_one_out",
    "margins",
    "radius_margin_bound",
    "shatters",
    "support_vector_bound",
    "vc_bound",
]
