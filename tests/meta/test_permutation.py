"""`permutation_test_score`, against scikit-learn's function over LIBSVM."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, gram
from scipy import sparse
from sklearn import model_selection, svm
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin import SVC, permutation_test_score
from widemargin._meta.permutation import fits, matrices, score
from widemargin.kernels import RBF, Linear, Spectrum

X, Y = dataset("SVC", 45)
# Rows of very different sizes, so that gamma="scale" and the scalers differ from fold to fold.
X = X * np.random.default_rng(1).lognormal(0, 0.7, (45, 1))
THREE, AMOUNTS = dataset("SVC", 45, classes=3)[1], dataset("SVR", 45)[1]
WEIGHTS, GROUPS = np.random.default_rng(2).integers(0, 3, 45), np.array(list("cab"))[THREE]


def agrees(ours, theirs, X, y, *, shares=True, **options):
    """`shares` is whether it should do without a single plain fit."""
    options = {"cv": 3, "n_permutations": 4, "random_state": 5} | options
    expected = model_selection.permutation_test_score(theirs, X, y, **options)
    with pytest.MonkeyPatch.context() as patch:
        if shares:
            patch.delattr(model_selection, "permutation_test_score")
        found = permutation_test_score(ours, X, y, **options)
    assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-4)


def test_the_signature_is_scikit_learn_s():
    ours = signature(permutation_test_score).parameters
    theirs = signature(model_selection.permutation_test_score).parameters
    assert [(name, each.default, each.kind) for name, each in ours.items()] == [
        (name, each.default, each.kind) for name, each in theirs.items() if name != "fit_params"
    ]


@pytest.mark.parametrize(
    ("name", "settings", "y", "scoring"),
    [
        ("SVC", {}, Y, "roc_auc"),
        ("SVC", {"gamma": 0.3, "C": 5}, np.array(["b", "a"])[Y], None),
        ("SVC", {"kernel": "linear"}, Y + 1, "average_precision"),
        ("SVC", {"kernel": "poly", "coef0": 1}, THREE, "f1_macro"),
        ("SVC", {"class_weight": "balanced", "break_ties": True}, THREE, "balanced_accuracy"),
        ("NuSVC", {"gamma": "auto"}, Y, make_scorer(fbeta_score, beta=2)),
        ("SVR", {}, AMOUNTS, None),
        ("SVR", {"kernel": "poly", "degree": 2}, AMOUNTS, None),
        ("NuSVR", {}, AMOUNTS, "neg_mean_absolute_error"),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_scores_are_libsvm_s(name, settings, y, scoring, convert):
    ours, theirs = (getattr(module, name)(tol=1e-7, **settings) for module in (wm, svm))
    agrees(ours, theirs, convert(X), y, scoring=scoring)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    "options",
    [
        {"groups": GROUPS},
        {"groups": np.arange(45) % 6, "cv": GroupKFold(3)},
        {"cv": KFold(3, shuffle=True, random_state=0), "params": {"sample_weight": WEIGHTS}},
        {"cv": [(np.random.default_rng(0).integers(30, size=40), np.arange(25, 45))]},
    ],
)
def test_groups_splits_and_weights(options):
    agrees(wm.SVR(), wm.SVR(), pd.DataFrame(X), pd.Series(AMOUNTS), **options)


def test_other_kernels():
    for kernel in ("laplacian", RBF("scale") + Linear(), lambda A, B: gram(A, B, gamma=0.3)):
        agrees(SVC(kernel=kernel), SVC(kernel=kernel), X, Y, scoring="roc_auc")
    agrees(SVC(kernel="precomputed"), svm.SVC(kernel="precomputed"), gram(X, X, gamma=0.3), Y)
    agrees(wm.SVR(kernel="linear"), wm.SVR(kernel="linear"), X + 1e7, AMOUNTS)
    words = ["".join(row) for row in np.random.default_rng(0).choice(list("abc"), (45, 12))]
    agrees(wm.SVR(kernel=Spectrum(2)), wm.SVR(kernel=Spectrum(2)), words, AMOUNTS)
    texts = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(1, 3)), wm.SVR())
    agrees(texts, texts, words, AMOUNTS)


def test_steps_are_fitted_on_each_fold_s_training_rows(monkeypatch):
    holed = np.where(np.arange(180).reshape(45, 4) % 11, X, np.nan)
    model = make_pipeline(SimpleImputer(), StandardScaler(), "passthrough", PCA(3), SVC())
    agrees(model, model, holed, Y, scoring="roc_auc", params={"svc__sample_weight": WEIGHTS})
    seen, fit = [], StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda s, X, *a: seen.append(len(X)) or fit(s, X))
    permutation_test_score(model, holed, Y, cv=KFold(3), n_permutations=20)
    assert seen == [30] * 3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (make_pipeline(SelectKBest(k=1), SVC()), {}),
        (
            make_pipeline(StandardScaler(), SVC()),
            {"params": {"standardscaler__sample_weight": WEIGHTS}},
        ),
        (SVC(probability=True, random_state=0), {"scoring": "neg_log_loss"}),
        (SVC(kernel="sigmoid", gamma=2), {}),
        (SVC(max_iter=3), {"scoring": "roc_auc"}),
        (SVC(), {"scoring": lambda model, X, y: len(model.support_) + X.sum()}),
        (wm.LinearSVC(), {}),
    ],
)
def test_what_cannot_share_a_matrix(model, options):
    agrees(model, model, X, Y, shares=False, **options)


def test_routed_weights_count_in_the_scores():
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        agrees(model, model, X, Y, shares=False, params={"sample_weight": WEIGHTS})


def test_batches_and_threads_change_nothing(monkeypatch, capsys):
    X, y = dataset("SVC", 150, 120, classes=5)
    expected = np.hstack(permutation_test_score(SVC(), X, y, n_permutations=9, n_jobs=1))
    monkeypatch.setattr(score, "_MOST_HELD_ROWS", 2000)
    monkeypatch.setattr(fits.Settings, "batch_entries", lambda _: 200)
    calls, compute = [], matrices.squared_distances
    monkeypatch.setattr(matrices, "squared_distances", lambda *a: calls.append(1) or compute(*a))
    found = permutation_test_score(SVC(), X, y, n_permutations=9, n_jobs=3, verbose=1)
    assert_array_equal(np.hstack(found), expected)
    assert len(calls) == 1
    assert capsys.readouterr().err.endswith("permutations 9/9\n")


def test_problems_too_large_for_one_block():
    X, y = dataset("SVR", 450)
    agrees(wm.SVR(tol=1e-6), svm.SVR(tol=1e-6), X, y, n_permutations=1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (SVC(), {"n_permutations": 0}, "'n_permutations' parameter"),
        (SVC(), {"scoring": "best"}, "'scoring' parameter"),
        (SVC(C=-1), {}, "'C' parameter"),
        (SVC(), {"params": {"sample_weight": [1, 2]}}, "sample_weight has shape"),
        (SVC(), {"cv": [(np.flatnonzero(Y), np.arange(5))]}, "greater than one"),
        (SVC(), {"cv": [(np.arange(40), np.arange(0))]}, "no test rows"),
        (wm.NuSVC(nu=1), {}, "infeasible"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(ValueError, match=message):
        permutation_test_score(model, X, Y, **options)
