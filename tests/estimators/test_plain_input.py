"""The quick checks of plain input must give what scikit-learn's give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from problems import NAMES, dataset, make, outputs

from widemargin import SVC


@pytest.mark.parametrize("name", NAMES)
def test_arrays_and_lists_give_the_same_model(name):
    X, y = dataset(name)
    quick, checked = make(name).fit(X, y), make(name).fit(X.tolist(), y.tolist())
    assert quick.n_features_in_ == checked.n_features_in_
    assert_array_equal(outputs(quick, X), outputs(checked, X.tolist()))


def test_feature_names_are_still_followed():
    X, y = dataset("SVC")
    model = SVC().fit(pd.DataFrame(X, columns=list("abcd")), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    with pytest.raises(ValueError, match="has 3 features"):
        model.predict(X[:, :3].copy())


@pytest.mark.parametrize(("good", "bad"), [({"degree": 2}, {"degree": 2.0}), ({"C": 1}, {"C": -1})])
def test_valid_parameters_vouch_for_no_others(good, bad):
    X, y = dataset("SVC")
    model = SVC(**good).fit(X, y)
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.set_params(**bad).fit(X, y)


def test_fractional_labels_are_refused():
    X, y = dataset("SVC")
    with pytest.raises(ValueError, match="continuous"):
        SVC().fit(X, y + 0.5)
    with pytest.raises(ValueError, match="NaN"):
        SVC().fit(X, np.where(y, np.nan, 0))


def test_subclasses_may_have_any_number_of_parameters():
    class Bare(SVC):
        def __init__(self):
            super().__init__()

    class Single(SVC):
        def __init__(self, C=1.0):
            super().__init__(C=C)

    X, y = dataset("SVC", 60)
    for kind in (Bare, Single):
        assert_array_equal(kind().fit(X, y).dual_coef_, SVC().fit(X, y).dual_coef_)
    with pytest.raises(ValueError, match="'C' parameter"):
        Single(C=-1).fit(X, y)
