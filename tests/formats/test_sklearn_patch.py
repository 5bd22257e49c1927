"""`patch_sklearn` and ``python -m widemargin.patch``. The imports here are older than any patch."""

import contextlib
import pickle
import subprocess
import sys
from functools import partial
from unittest import mock

import joblib
import numpy as np
import pytest
import sklearn.svm._base
from joblib.parallel import LokyBackend
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from sklearn.utils.validation import has_fit_parameter

import widemargin as wm
from widemargin import patch_sklearn, unpatch_sklearn
from widemargin.io import from_sklearn, to_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(90, 3)), rng.normal(size=(1000, 3))
QUANTITY = X[:, 0] - X[:, 1] ** 2 + rng.normal(0, 0.5, len(X))
LABELS = np.array(["low", "mid", "high"])[np.argsort(np.argsort(QUANTITY)) // 30]
WEIGHTS = rng.integers(0, 3, len(X)).astype(float)
SUBMIT = "submit" if hasattr(LokyBackend, "submit") else "apply_async"  # before joblib 1.5


@pytest.fixture(autouse=True)
def undo():
    yield
    unpatch_sklearn()


@contextlib.contextmanager
def patched():
    """Patch, and make any call of LIBSVM or LIBLINEAR fail."""
    patch_sklearn()
    with mock.patch.multiple(sklearn.svm._base, libsvm=None, libsvm_sparse=None, liblinear=None):
        yield
    unpatch_sklearn()


def answers(model, rows):
    methods = ("predict", "decision_function", "predict_proba", "score_samples")
    return {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}


def assert_same(found, expected):
    for name, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, atol=1e-9, strict=True, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, strict=True)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SVC(class_weight={"low": 3}, probability=True, random_state=0), LABELS),
        (SVC(kernel="poly", coef0=1, degree=2, probability=True), LABELS == "high"),
        (NuSVC(class_weight={"low": 3}, break_ties=True), LABELS),
        (SVR(kernel="linear"), QUANTITY),
        (NuSVR(), QUANTITY),
        (OneClassSVM(nu=0.7), None),
        (LinearSVC(class_weight={"low": 3}), LABELS),
        (LinearSVR(loss="squared_epsilon_insensitive"), QUANTITY),
    ],
)
def test_our_solver_gives_an_ordinary_model_with_the_same_answers(estimator, y, layout):
    estimator, rows, new = clone(estimator).set_params(tol=1e-5), layout(X), layout(NEW)
    before = clone(estimator).fit(rows, y, WEIGHTS)
    expected, stored = answers(before, new), pickle.dumps(before)
    with patched():
        assert_same(answers(pickle.loads(stored), new), expected)
        model = estimator.fit(rows, y, WEIGHTS)
        found, stored = answers(model, new), pickle.dumps(model)
        claimed = pickle.loads(stored).certificate_
        checked = wm.certify(model, rows, y, WEIGHTS)
        assert claimed.status == checked.status == "optimal"
        assert claimed.primal == pytest.approx(checked.primal, rel=1e-4, abs=1e-4)
        assert not hasattr(before, "certificate_")
    assert b"widemargin" not in stored
    assert vars(model).keys() == {*vars(before), "_certified"}
    assert_same(answers(pickle.loads(stored), new), found)
    values = "predict" if is_regressor(model) else "decision_function"
    np.testing.assert_allclose(found[values], expected[values], atol=5e-3)
    if "predict_proba" in found:
        assert abs(found["predict_proba"] - expected["predict_proba"]).mean() < 0.1


@pytest.mark.parametrize("kernel", ["precomputed", laplacian_kernel])
def test_precomputed_and_callable_kernels(kernel):
    rows, new = (X, NEW) if callable(kernel) else (rbf_kernel(X), rbf_kernel(NEW, X))
    expected = SVR(kernel=kernel, tol=1e-5).fit(rows, QUANTITY).predict(new)
    with patched():
        model = SVR(kernel=kernel, tol=1e-5).fit(rows, QUANTITY)
    np.testing.assert_allclose(model.predict(new), expected, atol=1e-4)


@pytest.mark.parametrize("estimator", [SVC(kernel="linear", C=0.1), LinearSVC(fit_intercept=False)])
def test_a_certificate_is_only_of_the_fit_that_the_model_has(estimator, tmp_path):
    with patched():
        joblib.dump(estimator.fit([[-1], [1]], [0, 1]), tmp_path / "model")
    estimator.fit([[-0.4], [0.4]], [0, 1])  # the SVC's dual coefficients stay the same
    with patched():
        assert joblib.load(tmp_path / "model").certificate_.status == "optimal"
        with pytest.raises(AttributeError, match="not fitted under patch_sklearn"):
            _ = estimator.certificate_
        assert not hasattr(clone(estimator), "certificate_")


def test_a_class_without_weight_is_left_out():
    kept = LABELS != "high"
    expected = SVC(gamma=0.5, tol=1e-5).fit(X[kept], LABELS[kept]).predict(NEW)
    with patched():
        model = SVC(gamma=0.5, tol=1e-5).fit(X, LABELS, 1.0 * kept)
    np.testing.assert_array_equal(model.predict(NEW), expected)
    assert wm.certify(model, X, LABELS, 1.0 * kept).status == "optimal"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_variance_that_overflows_is_an_error():
    with patched(), pytest.raises(ValueError, match="variance of X overflows"):
        SVC().fit(1e200 * X, LABELS)


class Scaled(SVC):
    def __init__(self, factor=1.0):
        super().__init__(C=factor)
        self.factor = factor


def test_subclasses_and_scikit_learns_own_users_get_the_patch():
    with patched():
        assert has_fit_parameter(LinearSVC(), "sample_weight")
        assert abs(Scaled(5).fit(X, LABELS).dual_coef_).max() == 5
        assert CalibratedClassifierCV(cv=2).fit(X, LABELS).score(X, LABELS) > 0.5
        bagging = BaggingClassifier(SVC(), 2, random_state=0).fit(X, LABELS)
    patch_sklearn()
    assert bagging.score(X, LABELS) > 0.7
    assert LogisticRegression(solver="liblinear").fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9


def test_conversions_under_the_patch_are_checked_by_scikit_learn(monkeypatch):
    model = wm.SVR().fit(NEW[:400], rng.normal(size=400))
    patch_sklearn()
    np.testing.assert_allclose(from_sklearn(to_sklearn(model)).predict(X), model.predict(X))
    monkeypatch.setattr(sklearn.svm._base.libsvm, "predict", lambda X, *_, **__: np.zeros(len(X)))
    with pytest.raises(ValueError, match="answers would differ"):
        to_sklearn(model)


def state_of_classes():
    backends = joblib.parallel.BACKENDS.values()
    kinds = {base for kind in (SVC, LinearSVC, LinearSVR, *backends) for base in kind.__mro__}
    return {kind: dict(vars(kind)) for kind in kinds}


def test_one_undo_restores_everything():
    before = state_of_classes()
    unpatch_sklearn()
    patch_sklearn()
    assert (once := state_of_classes()) != before
    patch_sklearn()
    assert state_of_classes() == once
    unpatch_sklearn()
    assert state_of_classes() == before


def test_an_unknown_scikit_learn_is_left_alone(monkeypatch):
    monkeypatch.delattr(sklearn.svm._base.BaseSVC, "_sparse_predict_proba")
    before = state_of_classes()
    with pytest.raises(RuntimeError, match=r"no BaseSVC\._sparse_predict_proba"):
        patch_sklearn()
    assert state_of_classes() == before


def test_the_patch_goes_with_a_task_and_ends_with_it():
    """tests/ecosystem has the same with real workers, which take seconds to start."""
    with mock.patch.object(LokyBackend, SUBMIT, lambda _, task, callback: pickle.dumps(task)):
        patch_sklearn()
        sent = getattr(LokyBackend(), SUBMIT)(partial(fitted_status, SVC()))
        unpatch_sklearn()
    before = state_of_classes()
    assert pickle.loads(sent)() == "optimal"
    assert state_of_classes() == before


def fitted_status(estimator):
    return estimator.fit(X, LABELS).certificate_.status


PROGRAM = """
import atexit, pickle, sys
import neighbour

class Own: ...

atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own())))))
print(sys.argv, sys.path[0], __file__, __package__, sorted(globals().keys() - {"__annotations__"}))
if base := sys.modules.get("sklearn.svm._base"):
    base.libsvm = None
    sys.modules["sklearn.svm"].SVC().fit([[0], [1]], [0, 1])
    print("patched")
sys.exit(3) if "--exit" in sys.argv else neighbour.fail()
"""


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("folder", "arguments", "status"),
    [(".", ["code/program.py", "-m", "a b"], 1), ("code", ["-m", "program", "--exit", "-h"], 3)],
)
def test_a_program_runs_as_under_plain_python(folder, arguments, status, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/program.py").write_text(PROGRAM)
    (tmp_path / "code/neighbour.py").write_text("def fail():\n    raise KeyError('no')\n")
    code, out, err = python("-m", "widemargin.patch", *arguments, cwd=tmp_path / folder)
    assert code == status, err
    assert "patched\n" in out
    assert (code, out.replace("patched\n", ""), err) == python(*arguments, cwd=tmp_path / folder)


@pytest.mark.parametrize(("arguments", "message"), [(["-m"], "usage"), (["no.py"], "can't open")])
def test_bad_arguments(arguments, message, tmp_path):
    code, _, err = python("-m", "widemargin.patch", *arguments, cwd=tmp_path)
    assert code == 2
    assert message in err
