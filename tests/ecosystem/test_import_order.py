"""skl2onnx converts our estimators, whichever package a fresh process imports first."""

import subprocess
import sys

import pytest

EXPORT = """
import numpy, onnxruntime
X = numpy.float32([[0], [1]])
proto = skl2onnx.to_onnx(SVC().fit(X, [3, 7]), X)
print(onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"X": X})[0])
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import skl2onnx; from widemargin import SVC",
        "from widemargin import SVC; import skl2onnx.common.data_types",
    ],
)
def test_the_converters_are_registered(imports):
    printed = subprocess.check_output([sys.executable, "-c", imports + EXPORT], text=True)
    assert printed == "[3 7]\n"
