"""LIBSVM reads our model files, and we read its."""

import io
import pickle
import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm_reference import ESTIMATORS, as_kernel_rows, labelled, real_predict, real_train
from numpy.testing import assert_allclose, assert_array_equal
from problems import KERNELS, make, make_with
from scipy import sparse
from sklearn import svm as sklearn_svm

from widemargin import SVC, SVCCV, SVR, TableModel, certify, load, save
from widemargin._formats.libsvm import saving
from widemargin._tables.origin import Origin
from widemargin.io import load_libsvm_model, save_libsvm_model
from widemargin.kernels import RBF, Laplacian, Linear, Polynomial
from widemargin.theory import margins, support_vector_bound

PROBLEMS = [(0, 2), (0, 4), (1, 3), (2, 1), (3, 1), (4, 1)]  # -s, and the number of classes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def scattered(width=4):
    return 2 * np.random.default_rng(5).normal(size=(150, width))


def in_our_order(values, labels):
    """Rearrange LIBSVM's decision values for sorted classes, with scikit-learn's signs."""
    columns = dict(zip(combinations(labels, 2), values.T, strict=True))
    columns |= {(b, a): -column for (a, b), column in columns.items()}
    ordered = np.column_stack([columns[pair] for pair in combinations(sorted(labels), 2)])
    return -ordered[:, 0] if len(labels) == 2 else ordered


def assert_libsvm_agrees(path, model, X, file_rows=None, first_index=1):
    file_rows = X if file_rows is None else file_rows
    predicted, values, labels = real_predict(path, file_rows, first_index=first_index)
    assert_allclose(model.predict(X), predicted, rtol=1e-8, atol=1e-8)
    if hasattr(model, "decision_function_shape"):
        found = model.set_params(decision_function_shape="ovo").decision_function(X)
        assert_allclose(found, in_our_order(values, labels), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(("svm", "classes"), PROBLEMS)
def test_its_model_predicts_the_same_here_at_any_width(svm, classes, kernel, path):
    real_train(path, *labelled(svm, classes), f"-s {svm} -t {kernel} -r 0.5 -d 2 -g 0.1")
    model = load_libsvm_model(path)
    assert (type(model).__name__, model.n_features_in_) == (ESTIMATORS[svm], 4)
    for width in (2, 4, 7):
        assert_libsvm_agrees(path, model, scattered(width))
    assert_array_equal(model.predict(sparse.csr_matrix(scattered(7))), model.predict(scattered(7)))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("svm", "classes"), PROBLEMS)
def test_our_model_predicts_the_same_there(svm, classes, kernel, path):
    X, y = labelled(svm, classes)
    X = sparse.csr_array(X) if kernel == "poly" else X / 3
    model = make(ESTIMATORS[svm], **KERNELS[kernel]).fit(X, y)
    save_libsvm_model(model, path)
    assert_libsvm_agrees(path, model, scattered())


@pytest.mark.parametrize(("svm", "classes"), PROBLEMS)
def test_precomputed_kernels_both_ways(svm, classes, path):
    X, y = labelled(svm, classes)
    training, test = as_kernel_rows(X, X), as_kernel_rows(scattered(), X)
    real_train(path, training, y, f"-s {svm} -t 4", first_index=0)
    loaded = load_libsvm_model(path)
    assert_libsvm_agrees(path, loaded, test[:, 1:], test, first_index=0)
    with pytest.raises(ValueError, match="X has 9 columns"):
        loaded.predict(test[:, 1:10])
    model = make(ESTIMATORS[svm], kernel="precomputed").fit(training[:, 1:], y)
    save_libsvm_model(model, path)
    assert_libsvm_agrees(path, model, test[:, 1:], test, first_index=0)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("trainer", ["LIBSVM", "SVC", "NuSVC", "KernelLogisticRegression"])
def test_probabilities_both_ways(trainer, classes, path):
    X, y = labelled(0, classes)
    if trainer == "LIBSVM":
        real_train(path, X, y, "-b 1")
        model = load_libsvm_model(path)
        assert_libsvm_agrees(path, load_libsvm_model(path, probability=False), scattered())
    else:
        model = make_with(trainer, probability=True, random_state=0).fit(X, y)
        save_libsvm_model(model, path)
    _, chances, labels = real_predict(path, scattered(), "-b 1")
    # LIBSVM stops its coupling early.
    allowed = 1e-7 if classes == 2 else 5e-3
    assert_allclose(model.predict_proba(scattered()), chances[:, np.argsort(labels)], atol=allowed)


@pytest.mark.parametrize("classes", [2, 4])
def test_class_weights_move_its_votes_and_not_its_probabilities(classes, path):
    X, y = labelled(0, classes)
    model = make("SVC", probability=True, random_state=0, class_weight={y[0]: 8}).fit(X, y)
    save_libsvm_model(model, path)
    assert_libsvm_agrees(path, model, scattered())
    _, chances, labels = real_predict(path, scattered(), "-b 1")
    assert_allclose(model.predict_proba(scattered()), chances[:, np.argsort(labels)], atol=5e-3)


def test_many_rows_with_tied_votes_get_libsvms_classes(path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.permutation(200) % 6
    real_train(path, X, y, "-g 3")
    model, rows = load_libsvm_model(path), rng.normal(size=(1500, 2))
    assert_array_equal(model.predict(rows), real_predict(path, rows)[0])
    votes = model.decision_function(rows).round()
    assert (model.predict(rows) != votes.argmax(axis=1)).sum() > 20


HEAD = "kernel_type linear\nnr_class {}\ntotal_sv 0\nrho {}\n"


@pytest.mark.parametrize(
    "text",
    [
        "svm_type c_svc\n" + HEAD.format(3, "-1 1 -1") + "label 5 9 2\nnr_sv 0 0 0\nSV\n",
        "svm_type c_svc\n" + HEAD.format(2, 0) + "label 1 -1\nnr_sv 0 0\nSV\n",
        "svm_type one_class\n" + HEAD.format(2, 0) + "SV\n",
    ],
)
def test_ties_go_as_in_libsvm_and_still_do_after_storing(text, path, tmp_path):
    path.write_text(text)
    model = load_libsvm_model(path)
    save(model, tmp_path / "model.wm")
    for each in (model, load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        assert each.predict([[1.0, 2.0]]) == real_predict(path, [[1.0, 2.0]])[0]


@pytest.mark.parametrize(("svm", "classes"), PROBLEMS)
def test_a_loaded_model_is_written_back_byte_for_byte(svm, classes, path, tmp_path):
    real_train(path, *labelled(svm, classes), f"-s {svm} -b 1")
    save(load_libsvm_model(path), tmp_path / "model.wm")
    save_libsvm_model(load(tmp_path / "model.wm"), tmp_path / "again")
    original = path.read_text().replace("-0 ", "0 ")
    assert "prob" in original
    assert (tmp_path / "again").read_text() == original


def test_a_loaded_model_claims_nothing_until_it_is_fitted(path):
    X, y = labelled(0)
    real_train(path, X, y, "")
    model = load_libsvm_model(path)
    assert model.certificate_.status == "unchecked"
    assert np.isnan([model.certificate_.gap, model.certificate_.kkt_violation]).all()
    assert model.certificate_.convex  # which the kernel alone settles
    assert set(margins(model, X[y == 7], y[y == 7], pair=(7, 3)).position) >= {"on", "outside"}
    with pytest.raises(ValueError, match="cannot be certified"):
        certify(model, X, y)
    with pytest.raises(ValueError, match="how many rows it was fitted on"):
        support_vector_bound(model)
    assert certify(model.set_params(warm_start=True).fit(X, y), X, y).status == "optimal"
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.predict(scattered(5))


def test_index_zero_and_the_width_are_stated_and_never_guessed(path):
    real_train(path, *labelled(0), "", first_index=0)
    with pytest.raises(ValueError, match="zero_based=True"):
        load_libsvm_model(path)
    with pytest.raises(ValueError, match="uses 4 columns"):
        load_libsvm_model(path, 3, zero_based=True)
    model = load_libsvm_model(path, 6, zero_based=True)
    assert model.n_features_in_ == 6
    assert_libsvm_agrees(path, model, scattered(), first_index=0)


@pytest.mark.parametrize(
    ("model", "svm", "classes"),
    [
        (SVC(kernel=RBF([0.5] * 4)), 0, 3),
        (SVC(kernel=3 * Polynomial(2) + 1), 0, 2),
        (SVC(C=np.inf, gamma=9), 0, 2),
        (make("OneClassSVM", kernel=(Linear() + 2) * 0.5), 2, 1),
        (SVR(epsilon=99), 3, 1),
        (SVCCV(Cs=[1, 2], gammas=[0.5], cv=2), 0, 2),
        (make("LinearSVC"), 0, 2),
        (make("LinearSVC", fit_intercept=False), 0, 4),
        (make("LinearSVR"), 3, 1),
        (make("KernelRidge"), 3, 1),
        (make("ClassMeanClassifier"), 0, 2),
        (make("ClassMeanClassifier", kernel="rbf"), 0, 4),
        (TableModel(SVC(), scale=False), 0, 3),
        (TableModel(SVC(kernel="linear")), 0, 2),
        (TableModel(SVC(kernel="linear")), 0, 4),
        (TableModel(make("LinearSVR")), 3, 1),
    ],
    ids=repr,
)
def test_whatever_the_format_can_express_is_written(model, svm, classes, path):
    X, y = labelled(svm, classes)
    save_libsvm_model(model.fit(pd.DataFrame(X, columns=list("abcd")), y), path)
    assert_libsvm_agrees(path, model, pd.DataFrame(scattered(), columns=list("abcd")))


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_scaling_that_the_kernel_can_absorb_needs_no_range_file(kernel, path):
    X, y = labelled(0)
    X = 5.0 * (X > 1) * ([1, 2, 3, 4] if kernel == "poly" else 1)
    model = TableModel(SVC(kernel=kernel)).fit(X, y)
    assert model.transform(X).max() == 1
    save_libsvm_model(model, path)
    assert_libsvm_agrees(path, model, 3 * scattered())


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (SVC(), lambda X, y: (X, y.astype(str)), "class labels are '-2'"),
        (SVC(), lambda X, y: (X, y * 2**31), "32-bit integers"),
        (SVC(kernel=Laplacian()), None, "its kernel is Laplacian"),
        (SVC(kernel=RBF([1, 2, 3, 4])), None, "one gamma"),
        (SVC(kernel=RBF() + Linear()), None, "its kernel is RBF"),
        (SVC(break_ties=True), None, "break_ties"),
        (make("KernelRidge"), lambda X, y: (X, X[:, :2]), "2 targets"),
        (SVC(kernel="linear"), lambda X, y: (X + 1e8, y == 7), "predictions would differ"),
        (TableModel(), None, "it scales its columns.*--no-scale"),
        (TableModel(), lambda X, y: (pd.DataFrame({"u": list("ab") * 60}), y), "column 'u'"),
    ],
)
def test_what_it_cannot_is_refused_with_the_reason(model, change, reason, path):
    path.write_text("before")
    model.fit(*(change(*labelled(0)) if change else labelled(0)))
    with pytest.raises(ValueError, match=reason):
        save_libsvm_model(model, path)
    assert path.read_text() == "before"


def test_a_table_keeps_the_indices_of_its_training_file(path, tmp_path):
    model = TableModel(SVC(kernel="linear")).fit(*labelled(0))
    model._origin = Origin(first_index=0)
    save_libsvm_model(model, path)
    assert_libsvm_agrees(path, model, scattered(), first_index=0)
    with pytest.raises(ValueError, match="centres the feature of index 0"):
        save_libsvm_model(model, path, range_file=tmp_path / "range")


def test_other_objects_are_refused(path):
    with pytest.raises(TypeError, match="widemargin's estimators"):
        save_libsvm_model(sklearn_svm.SVC().fit(*labelled(0)), path)
    with pytest.raises(ValueError, match="not fitted"):
        save_libsvm_model(SVC(), path)


@pytest.mark.parametrize(("svm", "classes"), PROBLEMS)
def test_a_wrong_file_would_be_caught(svm, classes, path, monkeypatch):
    honest = saving.format_model
    monkeypatch.setattr(
        saving, "format_model", lambda m: (t.replace(b"gamma 0.5", b"gamma 5") for t in honest(m))
    )
    with pytest.raises(ValueError, match="predictions would differ"):
        save_libsvm_model(make(ESTIMATORS[svm], gamma=0.5).fit(*labelled(svm, classes)), path)


MODEL = b"""svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.5 -1 2
label 4 1 2
probA -1 -2 -3
probB 0 0.5 1
nr_sv 1 1 1
SV
1 0.5 1:2 3:1
-1 1 2:1
-0.5 -1 1:1
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"svm_type", b"solver_type", "line 1: unknown text.*LIBLINEAR"),
        (b"polynomial", b"cubic", "line 2: kernel_type must be one of"),
        (b"gamma 0.5\n", b"", "has no gamma"),
        (b"nr_class 3", b"nr_class 2000000000", "line 6: nr_class must be.* 5,000"),
        (b"-1 2\n", b"nan 2\n", "line 8: rho must have 3 finite numbers"),
        (b"label 4", b"label 2", "line 9: label has a class twice"),
        (b"nr_sv 1", b"nr_sv 2", "line 12: nr_sv adds up to 4"),
        (b"-1 1 2:1", b"-1 2:1", "line 15: expected 2 coefficients"),
        (b"2:1", b"2147483648:1", "line 15: the limit for an index"),
        (b"-0.5 -1 1:1\n", b"", "total_sv is 3, but 2 vectors follow"),
        (b"polynomial", b"precomputed", "line 14: first column must be 0:"),
    ],
)
def test_a_bad_model_file_is_explained(old, new, message):
    with pytest.raises(ValueError, match=message):
        load_libsvm_model(io.BytesIO(MODEL.replace(old, new)))


def test_fuzzed_model_files_give_a_model_or_a_value_error():
    rng, loaded = random.Random(0), 0
    words = [*MODEL.split(), b"\n", b"", b"1e308", b"2000000000", b"\xff", b"0:1", b"qid:1"]
    words += [b"one_class", b"nu_svr", b"rbf", b"precomputed", b"linear", b"2000000000:1"]
    for _ in range(1500):
        parts = MODEL.replace(b"\n", b" \n ").split(b" ")
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(parts))
            parts[at : at + rng.choice([0, 1, 1, 1, 5])] = [rng.choice(words)]
        try:
            model = load_libsvm_model(io.BytesIO(b" ".join(parts).strip() + b"\n"))
            assert len(model.predict(np.eye(3))) == 3
            loaded += 1
        except ValueError as error:
            assert any(w in str(error) for w in ("line", "model", "total_sv")), error  # noqa: PT017
    assert loaded > 50


def test_a_stored_import_still_opens():
    model = load(Path(__file__).parents[1] / "stored" / "format-2" / "libsvm-import.wm")
    original = load_libsvm_model(io.BytesIO(MODEL))
    assert model.certificate_.status == "unchecked"
    assert_allclose(model.predict_proba(scattered(5)), original.predict_proba(scattered(5)))
