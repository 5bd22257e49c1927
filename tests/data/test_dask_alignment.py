"""With Dask, rows are matched by index and columns by name, however the table was reordered."""

import numpy as np
import pandas as pd
import pytest
from dask_support import shuffled_anew, use_workers
from numpy.testing import assert_allclose, assert_array_equal

from widemargin import SVC, SVR, KernelRidge, LinearSVR, TableModel, certify, l1_min_c
from widemargin.io import write_libsvm
from widemargin.theory import leave_one_out, margins

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(90, 2)), RANDOM.permutation(90), ["a", "b"])
TABLE = TABLE.assign(y=TABLE["a"] - 2 * TABLE["b"], w=np.arange(90.0) % 4, key=np.arange(90) % 7)
X, Y, WEIGHTS = TABLE[["a", "b"]], TABLE["y"], TABLE["w"]
MODEL = SVR(tol=1e-8).fit(X, Y, WEIGHTS)
SCORE = MODEL.score(X, Y, WEIGHTS)


REORDERINGS = {
    "sample": lambda table: table.map_partitions(shuffled_anew),
    "shuffle": lambda table: table.shuffle("key", ignore_index=True),
    "merge": lambda table: table.merge(
        dd.from_pandas(pd.DataFrame({"key": range(7), "z": 1}), 2), on="key", broadcast=False
    ),
    "set_index": lambda table: table.set_index("key"),
    "repartition": lambda table: table.repartition(npartitions=2),
}


@pytest.fixture
def one_worker(client, monkeypatch):
    use_workers(client, monkeypatch, 1)


def assert_fits_as_in_memory(rows, y, weights):
    model = SVR(tol=1e-8).fit(rows, y, weights)
    assert_allclose(model.predict(X), MODEL.predict(X), atol=1e-6)
    return model


def test_a_table_model_matches_dask_targets_by_index():
    y = dd.from_pandas(Y, 2)
    model, expected = TableModel().fit(X, y), TableModel().fit(X, Y)
    assert_array_equal(model.predict(X), expected.predict(X))
    assert model.score(X, y) == expected.score(X, Y)


def test_fit_and_certify_match_targets_and_weights_by_index(one_worker):
    data = dd.from_pandas(X, 2), Y, dd.from_pandas(WEIGHTS[::-1], 3, sort=False)
    assert certify(assert_fits_as_in_memory(*data), *data).status == "optimal"


@pytest.mark.parametrize("name", ["sample", "shuffle"])
def test_a_fit_computes_the_columns_of_one_table_together(one_worker, name):
    table = REORDERINGS[name](dd.from_pandas(TABLE, 3))
    assert_fits_as_in_memory(table[["a", "b"]], table["y"], table["w"])


def test_rows_in_memory_are_matched_with_dask_targets():
    assert_fits_as_in_memory(X, dd.from_pandas(Y, 2), dd.from_pandas(WEIGHTS, 3))
    assert MODEL.score(X, dd.from_pandas(Y, 2), WEIGHTS) == pytest.approx(SCORE)


@pytest.mark.parametrize("model", [KernelRidge(), LinearSVR()], ids=repr)
def test_models_that_run_on_one_machine_match_by_index_too(model):
    expected, rows = model.fit(X, Y).score(X, Y), dd.from_pandas(X, 2)
    assert model.fit(rows, Y).score(rows, Y) == pytest.approx(expected, abs=1e-4)


def test_partitions_are_read_by_column_name(one_worker):
    rows = dd.from_map(lambda part: part, [X[:40], X[40:][["b", "a"]]], enforce_metadata=False)
    assert_fits_as_in_memory(rows, Y, WEIGHTS)
    assert_array_equal(MODEL.predict(rows).compute(), MODEL.predict(X))
    rows = dd.from_map(lambda part: part, [X[:40], TABLE[40:][["a", "w"]]], enforce_metadata=False)
    for attempt in (lambda: SVR().fit(rows, Y), MODEL.predict(rows).compute):
        with pytest.raises(ValueError, match="partition 1 of X: it lacks the column 'b'"):
            attempt()


@pytest.mark.parametrize("name", REORDERINGS)
def test_scores_and_assigned_columns_survive_reordering(name):
    table = REORDERINGS[name](dd.from_pandas(TABLE, 3))
    rows = table[["a", "b"]]
    assert MODEL.score(rows, table["y"], table["w"]) == pytest.approx(SCORE)
    classifier = TableModel(SVC(probability=True, random_state=0)).fit(X, np.where(Y > 0, "p", "n"))
    table = table.assign(
        guess=MODEL.predict(rows),
        label=classifier.predict(rows),
        p=classifier.predict_proba(rows)[:, 1],
    )
    found = table[table["w"] > 0][["a", "b", "guess", "label", "p"]].compute()
    assert len(found) == (WEIGHTS > 0).sum()
    assert_allclose(found["guess"], MODEL.predict(found[["a", "b"]]))
    assert found["label"].tolist() == classifier.predict(found).tolist()
    assert_allclose(found["p"], classifier.predict_proba(found)[:, 1])


def test_a_table_models_score_matches_by_index():
    model = TableModel(SVR()).fit(X, Y)
    assert model.score(dd.from_pandas(X, 2), Y) == pytest.approx(model.score(X, Y))


def test_predictions_are_still_arrays():
    lazy, eager = MODEL.predict(dd.from_pandas(X, 2, sort=False)), MODEL.predict(X)
    assert_allclose(np.mean(2 * lazy).compute(), 2 * eager.mean())
    assert_array_equal(TABLE.assign(guess=lazy)["guess"], eager)
    table = dd.from_pandas(TABLE, 2, sort=False)
    table["guess"] = MODEL.predict(table[["a", "b"]].reset_index(drop=True))
    assert_array_equal(table["guess"].compute(), eager)


def test_arrays_go_by_position_unless_their_order_changes():
    cells = da.from_array(TABLE.to_numpy(), (30, -1))
    cells = cells.map_blocks(lambda block: np.random.default_rng().permutation(block), dtype=float)
    model = SVR().fit(X.to_numpy(), Y)
    assert model.score(cells[:, :2], cells[:, 2]) == pytest.approx(model.score(X.to_numpy(), Y))
    table = dd.from_pandas(TABLE, 3)
    assert MODEL.score(table[["a", "b"]], table["y"].values, WEIGHTS) == pytest.approx(SCORE)
    table = table.map_partitions(shuffled_anew)
    with pytest.raises(ValueError, match="y comes out in another order each time"):
        MODEL.score(table[["a", "b"]], table["y"].values)


@pytest.mark.parametrize(
    ("parts", "index", "order"),
    [
        ([[5, 2], [], [2]], [5, 2, 2], [0, 1, 2]),
        ([[0, 1], [0, 1]], [0, 1, 2, 3], [0, 1, 2, 3]),
        ([[0, 1, 2], [0, 1]], [0, 1, 0, 1, 2], [0, 1, 2, 3, 4]),
        ([[0, 1], [0]], [7, 3, 5], [0, 1, 2]),
        ([["b"], ["a"]], [0, 1], [0, 1]),
        ([[2, 5], [9]], [5, 9, 2], [1, 2, 0]),
        ([[2, 0], [1]], [0, 1, 2], [1, 2, 0]),
        ([["b"], ["a"]], ["a", "b"], [1, 0]),
        ([[5, 2], [9]], [5, 3, 8], "X has the label 2, and y does not"),
        ([[1, 2], [3]], [2, 3, 4], "X has the label 1, and y does not"),
        ([[2, 2], [9]], [2, 9, 2], "their orders differ, and 2 repeats"),
    ],
)
def test_what_the_indexes_decide(parts, index, order):
    """`order` has the row of X that each entry of y belongs to."""
    edges = np.cumsum([0, *map(len, parts)])
    frames = [X[at : at + len(part)].set_axis(part) for at, part in zip(edges, parts, strict=False)]
    rows = dd.from_map(lambda part: part, frames, enforce_metadata=False)
    if isinstance(order, str):
        with pytest.raises(ValueError, match=order):
            MODEL.score(rows, pd.Series(0.0, index))
    else:
        assert MODEL.score(rows, pd.Series(MODEL.predict(X)[order], index)) == pytest.approx(1)


def test_a_shuffle_of_one_side_alone_is_refused():
    table = dd.from_pandas(TABLE.reset_index(drop=True), 3)
    moved = table.set_index("key")
    with pytest.raises(ValueError, match="shuffled apart"):
        MODEL.score(moved[["a", "b"]], table["y"])
    counted = moved["y"].reset_index(drop=True)
    assert MODEL.score(moved[["a", "b"]], counted) == pytest.approx(MODEL.score(X, Y))


def test_functions_of_rows_and_targets_match_them_by_index(tmp_path):
    rows, labels = dd.from_pandas(X, 3), (Y > 0) * 1
    in_order, model = (X.sort_index(), labels.sort_index()), SVC().fit(X, labels)
    assert l1_min_c(rows, labels) == pytest.approx(l1_min_c(X, labels))
    assert_array_equal(leave_one_out(model, rows, labels), leave_one_out(model, *in_order))
    assert_allclose(margins(model, rows, labels).slack, margins(model, *in_order).slack)
    write_libsvm(tmp_path / "lazy", rows, labels)
    write_libsvm(tmp_path / "plain", *in_order)
    assert (tmp_path / "lazy").read_text() == (tmp_path / "plain").read_text()
