"""Small files that would fill the memory are refused before they do."""

import gzip
import io
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from table_samples import edited, workbook

from widemargin._tables.read import source
from widemargin.io import read_table


def refused(content, message):
    """Return the most memory that Python held."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            read_table(io.BytesIO(content))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def as_parquet(table, **options):
    file = io.BytesIO()
    parquet.write_table(pa.table(table), file, compression="zstd", **options)
    return file.getvalue()


def test_an_endless_line():
    bomb = gzip.compress(b"a,b\n1,2\n") + gzip.compress(b"x" * 2**20) * 5000
    assert refused(bomb, "line 3 is longer than the limit of 16 MiB") < 100e6


def test_endless_rows():
    bomb = gzip.compress((b"1," + b"x" * 1000 + b"\n") * 1000) * 5000
    assert refused(bomb, "expands to over 32 MiB and over 200 times") < 100e6


def test_too_many_columns():
    refused(b"a," * 100_000 + b"b\n" + b"1," * 100_000 + b"2\n", "100,001 columns, and the limit")


def test_a_table_too_large_for_the_memory(monkeypatch):
    monkeypatch.setattr(source, "memory", lambda: 8000)
    refused(b"a,b\n" + b"1,2\n" * 300, "an eighth of this machine's memory")


def test_a_workbook_that_inflates():
    bomb = edited(
        workbook(data=[["a", "b"], [1, 2]]), b"</sheetData>", b"</sheetData>" + b" " * 2**25
    )
    assert refused(bomb, "expands to over") < 20e6


def test_a_workbook_whose_cells_share_one_long_text():
    rows = [["x" * 32_000] * 20] * 55
    assert (
        refused(workbook(data=[[f"c{at}" for at in range(20)], *rows]), "expands to over") < 100e6
    )


def test_a_workbook_with_a_far_cell():
    far = b'<row r="1000000"><c r="XFD1000000"><v>1</v></c></row></sheetData>'
    refused(edited(workbook(data=[["a", "b"], [1, 2]]), b"</sheetData>", far), "expands to over")


def test_a_parquet_file_of_endless_rows():
    zeros = pa.chunked_array([pa.array(np.zeros(2**20, bool))] * 20)
    assert refused(as_parquet({"a": zeros}), "expands to over") < 20e6


def test_a_parquet_file_whose_cells_share_one_long_text():
    cells = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["x" * 2**20])
    refused(as_parquet({"a": cells}, store_schema=False), "expands to over")
