"""Pictures of fitted models. They need Matplotlib, which the ``plot`` extra installs.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from widemargin._plot.boundary import boundary, region
from widemargin._plot.demonstrations import c_gamma_panel, xor_lift
from widemargin._plot.explanations import importances, reasons
from widemargin._plot.histogram import margin_histogram
from widemargin._plot.ranking import relevances
from widemargin._plot.score_map import score_map
from widemargin._plot.tube import tube

__all__ = [
    "boundary",
    "c_gamma_panel",
    "importances",
    "margin_histogram",
    "reasons",
    "region",
    "relevances",
    "score_map",
    "tube",
    "xor_lift",
]
