"""The bytes of a model file: plain data comes back exactly, and bad files get a clear error."""

import hashlib
import json
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from widemargin import SVC, TableModel, load, save
from widemargin._formats.storage.codec import Decoder, Encoder
from widemargin._formats.storage.model_file import MAGIC
from widemargin._model.state import FORMAT_VERSION


def round_trip(value):
    encoder = Encoder()
    header = json.dumps(encoder.encode(value, "the test"), allow_nan=False)
    return Decoder(memoryview(b"".join(encoder.payload))).decode(json.loads(header))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, -0.0, 0.1 + 0.2, 10**30, "é\n", b"\xff", (1, [2])],
        [float("inf"), float("-inf"), float("nan")],
        [np.float32(0.1), np.float64(2), np.int8(-3), np.bool_(True), np.str_(""), np.str_("a")],
        {2: 1.0, "2": 2.0, True: 3.0, 0.5: 4.0, np.int64(7): 5},
        {"float": "inf", "array": {"dict": []}},
    ],
)
def test_values_come_back_with_their_types(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        *(
            np.arange(6).reshape(2, 3).astype(code)
            for code in ["?", "i1", "u8", "f2", "c16", "U3", "S2"]
        ),
        np.array(["2024-02-29", "NaT"], "datetime64[ns]"),
        np.array([3], "timedelta64[D]"),
        np.array(["a", 1, 2.5, True], dtype=object),
        np.empty((0, 4)),
        np.empty((2, 0), dtype=object),
        np.array(1.5),
        np.arange(12.0).reshape(3, 4).T[::2],
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_come_back_aligned_and_writable(array):
    _, back = round_trip([np.zeros(1, np.uint8), array])
    assert_array_equal(back, array, strict=True)
    assert repr(back) == repr(array)
    assert back.flags.aligned
    assert back.flags.writeable


def test_big_endian_arrays_keep_their_values():
    assert round_trip(np.array([1, 258], ">i4")).tolist() == [1, 258]


def test_a_random_state_goes_on_where_it_was():
    generator = np.random.RandomState(3)
    generator.normal()
    assert_array_equal(round_trip(generator).normal(size=5), generator.normal(size=5))


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "good.wm"
    save(TableModel(SVC()).fit([[0.0], [1.0], [3.0]], [0, 1, 1]), path)
    return path.read_bytes()


@pytest.fixture
def load_bytes(tmp_path):
    def load_bytes(content):
        (tmp_path / "bad.wm").write_bytes(content)
        return load(tmp_path / "bad.wm")

    return load_bytes


def sealed(header, payload=b"", version=FORMAT_VERSION):
    body = struct.pack("<8sIQ", MAGIC, version, len(header)) + header + payload
    return body + hashlib.sha256(body).digest()


def opened(content):
    end = 20 + struct.unpack_from("<Q", content, 12)[0]
    return content[20:end], content[end:-32]


def test_a_changed_or_cut_file_is_called_damaged(content, load_bytes):
    for at in [*range(24), *range(24, len(content), 29), len(content) - 1]:
        flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        for damaged in (flipped, content[:at], content + b"\n"):
            with pytest.raises(ValueError, match=r"bad\.wm: .*damaged"):
                load_bytes(damaged)


@pytest.mark.parametrize("foreign", [pickle.dumps([1]), b"svm_type c_svc\n"])
def test_a_foreign_file_is_refused(foreign, load_bytes):
    with pytest.raises(ValueError, match=r"bad\.wm: not a widemargin model file"):
        load_bytes(foreign)


def test_a_newer_format_asks_for_an_upgrade(content, load_bytes):
    with pytest.raises(ValueError, match=r"bad\.wm: .*newer widemargin.*upgrade"):
        load_bytes(sealed(*opened(content), version=FORMAT_VERSION + 1))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (7, "no fitted model"),
        ({"estimator": {"class": "SVC", "parameters": {}, "fit": None}}, "no fitted model"),
        ({"estimator": {"class": "load", "parameters": {}, "fit": None}}, "unknown model 'load'"),
        ({"estimator": {"class": "SVC", "parameters": {"z": 1}, "fit": None}}, "parameter 'z'"),
        ({"estimator": {"class": "SVC", "parameters": {}, "fit": {"dict": []}}}, ""),
        ({"array": {"dtype": "<f8", "shape": [10**6, 10**6]}}, "larger than the file"),
        ({"array": {"dtype": "<f8", "shape": [-1]}}, "impossible shape"),
        ({"array": {"dtype": "|O", "shape": [1]}}, "unknown array type"),
        ({"array": {"dtype": "<U0", "shape": [10**12]}}, "unknown array type"),
        ({"objects": {"shape": [10**12], "items": []}}, "reshape"),
        ({"random_state": {"dict": [["state", {"dict": [["pos", 10**6]]}]]}}, "position"),
        ({"pickle": "..."}, "unknown entry"),
    ],
)
def test_a_malformed_header_with_a_good_checksum_is_refused(model, message, load_bytes):
    with pytest.raises(ValueError, match=rf"bad\.wm: the model file is malformed: .*{message}"):
        load_bytes(sealed(json.dumps({"model": model}).encode()))


@pytest.mark.parametrize("header", [b"", b"\xff", b"[]", b"[" * 100_000], ids=len)
def test_a_header_that_is_not_a_json_object_is_refused(header, load_bytes):
    with pytest.raises(ValueError, match="malformed"):
        load_bytes(sealed(header))


def test_parts_that_disagree_are_refused(content, load_bytes):
    header, payload = opened(content)
    assert load_bytes(sealed(header, payload)).predict([[3.0]]).tolist() == [1]
    with pytest.raises(ValueError, match="belong to no array"):
        load_bytes(sealed(header, payload + b"\0"))
    with pytest.raises(ValueError, match="malformed"):
        load_bytes(sealed(header.replace(b'["width",1]', b'["width",0]'), payload))
