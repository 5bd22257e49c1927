"""A fit's arrays are freed when it ends, without the cycle collector."""

import gc
from contextlib import suppress

import numpy as np
import pytest
from problems import ESTIMATORS, dataset, make, outputs, word_counts

from widemargin import SVC, LinearSVC, NotSeparableError, TableModel, certify

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def arrays_in_cycles(action):
    # Frozen objects are not searched, which makes the collection quick.
    gc.freeze()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        action()
        gc.collect()
        return [held.shape for held in gc.get_referents(*gc.garbage) if type(held) is np.ndarray]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.unfreeze()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [(name, {}) for name in ESTIMATORS]
    + [
        ("LinearSVC", {"loss": "hinge", "n_jobs": 2}),
        ("LinearSVC", {"penalty": "l1"}),
        ("LinearSVC", {"multi_class": "crammer_singer"}),
        ("LinearSVC", {"max_iter": 1}),
        ("SVC", {"probability": True}),
        ("SVR", {"kernel": "linear", "C": 1000}),
        ("KernelRidge", {"budget": 1}),
    ],
)
def test_fits_and_predictions(name, parameters):
    X, y = dataset(name, 400, classes=3)
    model = make(name, **parameters)
    assert arrays_in_cycles(lambda: outputs(model.fit(X, y), X)) == []


def test_text_tables_certificates_and_failures():
    (X, y), (words, topics) = dataset("SVC"), word_counts(1000, 5000)
    table = TableModel(LinearSVC())

    def work():
        certify(LinearSVC().fit(words, topics), words, topics)
        table.fit(X, y)
        with suppress(NotSeparableError):
            SVC(kernel="linear", C=np.inf).fit(X, np.arange(len(X)) % 2)

    assert arrays_in_cycles(work) == []
