"""LIBSVM data files: the values that are read and written, the errors, and the limits."""

import bz2
import gzip
import io
import lzma
import random
import re

import numpy as np
import pytest
from libsvm.commonutil import svm_read_problem
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from benchmarks import reading
from widemargin._data import libsvm_blocks as blocks
from widemargin._data import libsvm_records as records
from widemargin._tables.read.libsvm_reader import LibsvmData, parse_libsvm_chunks, read_records
from widemargin.io import read_libsvm, write_libsvm

TEXT = "# caf\u00e9\n+1 qid:7 3:-2.5e1\t1:.5 # note\n\n  -1\n2.5 qid:8 2:7. \n"


def read(content, *arguments, **options):
    return read_libsvm(io.BytesIO(content), *arguments, **options)


@pytest.fixture(params=[1, 3])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 7)
    monkeypatch.setattr(records, "thread_count", lambda _: request.param)
    monkeypatch.setattr(records, "_BLOCKS_ALONE", 1)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_and_line_numbers_however_the_file_was_saved(pack, encoding, end, small_blocks):
    X, y, qid = read(pack(TEXT.rstrip().replace("\n", end).encode(encoding)), query_id=True)
    assert X.toarray().tolist() == [[0.5, 0, -25], [0, 0, 0], [0, 7, 0]]
    assert (y.tolist(), qid.tolist()) == ([1, -1, 2.5], [7, -1, 8])
    with pytest.raises(ValueError, match=r"^line 16, item '1:x'"):
        read(pack((TEXT * 3 + "1 1:x\n" + TEXT).replace("\n", end).encode(encoding)))


def test_numbers_are_rounded_as_python_rounds_them():
    rng = random.Random(0)
    words = ["9007199254740993", "1e23", "4.9e-324", "2e-324", "1e-999", "1.7976931348623157e308"]
    words += ["0e99999999999999999999", "18446744073709551617", "0." + "0" * 400 + "1e401", "-0"]
    for _ in range(20_000):
        digits = "".join(rng.choices("0123456789", k=rng.randint(1, 24)))
        point = rng.randint(0, len(digits))
        power = rng.choice(["", f"e{rng.randint(-30, 30)}", f"E{rng.randint(-340, 280):+}"])
        words.append(rng.choice(["", "+", "-"]) + digits[:point] + "." + digits[point:] + power)
    X, y = read("".join(f"{word} 1:{word}\n" for word in words).encode())
    assert X.data.tobytes() == y.tobytes() == np.array([float(word) for word in words]).tobytes()


def test_columns_never_shift():
    assert read(b"1 2:5", 3)[0].toarray().tolist() == [[0, 5, 0]]
    assert read(b"1 2:5", zero_based=True)[0].toarray().tolist() == [[0, 0, 5]]
    with pytest.raises(ValueError, match=r"line 3 has index 0.*zero_based=True"):
        read(b"1 1:1\n1\n1 0:1")
    with pytest.raises(ValueError, match="line 2 has index 4, which needs n_features=4"):
        read(b"1 1:1\n1 4:1", 3)
    with pytest.raises(ValueError, match="shift"):
        read(b"1 1:1", zero_based="auto")


def test_huge_indices_cost_no_memory(small_blocks):
    X, _ = read(b"1 1:1\n1 2:2\n1 999999999999999:3\n1 4:4\n1 5:5\n")
    assert X.indices.tolist() == [0, 1, 10**15 - 2, 3, 4]


def test_labels_are_on_every_line_or_on_none():
    assert np.isnan(read(b"1:2\n2:3")[1]).all()
    with pytest.raises(ValueError, match="line 2 has no label"):
        read(b"1 1:2\n2:3")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file has no rows"),
        (b"1,2 1:1", "line 1: the label '1,2' is not a number. A row has one label"),
        (b"1 1:1,5", "line 1, item '1:1,5'"),
        (b"1 1:1e", "line 1, item '1:1e'"),
        (b"1 qid:x 1:1", "line 1, item 'qid:x'"),
        (b"1 1000000000000000:1", "line 1.*15 digits"),
        (b"1 1:1\n\0\0\0", "line 2 is binary"),
        (gzip.compress(b"1 1:1\n" * 9, mtime=0)[:-9], "the compressed file is damaged"),
    ],
)
def test_an_error_names_the_file_and_the_cause(content, message, tmp_path):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(ValueError, match=f"data: {message}"):
        read_libsvm(tmp_path / "data")


class Endless(io.RawIOBase):
    def __init__(self, start, piece):
        self.start, self.piece, self.given = io.BytesIO(start), io.BytesIO(piece), 0

    def read(self, size):
        if self.piece.tell() == len(self.piece.getbuffer()):
            self.piece.seek(0)
        found = self.start.read(size) or self.piece.read(size)
        self.given += len(found)
        return found


def test_an_endless_line_is_refused():
    file = Endless(b"1 1:1\n" * 2, b"1" * 2**20)
    with pytest.raises(ValueError, match="line 3 is longer than the limit of 64 MiB"):
        read_libsvm(file)
    assert file.given < 2**26 + 2**21


def test_an_endless_compressed_file_is_refused():
    with pytest.raises(ValueError, match="expands to over 32 MiB and over 200 times"):
        read_libsvm(Endless(b"", gzip.compress(b"#" * 2**20 + b"\n")))


def test_more_rows_than_memory_holds_are_refused(monkeypatch):
    monkeypatch.setattr(records, "memory", lambda: 2**22)
    with pytest.raises(ValueError, match="half of this machine's memory"):
        read_libsvm(Endless(b"", b"1 1:1\n" * 1000))


def test_chunks_add_up_to_the_file(small_blocks):
    whole = LibsvmData.of(read_records(io.StringIO(TEXT)))
    chunks = list(parse_libsvm_chunks(io.StringIO(TEXT)))
    assert len(chunks) > 1
    assert (sparse.vstack([each.columns(1, 3) for each in chunks]) != whole.columns(1)).nnz == 0
    assert [item for each in chunks for item in each.labels.items()] == [
        (2, "+1"),
        (4, "-1"),
        (5, "2.5"),
    ]


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_what_is_written_reads_back_exactly_everywhere(form, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)) * 10.0 ** rng.integers(-20, 20, (40, 6))
    X[rng.random(X.shape) < 0.4], X[0], X[1], X[-1] = 0, 0, 100, 0
    y, path = rng.normal(size=40), str(tmp_path / "data")
    write_libsvm(path, form(X), y)
    write_libsvm(path + ".gz", form(X), y)
    for rows, labels in (
        read_libsvm(path),
        load_svmlight_file(path + ".gz"),
        svm_read_problem(path, return_scipy=True)[::-1],
    ):
        assert np.array_equal(rows.toarray(), X)
        assert np.array_equal(labels, y)


def test_writing_is_plain_and_all_or_nothing(tmp_path):
    path = tmp_path / "data"
    write_libsvm(path, [[0, 0], [10, 0.25], [0, 0]], [1, -1, 2])
    for X, y in [([[np.nan]], [1]), ([[1]], ["cat"]), ([[1]], [1, 2]), ([[1]], [np.inf])]:
        with pytest.raises(ValueError, match=r"NaN|numbers|shape|finite"):
            write_libsvm(path, X, y)
    assert path.read_text() == "1\n-1 1:10 2:0.25\n2\n"


NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
LINE = re.compile(rf"(?: {NUMBER})?(?: qid:\d+)?((?: \d+:{NUMBER})*)".encode())


def by_the_grammar(content):
    """Return each row's items, or the number of the first bad line."""
    rows = []
    for number, line in enumerate(content.splitlines(), start=1):
        if words := line.partition(b"#")[0].split():
            if not (match := LINE.fullmatch(b" " + b" ".join(words))):
                return number
            items = [item.split(b":") for item in match[1].split()]
            rows.append({int(index): float(value) for index, value in items})
            label = 0 if b":" in words[0] else float(words[0])
            if len(rows[-1]) < len(items) or not np.isfinite([label, *rows[-1].values()]).all():
                return number
    return rows


def test_fuzzed_data_is_read_as_the_grammar_says():
    rng, refused = random.Random(0), 0
    for _ in range(2000):
        content = bytearray(TEXT.encode())
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content))
            new = rng.choices(b"0123456789:.eE+- \t\r\n#q\0\xff", k=rng.randint(0, 2))
            content[at : at + rng.randint(0, 2)] = new
        expected = by_the_grammar(bytes(content))
        if isinstance(expected, int):
            refused += 1
            with pytest.raises(ValueError, match=rf"^line {expected}\b"):
                read_records(io.BytesIO(content))
        else:
            rows = LibsvmData.of(read_records(io.BytesIO(content))).rows.tolil()
            pairs = zip(rows.rows, rows.data, strict=True)
            assert [dict(zip(*row, strict=True)) for row in pairs] == expected
    assert 200 < refused < 1800


def test_the_benchmark_fails_only_if_the_readers_disagree(monkeypatch, capsys):
    monkeypatch.setattr(reading, "_DISTINCT_ROWS", 9)
    arguments = ["--megabytes", "0.01", "--repeat", "1"]
    assert reading.main(arguments) == 0
    assert capsys.readouterr().out.count("| yes |") == len(reading.KINDS)
    monkeypatch.setattr(reading, "read_libsvm", lambda path, zero_based: read_libsvm(path))
    assert reading.main(arguments) == 1
