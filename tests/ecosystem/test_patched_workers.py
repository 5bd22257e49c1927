"""The patch in joblib's worker processes, which take seconds to start."""

import joblib
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from widemargin import patch_sklearn, unpatch_sklearn


def test_the_patch_reaches_joblibs_workers_and_leaves_them():
    tasks = [joblib.delayed(SVC().fit)(*load_iris(return_X_y=True))] * 4
    try:
        with joblib.Parallel(n_jobs=2) as parallel:
            patch_sklearn()
            patched = parallel(tasks)
            unpatch_sklearn()
            plain = parallel(tasks)
        patch_sklearn()
        assert [model.certificate_.status for model in patched] == ["optimal"] * 4
        assert not any(hasattr(model, "certificate_") for model in plain)
    finally:
        unpatch_sklearn()
