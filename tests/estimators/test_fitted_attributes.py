"""A kernel SVM's fitted attributes cannot be edited out of step with the model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import NAMES, dataset, dense, make, outputs
from scipy import sparse

from widemargin import SVC, SVCCV, load, save
from widemargin.kernels import Spectrum

ARRAYS = (
    *("support_vectors_", "dual_coef_", "intercept_", "support_", "n_support_", "coef_"),
    *("probA_", "probB_", "offset_"),
)


def with_stored_copies(model, folder):
    save(model, folder / "model.wm")
    return model, load(folder / "model.wm"), pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", NAMES)
def test_arrays_refuse_edits(name, convert, tmp_path):
    X, y = dataset(name, 60, classes=3)
    X = convert(X)
    fitted = make(name, kernel="linear", **({"probability": True} if "SVC" in name else {}))
    expected = outputs(fitted.fit(X, y), X)
    for model in with_stored_copies(fitted, tmp_path):
        for attribute in filter(lambda each, model=model: hasattr(model, each), ARRAYS):
            value = getattr(model, attribute)
            with pytest.raises(AttributeError, match=f"{attribute} is read-only"):
                setattr(model, attribute, 2 * value)
            with pytest.raises(ValueError, match="read-only"):
                value *= 2
            for part in (value.data, value.indices) if sparse.issparse(value) else (value,):
                with pytest.raises(ValueError, match="WRITEABLE"):
                    part.setflags(write=True)
        assert_array_equal(outputs(model, X), expected)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_the_callers_rows_stay_their_own(convert):
    X, y = dataset("SVC", 40)
    rows = convert(X.copy())
    model = SVC(C=1e-3).fit(rows, np.sort(y))
    rows *= 0
    assert_array_equal(dense(model.support_vectors_), X[model.support_])


def test_a_search_refuses_edits_as_its_model_does():
    search = SVCCV(Cs=[1], gammas=[1], cv=2).fit(*dataset("SVC", 40))
    with pytest.raises(AttributeError, match="dual_coef_ is read-only"):
        search.dual_coef_ = 2 * search.dual_coef_


def test_rows_that_are_containers_stay_the_callers_own():
    def shared(A, B):
        return np.array([[len(a & b) for b in B] for a in A], float)

    rows = [{1, 2}, {1, 3}, {7, 8}, {7, 9}]
    model = SVC(kernel=shared).fit(rows, [0, 0, 1, 1])
    for row in rows:
        row.clear()
    assert model.predict([{1}, {7}]).tolist() == [0, 1]


def test_containers_of_support_vectors_are_not_the_models_own():
    X, y = dataset("SVC", 40)
    model = SVC().fit(sparse.csr_array(X), y)
    model.support_vectors_.data = np.zeros(model.support_vectors_.nnz)
    assert_array_equal(dense(model.support_vectors_), X[model.support_])
    words = ["abab", "baba", "cdcd", "dcdc"]
    model = SVC(kernel=Spectrum(2)).fit(words, [0, 0, 1, 1])
    model.support_vectors_.reverse()
    assert model.support_vectors_ == [words[row] for row in model.support_]


def test_renamed_classes_reach_predictions_files_and_pickles(tmp_path):
    X, y = dataset("SVC", 60, classes=3)
    model = SVC().fit(X, y)
    codes = model.predict(X)
    model.classes_ = np.array([10, 20, 30])
    model.classes_[0] = 5
    for copy in with_stored_copies(model, tmp_path):
        assert_array_equal(copy.predict(X), np.array([5, 20, 30])[codes])
