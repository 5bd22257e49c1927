"""The MODEL of a command: widemargin's own file, or LIBSVM's."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from widemargin._data.libsvm_blocks import opened
from widemargin._formats.libsvm.loading import as_estimator
from widemargin._formats.libsvm.model_text import parse_model
from widemargin._formats.storage.model_file import load
from widemargin._tables.origin import Origin

# LIBLINEAR's files have the last, and the parser names their format as it refuses them.
_FIRST_WORD = re.compile(rb"\s*(?:svm_type|kernel_type|solver_type)\s")


def load_model(path: Path) -> Any:
    """Tell the format from the content."""
    if not _is_libsvm_model(path):
        return load(path)
    with opened(path) as blocks:
        parsed = parse_model(blocks)
        first_index = int(parsed.is_precomputed or parsed.vectors.indices.all())
        model = as_estimator(parsed, None, first_index)
    model._origin = Origin(first_index=first_index)
    return model


def _is_libsvm_model(path: Path) -> bool:
    if path.is_file():  # a pipe can be read only once
        with suppress(ValueError), opened(path) as blocks:
            return _FIRST_WORD.match(next(blocks, b"")) is not None
    return False
