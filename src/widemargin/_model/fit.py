"""Everything that a kernel SVM learns, and its form as plain data."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from widemargin._model import coupling, voting
from widemargin._model.centres import CentreExpansion
from widemargin._model.expansion import KernelExpansion
from widemargin._model.imported import ImportedExpansion
from widemargin._model.state import State, array_in, require
from widemargin._solver.certificate import COLUMNS, STATUS, STATUSES
from widemargin._solver.formulations import FORMULATIONS, Formulation
from widemargin._support.arrays import Floats, Integers


@dataclass(frozen=True)
class FittedModel:
    expansion: KernelExpansion
    formulation: Formulation
    tol: float
    shape: tuple[int, ...]  # of the training data
    steps: Integers
    table: Floats  # see certificate.tabulate
    # LIBSVM's A and B, with a column for each pair of classes, or none without probabilities.
    sigmoids: Floats = field(default_factory=lambda: np.empty((2, 0)))
    # Whether class weights have moved the SVM's boundaries away from those of the sigmoids, so
    # that the pairs vote. A model from scikit-learn has it too, because there they always do.
    is_class_weighted: bool = False

    @property
    def predicts_most_probable(self) -> bool:
        """Whether the probabilities choose a row's class. Otherwise the pairs vote."""
        return bool(self.sigmoids.size) and not self.is_class_weighted

    @property
    def is_imported(self) -> bool:
        """Whether it was read from LIBSVM's file, which says nothing about its training."""
        return isinstance(self.expansion, ImportedExpansion)

    @property
    def is_over_centres(self) -> bool:
        """Whether its coefficients are free numbers on centres, and not the problem's duals."""
        return isinstance(self.expansion, CentreExpansion)

    def class_places(self, X: Any, threads: int, device: str, *, break_ties: bool) -> Integers:
        """Return the place of each row's class among the sorted classes."""
        expansion, classes = self.expansion.on(device), len(self.expansion.class_sizes)
        if self.predicts_most_probable:
            parts = expansion.values_by_part(X, threads)
            scores = (coupling.probabilities(values, self.sigmoids, classes) for values in parts)
        elif not break_ties:
            return expansion.winners(X, threads)
        elif classes == 2:
            return (~expansion.is_negative(X, threads)).astype(np.intp)
        else:
            parts = expansion.values_by_part(X, threads)
            scores = (voting.one_vs_rest(values, classes).T for values in parts)
        return np.concatenate([part.argmax(axis=1) for part in scores])

    def to_state(self) -> State:
        expansion, imported = self.expansion, None
        if isinstance(expansion, ImportedExpansion):
            imported = {"listing": expansion.listing, "spread": expansion.spread}
        return {
            **expansion.to_state(),
            "formulation": {"name": self.formulation.name, **asdict(self.formulation)},
            "tol": self.tol,
            "shape": list(self.shape),
            "steps": self.steps,
            "certificate": self.table,
            "imported": imported,
            "sigmoids": self.sigmoids if self.sigmoids.size else None,
            "class_weighted": self.is_class_weighted,
        }

    @classmethod
    def from_state(cls, state: State) -> "FittedModel":
        settings = dict(state["formulation"])
        formulation = FORMULATIONS[settings.pop("name")](**settings)
        shape = tuple(int(side) for side in state["shape"])
        if is_over_centres := "over_centres" in state:
            expansion: KernelExpansion = CentreExpansion.from_state(state, shape, False)
            require(state["imported"] is None, "imported")
        else:
            expansion = KernelExpansion.from_state(state, shape, formulation.sums_to_zero)
        classes, outputs = len(expansion.class_sizes), len(expansion.intercepts)
        table = array_in(
            state, "certificate", np.float64, (outputs, len(COLUMNS) + is_over_centres)
        )
        require(np.isin(table[:, STATUS], range(len(STATUSES))).all(), "certificate")
        if state["imported"] is not None:
            expansion = ImportedExpansion.restored(expansion, state["imported"])
        steps = array_in(state, "steps", np.int64, (outputs,))
        sigmoids = np.empty((2, 0))
        if state["sigmoids"] is not None:
            sigmoids = array_in(state, "sigmoids", np.float64, (2, outputs))
            require(classes > 1 and np.isfinite(sigmoids).all(), "sigmoids")
        is_weighted = state["class_weighted"]
        require(isinstance(is_weighted, bool), "class_weighted")
        tol = float(state["tol"])
        return cls(expansion, formulation, tol, shape, steps, table, sigmoids, is_weighted)
