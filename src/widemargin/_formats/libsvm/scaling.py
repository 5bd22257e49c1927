"""A table model's scaling, carried into its LIBSVM model or into svm-scale's ranges."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._formats.libsvm.expressing import refusal
from widemargin._formats.libsvm.model import LibsvmModel
from widemargin._formats.libsvm.ranges import Ranges
from widemargin._kernels.distance import RBF
from widemargin._kernels.features import Linear
from widemargin._tables.encode.scaling import Scaling


def scaling_of(table: Any) -> Scaling:
    """Return all that a `TableModel` does to its columns, if that is only to scale them."""
    if encoding := table._encoding:
        numeric = {column.name for column in encoding.columns if column.kind == "number"}
        if others := [name for name in table.feature_names_in_ if name not in numeric]:
            raise refusal(
                f"it encodes or leaves out the column {others[0]!r}, and the format takes each "
                "column as a number. Export it to ONNX, or train it on numeric columns only"
            )
    return table._scaling


def folded(model: LibsvmModel, scaling: Scaling) -> LibsvmModel:
    """Return a model that takes unscaled rows, if an exact one exists."""
    centre, divisor = scaling.centre, scaling.divisor
    if not centre.any() and (divisor == 1).all():
        return model
    vectors = model.vectors.copy()
    if isinstance(model.kernel, RBF):
        if not centre.any() and np.isfinite(divisor[0]) and (divisor == divisor[0]).all():
            kernel = RBF(float(model.kernel.gamma / divisor[0] ** 2))
            return replace(model, kernel=kernel, vectors=vectors * divisor[0])
    elif isinstance(model.kernel, Linear) or not centre.any():
        # ⟨(x - c) / d, z⟩ = ⟨x, z / d⟩ - ⟨c, z / d⟩
        vectors.data /= divisor[vectors.indices]
        sign = -1 if len(model.class_sizes) == 2 else 1
        shift = sign * model.expansion(vectors).weights.T @ (vectors @ centre)
        return replace(model, vectors=vectors, rho=model.rho + shift)
    raise refusal(
        "it scales its columns, which the file cannot say, so LIBSVM would silently predict "
        "wrongly. Ask for a range file too (range_file=, or --range-file) and pass all data "
        "through 'svm-scale -r' with it; or train without scaling (scale=False, or --no-scale); or "
        "export it to ONNX"
    )


def as_ranges(scaling: Scaling, first_index: int) -> Ranges:
    if first_index == 0 and scaling.centre[scaling.kept == 0].any():
        raise refusal(
            "it centres the feature of index 0, which svm-scale skips wherever it is absent. "
            "Train it on a file whose indices start at 1, or without scaling"
        )
    used = np.isfinite(scaling.divisor)
    centre, divisor = scaling.centre[used], scaling.divisor[used]
    return Ranges((-1, 1), scaling.kept[used] + first_index, centre - divisor, centre + divisor)


def spread_out(rows: Any, scaling: Scaling) -> Any:
    """Put the estimator's columns back in their places among the table's."""
    parts = (rows.data, scaling.kept[rows.indices], rows.indptr)
    return sparse.csr_array(parts, shape=(rows.shape[0], scaling.width))


def unscaled(rows: Any, scaling: Scaling) -> Any:
    """Return rows of the table that scale to these."""
    rows = rows.copy()
    rows.data *= np.nan_to_num(scaling.divisor, posinf=1)[rows.indices]
    centres = sparse.csr_array(scaling.centre[None])[np.zeros(rows.shape[0], np.intp)]
    return spread_out(rows + centres, scaling)
