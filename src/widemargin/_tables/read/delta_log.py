"""The files that make up a Delta table today. Its folder also keeps those of earlier versions."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyarrow import parquet

_ENTRY = re.compile(r"(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)")
# With any other feature, the rows or the names in the files are not those of the table.
_HARMLESS = {"timestampNtz", "deletionVectors", "columnMapping", "vacuumProtocolCheck"}


def delta_files(folder: Path) -> dict[Path, dict[str, str]]:
    """Return each file, with the values of the columns that the table is partitioned by."""
    added: dict[str, Any] = {}
    state: dict[str, Any] = {"metaData": {}, "protocol": {}}
    try:
        for entry in _entries(folder / "_delta_log"):
            for action in entry:
                added.pop(unquote((action.get("remove") or {}).get("path", "")), None)
                state |= {key: action[key] for key in state if action.get(key)}
            added |= {unquote(one["add"]["path"]): one["add"] for one in entry if one.get("add")}
        features = {*(state["protocol"].get("readerFeatures") or ())} - _HARMLESS
        settings = dict(state["metaData"].get("configuration") or ())
        values = {name: dict(one.get("partitionValues") or ()) for name, one in added.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"the Delta table's log cannot be read: {error}") from None
    if settings.get("delta.columnMapping.mode", "none") != "none":
        features.add("column mapping")
    if any(one.get("deletionVector") for one in added.values()):
        features.add("deletion vectors")
    if any(re.match(r"/|\w+:/", name) or ".." in Path(name).parts for name in added):
        features.add("files outside its folder")
    if features:
        raise ValueError(f"the Delta table uses {min(features)}. Export it as plain Parquet files.")
    return {folder / name: {k: v or "" for k, v in one.items()} for name, one in values.items()}


def _entries(log: Path) -> Iterator[list[Any]]:
    """Yield the actions of the last whole checkpoint, and of each commit after it."""
    found = [one for path in sorted(log.iterdir()) if (one := _ENTRY.fullmatch(path.name))]
    checkpoints: dict[tuple[int, int], list[Path]] = {}
    for one in (one for one in found if one[2]):
        checkpoints.setdefault((int(one[1]), int(one[3] or 1)), []).append(log / one[0])
    last = max((key for key, parts in checkpoints.items() if len(parts) == key[1]), default=(-1, 0))
    for path in checkpoints.get(last, ()):
        yield [one for one in parquet.read_table(path).to_pylist() if not one.get("remove")]
    commits = [one for one in found if not one[2] and int(one[1]) > last[0]]
    for version, one in enumerate(commits, last[0] + 1):
        if int(one[1]) != version:
            raise ValueError(f"version {version} is missing")
        yield [json.loads(line) for line in (log / one[0]).read_bytes().splitlines() if line]
