"""A script that reads a workbook with python-calamine, in limited memory.

calamine lays out the whole rectangle that a sheet's cells span, copies a shared text into each of
its cells, and ends its process if there is no room. A small file can ask for gigabytes.
"""

import io
import pickle
import resource
import sys
from contextlib import suppress
from typing import Any


def read(data: bytes, position: int | None, knows_merged: bool) -> Any:
    """Return a sheet's rows and merged ranges, or with None, the sheets that are not charts."""
    import python_calamine as calamine

    book = calamine.load_workbook(io.BytesIO(data))
    if position is None:
        shown, cells = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        sheets = enumerate(book.sheets_metadata)
        return [(at, one.name, one.visible == shown) for at, one in sheets if one.typ == cells]
    sheet = book.get_sheet_by_index(position)
    merged = sheet.merged_cell_ranges if knows_merged else None
    return sheet.to_python(skip_empty_area=False), merged or []


if __name__ == "__main__":
    sys.path[:], limit, request = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the system's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    pickle.dump(read(*request), sys.stdout.buffer)
