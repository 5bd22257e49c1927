"""A pytest plugin that runs scikit-learn's own SVM tests against widemargin.

`test_sklearn_suite.py` uses it. docs/scikit-learn.md explains each deliberate difference.
"""

import pytest
import sklearn.svm
import sklearn.svm._bounds

import widemargin

# These must pass in full, but the errors and warnings that they expect may be worded otherwise.
WORDING = {
    "test_libsvm_convergence_warnings",
    "test_negative_sample_weights_mask_all_samples",
    "test_negative_weights_svc_leave_just_one_label",
    "test_svc_nonfinite_params",
    "test_timeout",
}

# These must fail, so that the list cannot go stale.
EXPECTED_FAILURES = {
    "test_tweak_params": "internals: sets _dual_coef_",
    "test_svc_raises_error_internal_representation": "internals: sets _n_support",
    "test_bad_input": "deliberate: a model fitted on dense rows predicts on sparse ones",
    "test_svr_errors": "deliberate: a kernel of the wrong shape fails in fit, not in predict",
    "test_custom_kernel_not_array_input": (
        "deliberate: a callable meets only the support vectors, and this one is wrong unless its "
        "two batches are the same"
    ),
    "test_linear_svm_convergence_warnings": "deliberate: two Newton steps solve its problem",
    "test_probability_raises_futurewarning": "deliberate: probability is not deprecated",
    "test_svc_nusvc_probA_probB_deprecated": "deliberate: probA_ and probB_ are not deprecated",
}

for name in sklearn.svm.__all__:
    setattr(sklearn.svm, name, getattr(widemargin, name))
sklearn.svm._bounds.l1_min_c = widemargin.l1_min_c


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXPECTED_FAILURES.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(autouse=True)
def any_wording(request, monkeypatch):
    if request.node.originalname in WORDING:
        raises, warns = pytest.raises, pytest.warns
        monkeypatch.setattr(pytest, "raises", lambda kind, match=None: raises(kind))
        monkeypatch.setattr(pytest, "warns", lambda kind, match=None: warns(kind))
