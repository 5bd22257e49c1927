"""Any bytes give a model or a clear error, and a file past a limit is refused at once."""

import json
import os
import random
import struct
import threading
import tracemalloc
import zlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from model_fuzz import STORED, opened, outcome, sealed, spoiled, stored_rows
from scipy import sparse

from widemargin import SVC, LinearSVC, TableModel, load, save
from widemargin._formats.storage import limits
from widemargin._formats.storage.codec import STORED_CLASSES
from widemargin._formats.storage.model_file import MAGIC
from widemargin._model.state import FORMAT_VERSION
from widemargin.kernels import RBF, Sum

X, Y = [[0.0, 1.0], [1.0, 0.0], [3.0, 3.0]], [0, 1, 2]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.wm"


def holding(value):
    return sealed(FORMAT_VERSION, json.dumps({"model": value}).encode(), b"")


def peak_while_refusing(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_fuzzer_starts_from_every_class():
    headers = b"".join(opened(stored.read_bytes())[1] for stored in STORED)
    assert [name for name in STORED_CLASSES if f'"class":"{name}"'.encode() not in headers] == []


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_spoiled_file_predicts_or_is_refused(stored, path):
    if needed := json.loads(stored.with_suffix(".json").read_text()).get("needs"):
        pytest.importorskip(needed)
    content, rows, dice = stored.read_bytes(), stored_rows(stored), random.Random(stored.stem)
    outcomes = Counter(outcome(spoiled(content, dice), rows, path) for _ in range(30))
    assert outcomes["predicted"]
    assert outcomes["refused"]


def test_a_spoiled_table_model_with_every_kind_of_column(path):
    table = pd.DataFrame(
        {
            "mass": ["1,5 kg", "", "2,25 kg"],
            "day": ["2024-01-31", "2024-02-29", None],
            "code": ["007", "x", "X "],
            "note": list("abc"),
        }
    )
    save(TableModel(drop=["note"], keep=["mass", "day", "code"]).fit(table, Y), path)
    content, dice = path.read_bytes(), random.Random(0)
    outcomes = Counter(outcome(spoiled(content, dice), table, path) for _ in range(40))
    assert outcomes["predicted"]
    assert outcomes["refused"]

    version, header, payload = opened(content)
    path.write_bytes(sealed(version, header.replace(b'"drop":["note"]', b'"drop":2'), payload))
    with pytest.raises(ValueError, match="malformed"):
        load(path)


def test_a_large_damaged_file_is_not_read_into_memory(path):
    with path.open("wb") as file:
        file.write(struct.pack("<8sIQ", MAGIC, FORMAT_VERSION, 100))
        file.truncate(2**26)
    assert peak_while_refusing(path, "checksum") < 2**23


def test_a_file_too_large_for_memory(path, monkeypatch):
    save(SVC().fit(X, Y), path)
    monkeypatch.setattr(limits, "memory", lambda: path.stat().st_size)
    with pytest.raises(ValueError, match="half of this machine's memory"):
        load(path)


def test_a_pipe_is_read_up_to_the_same_limit(path, monkeypatch):
    save(SVC().fit(X, Y), path)
    content, pipe = path.read_bytes(), path.with_name("pipe")
    os.mkfifo(pipe)

    def through_pipe():
        threading.Thread(target=pipe.write_bytes, args=[content]).start()
        return load(pipe)

    assert through_pipe().predict(X).tolist() == Y
    monkeypatch.setattr(limits, "memory", lambda: len(content))
    with pytest.raises(ValueError, match="half of this machine's memory"):
        through_pipe()


def test_a_header_that_is_too_long(path):
    path.write_bytes(struct.pack("<8sIQ", MAGIC, FORMAT_VERSION, limits.MOST_HEADER_BYTES + 1))
    with pytest.raises(ValueError, match="the limit is 268,435,456"):
        load(path)


def test_a_header_of_too_many_values_is_not_parsed(path):
    header = b"[" + b"[]," * (limits.MOST_VALUES // 2 + 1) + b"0]"
    path.write_bytes(sealed(FORMAT_VERSION, header, b""))
    # As Python's lists they would take twenty times the header.
    assert peak_while_refusing(path, "more values than the limit") < 8 * len(header)


def test_a_header_nested_too_deeply(path):
    path.write_bytes(sealed(FORMAT_VERSION, b'{"a":[' * 10**5, b""))
    with pytest.raises(ValueError, match="nested deeper than the limit of 450"):
        load(path)


def test_signs_within_text_are_not_counted(path, monkeypatch):
    monkeypatch.setattr(limits, "_BYTES_AT_A_TIME", 7)
    labels = np.array(["\\", '"' + "[" * 999, '\\"' + "{" * 999], object)
    save(SVC().fit(X, labels), path)
    assert load(path).predict(X).tolist() == labels.tolist()


def test_the_deepest_kernel_loads_and_a_deeper_one_does_not(path):
    kernel = RBF()
    for _ in range(64):
        kernel = Sum(kernel, RBF())
    save(SVC(kernel=kernel).fit(X, Y), path)
    assert load(path).predict(X).tolist() == Y

    part = None
    for _ in range(66):
        part = {"dict": [["name", "Sum"], ["parameters", {"dict": [["k1", part]]}]]}
    path.write_bytes(holding({"kernel": part}))
    with pytest.raises(ValueError, match="nested over 64 levels"):
        load(path)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"array": {"dtype": "<f8", "shape": [2**40, 0]}}, "empty array"),
        ({"objects": {"shape": [0, 2**40], "items": []}}, "empty array"),
        ({"array": {"dtype": "<M8[0s]", "shape": [0]}}, "unknown array type"),
        ({"dict": [[n * (2**61 - 1), 0] for n in range(100)]}, "repeats its keys"),
    ],
)
def test_small_entries_that_would_cost_much(value, message, path):
    path.write_bytes(holding(value))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_sparse_rows_that_point_outside_their_data(path):
    model = LinearSVC().fit(X, Y).sparsify()
    model.coef_ = sparse.csr_array((3, 2))
    model.coef_.indptr[1] = 10**9
    save(model, path)
    with pytest.raises(ValueError, match="inconsistent in its 'coef'"):
        load(path)


def test_save_writes_nothing_that_load_would_refuse(path, monkeypatch):
    model = SVC().fit(X, Y)
    with pytest.raises(ValueError, match="'n_jobs' parameter"):
        save(model.set_params(n_jobs="all"), path)
    monkeypatch.setattr(limits, "MOST_VALUES", 50)
    with pytest.raises(ValueError, match=r"cannot save the model: .*more values"):
        save(model.set_params(n_jobs=1), path)
    assert not path.exists()


def test_arrays_that_repeat_are_compressed_and_others_are_not(path):
    rng = np.random.default_rng(0)
    for rows, most in ((rng.random((300, 100)) < 0.1, 0.1), (rng.random((300, 100)), 1.1)):
        model = SVC().fit(rows, np.arange(300) % 2)
        save(model, path)
        assert path.stat().st_size < most * model.support_vectors_.nbytes
        assert (b'"unpacked"' in path.read_bytes()) == (most < 1)
        assert np.array_equal(load(path).support_vectors_, model.support_vectors_)


ZEROS = zlib.compress(bytes(2**26), 1)


@pytest.mark.parametrize(
    ("size", "stream", "message"),
    [
        (2**26, ZEROS, "200 times their size, which is the limit"),
        (100, ZEROS, "do not expand to the size"),
        (100, zlib.compress(bytes(99)), "do not expand to the size"),
        (100, zlib.compress(bytes(100))[:-2], "do not expand to the size"),
        (100, zlib.compress(bytes(100)) + b"\0", "do not expand to the size"),
        (100, b"not a stream", "cannot be expanded"),
        (-1, ZEROS, "impossible size"),
        ("100", ZEROS, "impossible size"),
    ],
    ids=range(8),
)
def test_arrays_that_expand_hugely_or_wrongly_take_no_memory(size, stream, message, path):
    header = json.dumps({"model": None, "unpacked": size}).encode()
    path.write_bytes(sealed(FORMAT_VERSION, header, stream))
    assert peak_while_refusing(path, message) < 2**22


def test_a_model_that_would_shrink_past_the_limit_is_stored_as_it_is(path, monkeypatch):
    monkeypatch.setattr("widemargin._formats.storage.packing.FREE_SIZE", 1000)
    save(SVC().fit(np.eye(3, 100_000), Y), path)
    assert load(path).predict(np.eye(3, 100_000)).tolist() == Y
