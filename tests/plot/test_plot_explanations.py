"""The pictures of Shapley values show those values."""

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS
from numpy.testing import assert_allclose

from widemargin import TableModel, explain, plot

pytest.importorskip("matplotlib.pyplot")

TABLE = pd.read_csv(PENGUINS)[::6]


def explained(target):
    X = TABLE.drop(columns=target)
    model = TableModel().fit(X, TABLE[target])
    return model, explain(model, X)


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_importances():
    _, found = explained("species")
    for output, values in ((None, found.values), ("Adelie vs Gentoo", found.values[..., [1]])):
        sizes = pd.Series(np.abs(values).mean(axis=(0, 2)), found.feature_names).nlargest(3)
        ax = plot.importances(found, output=output, top=3)
        assert labels(ax) == sizes.index.tolist()
        assert_allclose([bar.get_width() for bar in ax.patches], sizes)


def test_the_steps_lead_from_the_background_to_the_prediction():
    model, found = explained("body_mass_g")
    ax = plot.reasons(found, 3, top=2)
    first, *_, last = ax.patches
    name = found.feature_names[np.abs(found.values[3]).argmax()]
    assert labels(ax)[0].startswith(f"{name} = ")
    assert labels(ax)[2:] == [f"{len(found.feature_names) - 2} other columns"]
    assert first.get_x() == pytest.approx(found.base_values[3])
    assert last.get_x() + last.get_width() == pytest.approx(model.predict(TABLE)[3])


def test_refusals():
    model, found = explained("species")
    for draw, error, message in [
        (lambda: plot.importances(model), TypeError, "what explain"),
        (lambda: plot.reasons(found), ValueError, "several outputs.*Adelie vs Chinstrap"),
        (lambda: plot.reasons(found, output="Adelie"), ValueError, "output must be one of"),
        (lambda: plot.reasons(found, len(TABLE), output=0), ValueError, "row must be"),
    ]:
        with pytest.raises(error, match=message):
            draw()
