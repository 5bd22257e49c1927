"""Predictions on Dask collections are lazy, go by partition, and need no cluster."""

import numpy as np
import pandas as pd
import pytest
from dask_support import problem, sharded
from sklearn.exceptions import NotFittedError

from widemargin import SVC, SVCCV, SVR, OneClassSVM, TableModel

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

X, CODES, QUANTITY = problem(200, classes=4)
LABELS = np.array(["oak", "ash", "elm", "yew"])[CODES]
CLASSIFYING = ("predict", "decision_function", "predict_proba", "predict_log_proba")


@pytest.mark.parametrize(
    ("model", "y", "methods"),
    [
        (SVC(probability=True), LABELS, CLASSIFYING),
        (SVC(decision_function_shape="ovo"), CODES, CLASSIFYING[:2]),
        (SVCCV(Cs=[1], gammas=[0.1], probability=True), CODES > 1, CLASSIFYING),
        (SVR(), QUANTITY, ["predict"]),
        (OneClassSVM(), None, ["predict", "decision_function", "score_samples"]),
    ],
)
def test_results_match_and_are_described_before_they_are_computed(model, y, methods):
    model.fit(X, y)
    rows = da.from_array(X, ((120, 0, 80), (2, 4)))
    for name in methods:
        lazy, eager = getattr(model, name)(rows), getattr(model, name)(X)
        assert (lazy.shape, lazy.dtype) == (eager.shape, eager.dtype)
        np.testing.assert_array_equal(lazy.compute(), eager)


def test_nothing_runs_until_asked_and_then_only_the_partition_that_is():
    seen = []

    def noted(block):
        seen.append(len(block))
        return block

    model = SVC().fit(X, LABELS)
    expected = model.predict(X[150:])
    lazy = model.predict(sharded(X, 150).map_blocks(noted, meta=X[:0]))
    model.fit(X, CODES > 1)
    assert not seen
    np.testing.assert_array_equal(lazy.blocks[1].compute(scheduler="sync"), expected)
    assert seen == [50]


def test_frames_on_a_cluster(client):
    table = pd.DataFrame(X, columns=list("abcdef"))
    model = SVC().fit(table, LABELS)
    frame, kept = dd.from_pandas(table, 4).query("a > 0"), (table["a"] > 0).to_numpy()
    expected = model.predict(table[kept])
    assert frame.assign(kind=model.predict(frame)).compute()["kind"].tolist() == expected.tolist()
    labels = dd.from_pandas(table.assign(kind=LABELS), 4).query("a > 0")["kind"]
    assert model.score(frame, labels) == np.mean(expected == LABELS[kept])
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[list("fedcba")])


@pytest.mark.parametrize("pick", [lambda rows: rows[rows["z"] > 0], lambda rows: rows.loc[30:150]])
def test_frames_that_dask_rearranges_keep_their_partitions(tmp_path, pick):
    table, names = pd.DataFrame(X, columns=list("abcdez")), ["a", "b"]
    dd.from_pandas(table, 8).to_parquet(tmp_path)
    frame = pick(dd.read_parquet(tmp_path, calculate_divisions=True))[names]
    model = SVC().fit(table[names], LABELS)
    lazy = model.decision_function(frame)
    assert lazy.numblocks == (frame.npartitions, 1)
    np.testing.assert_array_equal(lazy.compute(), model.decision_function(pick(table)[names]))


def test_a_table_model_encodes_each_partition():
    table = pd.DataFrame(X, columns=list("abcdef")).assign(f=np.where(CODES > 1, "far", "near"))
    model, frame = TableModel(SVC()).fit(table, LABELS), dd.from_pandas(table, 3)
    np.testing.assert_array_equal(model.predict(frame).compute(), model.predict(table))
    with pytest.raises(TypeError, match="fit --scheduler"):
        model.fit(frame, LABELS)


def test_faults_come_as_early_as_they_can():
    with pytest.raises(NotFittedError):
        SVC().predict(sharded(X))
    model = SVC().fit(X, LABELS)
    with pytest.raises(ValueError, match="X has 5 features"):
        model.predict(sharded(X[:, :5]))
    lazy = model.predict(sharded(np.where(np.arange(200)[:, None] == 103, np.nan, X), 100))
    with pytest.raises(ValueError, match="NaN in partition 1, at row 3 "):
        lazy.compute()
