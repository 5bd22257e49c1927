"""What a compressed model says about its distance from the model that it was made from."""

from dataclasses import dataclass, fields

from widemargin._model.state import State, require


@dataclass(frozen=True)
class Compression:
    """A record of what `compress` changed, which a compressed model has as ``compression_``.

    An output, below, is a regressor's prediction or a classifier's decision value.

    Attributes
    ----------
    n_vectors_before, n_vectors : int
        The number of support vectors in the original model, and in the compressed one.
    bound : float
        A worst-case bound: no output at any row x has changed by more than
        ``bound * sqrt(k(x, x))``. For RBF and the other kernels of distances, k(x, x) is 1. The
        bound is infinite if the kernel is not positive semidefinite.
    rows : int
        How many of the rows given to `compress` were used. If it is 0, the next three are None.
    largest_change, rms_change : float or None
        The largest change of an output on those rows, and the root mean square of the changes.
    agreement : float or None
        The fraction of those rows that keep their predicted class. It is None for regression.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVC, compress
    >>> X, y = make_moons(500, noise=0.3, random_state=0)
    >>> change = compress(SVC().fit(X, y), 20, X).compression_
    >>> change.n_vectors, change.rows, round(change.agreement, 2)
    (20, 500, 1.0)
    >>> change.largest_change <= change.bound
    True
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
