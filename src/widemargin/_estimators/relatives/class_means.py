"""The nearest class mean in feature space."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._engines.sums import KernelSums
from widemargin._estimators.docstrings import public
from widemargin._estimators.relatives.base import RelativeClassifier
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.mercer import INDEFINITE, USE_MERCER
from widemargin._model.relatives import FullExpansion, MeansExpansion, score_count
from widemargin._solver.relatives.gram import Gram
from widemargin._support.arrays import Floats


@public
class ClassMeanClassifier(RelativeClassifier):
    """Give each row the class whose mean is nearest in the kernel's feature space.

    For two classes with means c₋ and c₊, f(x) = ⟨Φ(x), c₊ - c₋⟩ + b, where b = ½(‖c₋‖² - ‖c₊‖²).
    With the linear kernel this is the nearest centroid.

    Parameters
    ----------
    {kernel}
    n_jobs : int, default=None
        Threads for evaluating the kernel. None and -1 mean every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels that have positive weight.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b, or for more classes each -½‖c‖² less their mean.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from widemargin import ClassMeanClassifier
    >>> model = ClassMeanClassifier(kernel="linear").fit([[0], [2], [5]], ["a", "a", "b"])
    >>> model.predict([[2.9], [3.1]]).tolist()
    ['a', 'b']
    """

    _expansion_type = MeansExpansion

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.n_jobs = n_jobs

    def _learn(self, kernel: BuiltIn, X: Any, y: Any, weights: Floats) -> tuple[FullExpansion, str]:
        rows, codes = self._classify(y, weights)
        order = np.argsort(codes, kind="stable")
        rows, codes = rows[order], codes[order]
        shares = weights[rows] / np.bincount(codes, weights[rows])[codes]
        gram = self._gram(kernel, X, rows)
        doubt = f"{INDEFINITE}, so its scores are not distances. {USE_MERCER}"
        doubt = doubt if gram.is_indefinite() else ""
        sizes = np.bincount(codes).astype(np.int32)
        zeros = np.zeros(score_count(len(sizes)))
        expansion = MeansExpansion(
            kernel, gram.rows, gram.vectors, sizes, shares[None], zeros, True
        )

        intercepts = -0.5 * _squared_norms(gram, X, expansion)
        if len(sizes) == 2:
            intercepts = np.diff(intercepts)
        if gram.origin is not None:
            intercepts -= batches.products(expansion.normals, gram.origin)[:, 0]
        return replace(expansion, intercepts=intercepts), doubt


def _squared_norms(gram: Gram, X: Any, expansion: MeansExpansion) -> Floats:
    """Return ‖c‖² of each class mean, which needs only that class's own block of K."""
    kernel, ends = gram.kernel, expansion.class_sizes.cumsum()
    norms = np.empty(len(ends))
    for number, part in enumerate(map(slice, ends - expansion.class_sizes, ends)):
        shares, vectors = expansion.coefficients[0, part], batches.take(gram.vectors, part)
        if isinstance(kernel, Explicit):
            norms[number] = np.square(shares @ gram.features[part]).sum()
            continue
        mean = KernelSums(kernel, vectors, sparse.csr_array(shares[:, None]))
        norms[number] = mean(batches.take(X, gram.rows[part]), gram.threads)[0][0] @ shares
    return norms
