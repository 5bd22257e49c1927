"""`save_libsvm_model`."""

import os
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin._data.libsvm_records import MOST_INT
from widemargin._formats import probes
from widemargin._formats.libsvm import expressing
from widemargin._formats.libsvm.expressing import refusal
from widemargin._formats.libsvm.loading import as_estimator, predict_like
from widemargin._formats.libsvm.model import renumbered
from widemargin._formats.libsvm.model_text import format_model, parse_model
from widemargin._formats.libsvm.ranges import Ranges, parse_ranges
from widemargin._model.unwrap import unwrap
from widemargin._support.atomic import atomic_output
from widemargin._tables.origin import Origin


def save_libsvm_model(
    model: Any, path: str | os.PathLike[str], *, range_file: str | os.PathLike[str] | None = None
) -> None:
    """Write a fitted model as a file that LIBSVM's ``svm-predict`` reads.

    Column 0 becomes index 1. Before the file is written, its text is read back and its predictions
    are compared with the model's, on rows around the support vectors. If anything fails, an
    existing file stays as it was.

    The support vectors are rows of the training data, so anyone with the file can read them.

    Parameters
    ----------
    model : estimator
        One of widemargin's fitted models, with a linear, polynomial, RBF, sigmoid or precomputed
        kernel, and whole numbers for class labels. Of a search, the ``best_estimator_`` is written.
        A `~widemargin.TableModel` must have only numeric columns, and needs a `range_file` unless
        its scaling can be folded into the kernel.
    path : str or path-like
        The file to write.
    range_file : str or path-like, default=None
        For a `~widemargin.TableModel`, a file to write its scaling to, instead of folding that into
        the model. All data must then go through ``svm-scale -r range_file`` first.

    Raises
    ------
    ValueError
        If the format cannot express the model. The message says why.
    TypeError
        If `model` is not one of widemargin's estimators.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin import SVC
    >>> from widemargin.io import save_libsvm_model
    >>> model = SVC(gamma=0.5).fit([[0], [1], [4], [5]], [1, 1, 2, 2])
    >>> save_libsvm_model(model, "tiny.model")
    >>> Path("tiny.model").read_text().splitlines()[:3]
    ['svm_type c_svc', 'kernel_type rbf', 'gamma 0.5']
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"save_libsvm_model(model, path) got a {type(model).__name__} for a model")
    found = unwrap(model)
    estimator, table = found.estimator, found.table
    if found.ensemble:
        raise expressing.refusal("the format lacks an automatic model's kernels. Export it to ONNX")
    check_is_fitted(estimator)
    expressed = expressing.express(found)
    if range_file is not None:
        if table is None or expressed.is_precomputed:
            raise ValueError("range_file is only for a TableModel's scaling of its features")
        if os.path.realpath(range_file) == os.path.realpath(path):
            raise ValueError("the range file and the model need different paths")
    own_rows = file_rows = probes.rows_for(
        expressed.kernel, expressed.vectors, getattr(estimator, "n_features_in_", 0)
    )

    origin = getattr(estimator if table is None else table, "_origin", Origin())
    first_index, files = 0 if origin.first_index == 0 else 1, {}
    if table is not None and expressed.is_precomputed:
        # The estimator counts its own training rows, which may be some of a file's.
        columns = table._scaling.kept
        expressed = replace(expressed, vectors=columns[expressed.vectors - 1] + 1)
        file_rows = np.zeros((len(own_rows), table._scaling.width))
        file_rows[:, columns] = own_rows
    elif table is not None:
        scaling = expressing.scaling_of(table)
        file_rows = expressing.unscaled(own_rows, scaling)
        own_rows = scaling.apply(file_rows)
        if range_file is None:
            expressed = expressing.folded(expressed, scaling)
        else:
            files[range_file] = [expressing.as_ranges(scaling, first_index).text()]
            file_rows = _scaled(file_rows, parse_ranges(iter(files[range_file])), first_index)
        expressed = replace(expressed, vectors=expressing.spread_out(expressed.vectors, scaling))
    if not expressed.is_precomputed:
        if file_rows.shape[1] >= MOST_INT:
            raise refusal(f"it has {file_rows.shape[1]:,} columns, and indices have 32 bits")
        vectors = renumbered(expressed.kernel, expressed.vectors, first_index)
        expressed = replace(expressed, vectors=vectors)

    files[path] = list(format_model(expressed))
    written = as_estimator(parse_model(iter(files[path])), None, first_index)
    _compare(estimator, own_rows, written, file_rows)
    with ExitStack() as drafts:
        for name, text in files.items():
            file = drafts.enter_context(atomic_output(Path(name)))
            file.writelines(text)
            file.flush()


def _scaled(rows: Any, ranges: Ranges, first_index: int) -> Any:
    starts, indices, values = ranges.apply(rows.indptr, rows.indices + first_index, rows.data)
    return sparse.csr_array((values, indices - first_index, starts), shape=rows.shape)


def _compare(estimator: Any, own_rows: Any, written: Any, file_rows: Any) -> None:
    def both(method: str) -> tuple[Any, Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            own = getattr(estimator, method)(own_rows)
        theirs = getattr(written, method)(file_rows)
        return np.reshape(own, theirs.shape), theirs

    if is_regressor(written):
        agrees = probes.are_close(*both("predict"))
    elif not is_classifier(written) or len(written.classes_) == 2:
        agrees = probes.are_close(*both("decision_function"))
    else:
        written.set_params(decision_function_shape="ovo")
        is_close_call = probes.are_close_calls(written.decision_function(file_rows))
        predict_like(written, estimator)
        agrees = np.equal(*both("predict")) | is_close_call
    if hasattr(written, "predict_proba"):
        agrees &= probes.have_close_probabilities(*both("predict_proba"))
    if not agrees.all():
        raise refusal(
            f"the file's predictions would differ from the model's on {np.sum(~agrees)} of "
            f"{len(agrees)} trial rows. If columns lie far from zero, centre them before fitting"
        )
