"""Spoiling model files in ways that the checksum does not catch.

Run it by hand for a longer search: python tests/model_fuzz.py FIRST_SEED COUNT
"""

import copy
import hashlib
import json
import math
import random
import re
import struct
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from widemargin import load

RECORDS = sorted((Path(__file__).parent / "stored").glob("format-*/*.json"))
STORED = [record.with_suffix(".wm") for record in RECORDS]
METHODS = ("predict", "decision_function", "predict_proba")
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 3, 2**31 - 2, 2**31, 2**40, 2**63, 10**400, 0.5, 1e308),
    *("", "a", "\0", "\ud800", "ovo", "rbf", "precomputed", [], [0], [[]], ["a"], [2**31 - 2] * 2),
    *({"float": text} for text in ("nan", "inf", "-inf")),
    *({"dict": []}, {"tuple": []}, {"bytes": "00"}, {"objects": {"shape": [1], "items": [None]}}),
    *({"array": {"dtype": "<f8", "shape": s}} for s in ([0], [0, 2**40], [2**40, 0], [0, 0, 0])),
]
WORDS = [
    *("SVC", "NuSVC", "SVR", "OneClassSVM", "LinearSVC", "LinearSVR", "KernelRidge", "TableModel"),
    *("KernelLogisticRegression", "ClassMeanClassifier", "SVCCV", "SVRCV", "NystroemSVC"),
    *("RBF", "Linear", "Precomputed", "Spectrum", "Constant", "FeatureMap", "Sum", "Laplacian"),
    *("number", "date", "category", "text"),
]
DTYPES = ["<f8", "<f4", "<f2", "<i8", "<i4", "<u8", "|b1", "<c16", "<U2", "|S3", "<M8[D]"]


def opened(content):
    """Return a file's format number, header and arrays' bytes, as if it were not compressed."""
    version, size = struct.unpack_from("<IQ", content, 8)
    header, payload = content[20 : 20 + size], content[20 + size : -32]
    header, is_packed = re.subn(rb',"unpacked":\d+}$', b"}", header)
    return version, header, zlib.decompress(payload) if is_packed else payload


def sealed(version, header, payload):
    body = struct.pack("<8sIQ", b"\x89WMSVM\r\n", version, len(header)) + header + payload
    return body + hashlib.sha256(body).digest()


def places(node):
    """Yield each container of a JSON tree with each of its keys, in the order of the text."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def unpacked(header, payload):
    """Return the header's tree with the arrays in it, so that they move with their entries."""
    tree, at = json.loads(header), 0
    for node, key in list(places(tree)):
        if key == "array":
            dtype, shape = np.dtype(node[key]["dtype"]), node[key]["shape"]
            node[key] = np.frombuffer(payload, dtype, math.prod(shape), at).reshape(shape)
            at += node[key].nbytes
    return tree


def packed(tree):
    payload = []

    def describe(array):
        payload.append(array.tobytes())
        return {"dtype": array.dtype.str, "shape": array.shape}

    return json.dumps(tree, default=describe).encode(), b"".join(payload)


def spoil_array(array, dice):
    array, way = array.copy(), dice.randrange(4)
    if way == 0:
        return np.resize(np.arange(3), array.shape).astype(dice.choice(DTYPES))
    if way == 1 or not array.size or array.dtype.kind not in "if":
        shapes = [(), (0,), (1,), (array.size,), array.shape[::-1], (*array.shape, 1)]
        shapes += [(n + dice.choice([-1, 0, 1]) if n else 1 for n in array.shape)] * 3
        return np.resize(array, tuple(dice.choice(shapes)))
    if array.dtype.kind == "f":
        odd = [np.nan, np.inf, -np.inf, 0, -1, 1e308, -1e200, 5e-324]
    else:
        odd = [0, 1, -1, 1000, np.iinfo(array.dtype).max, np.iinfo(array.dtype).min]
    with np.errstate(over="ignore"):  # in float32
        array.reshape(-1)[dice.randrange(array.size) if way == 2 else slice(None)] = dice.choice(
            odd
        )
    return array


def spoil_tree(tree, dice):
    spots = [(node, key) for node, key in places(tree)]
    arrays = [(node, key) for node, key in spots if isinstance(node[key], np.ndarray)]
    # The values of `dict` entries and of parameters, rather than the syntax around them.
    values = [(n, k) for n, k in spots if k != 0 and k not in ("dict", "array", "estimator")]
    way = dice.randrange(8)
    if way < 3 and arrays:
        node, key = dice.choice(arrays)
        node[key] = spoil_array(node[key], dice)
    elif way == 3:
        node, key = dice.choice(spots)
        del node[key]
    elif way == 4 and (words := [(n, k) for n, k in values if type(n[k]) is str and n[k] in WORDS]):
        node, key = dice.choice(words)
        node[key] = dice.choice(WORDS)
    elif values:
        (node, key), (other, name) = dice.choice(values), dice.choice(values)
        node[key] = copy.deepcopy(other[name] if way == 5 else dice.choice(ODD_VALUES))


def spoil_bytes(content, dice, may_cut):
    content = bytearray(content)
    for _ in range(dice.randint(1, 4)):
        at = dice.randrange(len(content))
        new = dice.choice([dice.randrange(256), 0x7F, 0xFF, *b'0129-.e"[]{},'])
        content[at : at + (dice.randrange(3) if may_cut else 1)] = [new]
    return bytes(content)


def spoiled(content, dice):
    version, header, payload = opened(content)
    way = dice.randrange(10)
    if way == 0:
        return sealed(version, spoil_bytes(header, dice, may_cut=True), payload)
    if way == 1:
        return sealed(version, header, spoil_bytes(payload, dice, may_cut=False))
    tree = unpacked(header, payload)
    for _ in range(dice.choice([1, 1, 1, 2, 3])):
        spoil_tree(tree, dice)
    return sealed(version, *packed(tree))


def stored_rows(path):
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]
    return pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)


def outcome(content, rows, path):
    """Load and predict. Any exception but a ValueError is a fault, and is raised."""
    path.write_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = load(path)
        except ValueError as error:
            assert str(error).startswith(f"{path}: ")  # noqa: PT017
            return "refused"
        try:
            for method in METHODS:
                if hasattr(model, method):
                    assert len(getattr(model, method)(rows)) == len(rows)
        except ValueError:
            return "refused the rows"
    return "predicted"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            stored = STORED[seed % len(STORED)]
            content = spoiled(stored.read_bytes(), random.Random(seed))
            try:
                outcome(content, stored_rows(stored), Path(folder, "spoiled.wm"))
            except Exception as error:
                error.add_note(f"seed {seed}, on {stored}")
                raise
