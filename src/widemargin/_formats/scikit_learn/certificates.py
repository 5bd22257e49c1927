"""The ``certificate_`` of a scikit-learn SVM that was fitted under the patch.

The model keeps only plain numbers, so that its pickle does not need widemargin. A fit without the
patch leaves those behind, so they are kept with a checksum of the solution that they describe.
"""

from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse

from widemargin._solver.certificate import Certificate, summarise
from widemargin._support.arrays import Floats


def keep(svm: Any, table: Floats, *solution: Any) -> None:
    """`solution` has the arrays that `certificate_of` will find when the fit is over."""
    svm._certified = _checksum(*solution), table


def certificate_of(svm: Any) -> Certificate:
    """The certificate of a fit by widemargin's solver. It exists only under `patch_sklearn`."""
    if hasattr(svm, "_certified"):
        checksum, table = svm._certified
        if hasattr(svm, "support_"):
            solution = [svm._dual_coef_, svm._intercept_, svm.support_vectors_[:1]]
        else:
            solution = [svm.coef_, svm.intercept_]
        if checksum == _checksum(*solution):
            return summarise(table)
    raise AttributeError(
        f"this {type(svm).__name__} has no certificate_: it was not fitted under patch_sklearn, or "
        "its coefficients have changed since. widemargin.certify can compute one"
    )


def _checksum(*arrays: Any) -> list[int]:
    numbers = (one.data if sparse.issparse(one) else one for one in arrays)
    return [crc32(np.ascontiguousarray(one, np.float64).data) for one in numbers]
