"""Kernels that are the inner product of features which can be written down."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn, is_whole
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Floats, Rows


class Explicit(BuiltIn):
    """A kernel whose models have a weight on each feature."""

    def _features(self, batch: Any) -> Rows:
        raise NotImplementedError

    def _evaluate(self, X: Any, Z: Any) -> Floats:
        return batches.products(self._features(X), self._features(Z))

    def _plan(self, reference: Any) -> Plan:
        return [Leaf(embed=self._features)]


class Linear(Explicit, public=True):
    """The linear kernel, which is the dot product of two rows.

    k(x, z) = ⟨x, z⟩. A model with this kernel has a weight for each feature, in ``coef_``.

    Examples
    --------
    >>> from widemargin.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4], [0, 1]]).tolist()
    [[11.0, 2.0]]
    """

    _names = ("linear",)

    def _features(self, batch: Rows) -> Rows:
        return batch


class FeatureMap(Explicit, public=True):
    """A kernel made from features that a function of your own computes.

    k(x, z) = ⟨Φ(x), Φ(z)⟩, where Φ is the function. A model with this kernel has a weight for each
    of Φ's features, in ``coef_``.

    Parameters
    ----------
    function : callable
        A function that takes a batch of rows, which may be any objects, and returns an array or
        sparse matrix with a row of features for each. A row's features must not depend on the rest
        of the batch.

    Examples
    --------
    The product of the two columns is a feature that separates XOR:

    >>> import numpy as np
    >>> from widemargin import SVC
    >>> from widemargin.kernels import FeatureMap
    >>> kernel = FeatureMap(lambda X: np.prod(X, axis=1, keepdims=True))
    >>> model = SVC(kernel=kernel).fit([[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, 0, 0])
    >>> model.predict([[2, 3], [2, -3]]).tolist()
    [1, 0]
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def _validate(self) -> None:
        self._require("function", callable(self.function), "callable on a batch of rows")

    def _takes(self) -> Literal["numbers", "objects"]:
        return "objects"

    def _features(self, batch: Any) -> Rows:
        features, rows = self.function(batch), batches.count(batch)
        shape = features.shape if hasattr(features, "shape") else np.shape(features)
        if len(shape) != 2 or shape[0] != rows:
            raise ValueError(
                f"FeatureMap's function returned shape {shape} for a batch of {rows} rows: it "
                f"takes a whole batch, and must return shape ({rows}, n_features)"
            )
        return batches.numbers(features, "FeatureMap's output")


class Spectrum(BuiltIn, public=True):
    """A kernel on strings, which counts the substrings that two strings share.

    k(s, t) = Σ count(u in s) count(u in t), over all substrings u of the given length. With this
    kernel, an estimator takes a list of strings as X.

    Parameters
    ----------
    length : int, default=3
        The length of the substrings, in characters. Overlapping occurrences all count.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.kernels import Spectrum
    >>> Spectrum(length=2)(["GATTACA"], ["ATTIC", "CAT"]).tolist()
    [[2.0, 2.0]]
    >>> model = SVC(kernel=Spectrum(length=2)).fit(["ATAT", "TATA", "GCGC", "CGCG"], [0, 0, 1, 1])
    >>> model.predict(["GGCGC"]).tolist()
    [1]
    """

    _names = ("spectrum",)
    _defaults: ClassVar = {"length": 3}

    def __init__(self, length: int = 3) -> None:
        self.length = length

    def _validate(self) -> None:
        self._require("length", is_whole(self.length) and self.length > 0, "a whole number above 0")

    def _takes(self) -> Literal["numbers", "objects"]:
        return "objects"

    def _check(self, batch: Any) -> list[str]:
        batch = batches.objects(batch)
        if hasattr(batch, "shape") and not sparse.issparse(batch) and batch.shape[1:] in ((), (1,)):
            batch = np.asarray(batch, dtype=object).ravel().tolist()
        if not isinstance(batch, list):
            raise ValueError(f"Spectrum takes one string for each row, not shape {batch.shape}")
        for place, row in enumerate(batch):
            if not isinstance(row, str):
                raise ValueError(f"Spectrum takes strings, but row {place} is {row!r:.60}")
        return [str(row) for row in batch]

    def _evaluate(self, X: list[str], Z: list[str]) -> Floats:
        columns = self._vocabulary(Z)
        return batches.products(self._counts(X, columns), self._counts(Z, columns))

    def _plan(self, reference: list[str]) -> Plan:
        # A substring that the reference lacks adds nothing to any product with it.
        return [Leaf(embed=partial(self._counts, columns=self._vocabulary(reference)))]

    def _substrings(self, text: str) -> Iterator[str]:
        return (text[at : at + self.length] for at in range(len(text) - self.length + 1))

    def _vocabulary(self, texts: list[str]) -> dict[str, int]:
        seen = dict.fromkeys(piece for text in texts for piece in self._substrings(text))
        return {piece: column for column, piece in enumerate(seen)}

    def _counts(self, texts: list[str], columns: dict[str, int]) -> Rows:
        indices: list[int] = []
        values: list[int] = []
        starts = [0]
        for text in texts:
            found = Counter(map(columns.get, self._substrings(text)))
            known = sorted(column for column in found if column is not None)
            indices += known
            values += (found[column] for column in known)
            starts.append(len(indices))
        shape = (len(texts), max(len(columns), 1))
        return sparse.csr_array((values, indices, starts), shape=shape, dtype=np.float64)
