"""The warning that columns' scales wreck gamma="scale"."""

import numpy as np
import pytest
from problems import KERNEL_ESTIMATORS, dataset, make, word_counts
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from widemargin import SVC, OneClassSVM, TableModel

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
WINE, GRAPE = datasets.load_wine(return_X_y=True, as_frame=True)
CANCER = datasets.load_breast_cancer().data


def one_hot(seed=0):
    categories = np.random.default_rng(seed).geometric(0.2, (400, 3)).clip(max=20) - 1
    return np.eye(20)[categories].reshape(400, -1)


def raw_counts():
    rates = 40 / np.arange(1, 3001) * np.random.default_rng(0).lognormal(size=(300, 1))
    return sparse.csr_array(np.random.default_rng(1).poisson(rates))


def test_it_names_the_column_and_a_remedy_that_works():
    with pytest.warns(UserWarning, match=r"column 'proline' .* 31\d.*StandardScaler") as caught:
        raw = SVC().fit(WINE, GRAPE)
    assert caught[0].filename == __file__
    assert raw.score(WINE, GRAPE) < 0.75 < 0.95 < TableModel().fit(WINE, GRAPE).score(WINE, GRAPE)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", KERNEL_ESTIMATORS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_wide_and_far_columns_warn(name, convert):
    X, y = dataset(name, 40)
    with pytest.warns(UserWarning, match="column 2 has .* ignores 3 of the 4 columns"):
        make(name).fit(convert(X * [1, 1, 1000, 1]), y)
    with pytest.warns(UserWarning, match="column 1 lies around 2.02e.03"):
        make(name).fit(convert(X + np.array([0, 2020, 0, 0])), y)


@pytest.mark.parametrize(
    ("X", "column"),
    [(CANCER, 23), (np.column_stack([one_hot(), 100 * np.arange(400)]), 60)],
    ids=["cancer", "one-hot beside an income"],
)
def test_real_shapes_of_the_fault(X, column):
    with pytest.warns(UserWarning, match=f"column {column} has"):
        OneClassSVM().fit(X)


HARMLESS = {
    "iris": datasets.load_iris().data,
    "pixels": datasets.load_digits().data[:400] * 16,
    "standardised": StandardScaler().fit_transform(np.column_stack([CANCER[:400], one_hot()])),
    "unit interval": MinMaxScaler().fit_transform(CANCER),
    "one-hot": one_hot(),
    "sparse one-hot": sparse.csr_array(one_hot()),
    "tf-idf": word_counts(300, 10**6)[0],
    "word counts": raw_counts(),
    "common offset": dataset("SVC")[0] + 1e9,
    "constant columns": np.column_stack([dataset("SVC")[0], np.ones((120, 9))]),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_silent_on(kind, recwarn):
    OneClassSVM().fit(HARMLESS[kind])
    assert not recwarn


def test_silent_where_the_scales_do_not_set_gamma(recwarn):
    for model in (SVC(gamma=1e-4), SVC(gamma="auto"), SVC(kernel="linear", C=1e-3)):
        model.fit(WINE, GRAPE)
    X, y = dataset("SVC")
    X[:30, 0] *= 1e6
    SVC().fit(X, y, sample_weight=np.arange(120) >= 30)
    assert not recwarn
