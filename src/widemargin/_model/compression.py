"""What a compressed model says about its distance from the model that it was made from."""

from dataclasses import dataclass, fields

from widemargin._model.state import State, require


@dataclass(frozen=True)
class Compression:
    """What `compress` changed. A *value* is a regression's prediction, or a decision value.

    Attributes
    ----------
    n_vectors_before, n_vectors : int
        The terms of the original model, and of this one.
    bound : float
        No value at any row x has changed by more than ``bound * sqrt(k(x, x))``, and k(x, x) is 1
        for the Gaussian and the other kernels of distances. It is infinite if the kernel is not
        positive semidefinite.
    rows : int
        How many of the given rows the model was fitted on. Without any, the rest is None.
    largest_change, rms_change : float or None
        The greatest change of a value on those rows, and the root mean square.
    agreement : float or None
        The share of those rows that keep their predicted class. None for a regression.
    """

    __module__ = "widemargin"

    n_vectors_before: int
    n_vectors: int
    bound: float
    rows: int = 0
    largest_change: float | None = None
    rms_change: float | None = None
    agreement: float | None = None

    @classmethod
    def from_state(cls, state: State) -> "Compression":
        report = cls(**state)
        for each in fields(cls):
            require(isinstance(getattr(report, each.name), each.type), "compression")  # type: ignore[arg-type]
        return report
