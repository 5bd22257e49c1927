"""scikit-learn's own SVM tests, in a process where its estimators are ours."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn


@pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9),
    reason="the expected failures are those of scikit-learn 1.9's tests",
)
def test_scikit_learns_svm_tests(tmp_path):
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    options = [
        "-q",
        "-c",
        os.devnull,
        "--tb=short",
        "-p",
        "sklearn_suite",
        "-p",
        "no:cacheprovider",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", "sklearn.svm.tests"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 250
