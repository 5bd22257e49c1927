"""`TableModel` around a kernel on strings."""

import pickle

import numpy as np
import pandas as pd
import pytest

from widemargin import SVC, TableModel, load, save
from widemargin.kernels import Spectrum

TEXTS, Y = ["AAB ", "NA", "aab", "12"], [0, 0, 1, 1]
TABLE = pd.DataFrame({"text": TEXTS})


@pytest.mark.parametrize("X", [TABLE, TABLE.astype("category"), TEXTS, np.array(TEXTS)[:, None]])
def test_strings_are_passed_on_and_survive_storage(X, tmp_path):
    estimator = SVC(kernel=2 * Spectrum(2))
    model = TableModel(estimator).fit(X, Y)
    expected = estimator.fit(TEXTS, Y).decision_function(TEXTS).tolist()
    save(model, tmp_path / "model")
    for copy in (model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (copy.transform(X), copy.n_features_in_) == (TEXTS, 1)
        assert copy.decision_function(TABLE).tolist() == expected


def test_the_column_is_found_by_name_and_must_hold_text():
    model = TableModel(SVC(kernel=Spectrum(2))).fit(TABLE, Y)
    assert model.transform(TABLE.assign(other=1).iloc[:, ::-1]) == TEXTS
    with pytest.raises(ValueError, match="missing column 'text'"):
        model.predict(pd.DataFrame({"other": TEXTS}))
    with pytest.raises(ValueError, match="row 1, column 'text': the spectrum kernel takes text"):
        model.predict(pd.DataFrame({"text": ["ab", None]}))
