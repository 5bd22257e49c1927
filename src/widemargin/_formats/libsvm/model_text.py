"""The text of LIBSVM's model files."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import libsvm_records as records
from widemargin._data.libsvm_blocks import LongLineError, shown
from widemargin._data.libsvm_records import LEAST_INT, MOST_INT, serial_numbers
from widemargin._formats.libsvm.data_file import lines_of
from widemargin._formats.libsvm.model import CLASSIFIERS, REGRESSORS, SVM_TYPES, LibsvmModel
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.distance import RBF
from widemargin._kernels.features import Linear
from widemargin._kernels.precomputed import Precomputed
from widemargin._kernels.products import Polynomial, Sigmoid
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import MOST_CLASSES

# In the order of svm-train's -t, each with the parameters that a file has for it.
KERNELS: dict[str, tuple[type[BuiltIn], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "precomputed": (Precomputed, ()),
}
MARKS = 10

_KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n)")
_MOST_HEADER_LINES = 1000


def kernel_fields(kernel: BuiltIn) -> tuple[str, dict[str, Any]]:
    """Return the name and the parameters that a file has for it."""
    name = next(name for name, (kind, _) in KERNELS.items() if kind is type(kernel))
    return name, {key: getattr(kernel, key) for key in KERNELS[name][1]}


def format_model(model: LibsvmModel) -> Iterator[bytes]:
    """Yield the file's text. Unlike LIBSVM, which keeps 8 digits of a vector, it loses nothing."""
    name, parameters = kernel_fields(model.kernel)
    is_classifier, count = model.svm_type in CLASSIFIERS, model.coefficients.shape[1]
    header: dict[str, Any] = {key: [value] for key, value in parameters.items()}
    header |= {"nr_class": [len(model.labels) or 2], "total_sv": [count], "rho": model.rho}
    if is_classifier:
        header["label"] = model.labels
    if model.sigmoids.size:
        header["probA"], header["probB"] = model.sigmoids
    if model.spread.size:
        header["probA" if model.svm_type in REGRESSORS else "prob_density_marks"] = model.spread
    if is_classifier:
        header["nr_sv"] = model.class_sizes
    yield f"svm_type {model.svm_type}\nkernel_type {name}\n".encode()
    for key, numbers in header.items():
        cells = (np.asarray(numbers, np.float64) + 0.0).tolist()
        yield (key + " %.17g" * len(cells) % tuple(cells) + "\n").encode()
    yield b"SV\n"
    vectors = model.vectors
    if model.is_precomputed:
        vectors = sparse.csr_array(vectors[:, None].astype(np.float64))
    yield from lines_of(model.coefficients.T + 0.0, vectors, 0, "%.17g")


def parse_model(blocks: Iterator[bytes]) -> LibsvmModel:
    header = _Header(blocks)
    svm_type, kernel = header.choice("svm_type", SVM_TYPES), header.kernel()
    (count,) = header.integers("total_sv", 1, 0, MOST_INT)
    parts: dict[str, Any] = {"class_sizes": np.array([count])}
    if svm_type in CLASSIFIERS:
        classes = int(header.integers("nr_class", 1, 1, MOST_CLASSES)[0])
        parts = _classes(header, classes, count)
    else:
        classes = int(header.integers("nr_class", 1, 2, 2)[0])
        key, size = ("probA", 1) if svm_type in REGRESSORS else ("prob_density_marks", MARKS)
        if key in header.fields:
            parts["spread"] = header.reals(key, size)
    rho = header.reals("rho", classes * (classes - 1) // 2)

    found = records.read_all(
        chain([header.rest], blocks), leading=classes - 1, first_line=header.line + 1
    )
    if len(found) != count:
        raise ValueError(f"total_sv is {count:,}, but {len(found):,} vectors follow")
    if (is_bad := np.isnan(found.leading).any(axis=1) | (found.queries >= 0)).any():
        raise ValueError(
            f"line {found.lines[is_bad.argmax()]}: expected coefficients, then index:value items"
        )
    if found.highest_index > MOST_INT:
        line = found.line_of(found.indices.argmax())
        raise ValueError(f"line {line}: the limit for an index in a model is {MOST_INT:,}")
    vectors = serial_numbers(found) if isinstance(kernel, Precomputed) else found.matrix(0)
    return LibsvmModel(svm_type, kernel, vectors, found.leading.T, rho, **parts)


def _classes(header: "_Header", classes: int, count: int) -> dict[str, Any]:
    labels = header.integers("label", classes, LEAST_INT, MOST_INT)
    sizes = header.integers("nr_sv", classes, 0, MOST_INT)
    if len(np.unique(labels)) < classes:
        raise header.error("label", "has a class twice")
    if sizes.sum() != count:
        raise header.error("nr_sv", f"adds up to {sizes.sum():,}, but total_sv is {count:,}")
    parts: dict[str, Any] = {"labels": labels, "class_sizes": sizes}
    if "probA" in header.fields or "probB" in header.fields:
        pairs = classes * (classes - 1) // 2
        parts["sigmoids"] = np.array([header.reals("probA", pairs), header.reals("probB", pairs)])
    return parts


class _Header:
    """The lines up to "SV". `line` is that one's number, and `rest` what follows in its block."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.fields: dict[str, tuple[int, bytes]] = {}
        self.line = 0
        try:
            for block in blocks:
                for match in _LINE.finditer(block):
                    self.line += 1
                    if match[1].strip() == b"SV":
                        self.rest = block[match.end() :]
                        return
                    self._note(match[1])
        except LongLineError as error:
            raise error.at(self.line + 1) from None
        raise ValueError("not a LIBSVM model file, or one cut short: it has no line 'SV'")

    def _note(self, text: bytes) -> None:
        if self.line > _MOST_HEADER_LINES:
            raise ValueError(f"not a LIBSVM model file: its header is over {self.line - 1} lines")
        if not (words := text.split(maxsplit=1)):
            return
        key = words[0][:40].decode(errors="replace")
        if key not in _KEYWORDS:
            raise ValueError(
                f"line {self.line}: unknown text in model file: {shown(words[0])}"
                + (". This is LIBLINEAR's format" if key == "solver_type" else "")
            )
        if key in self.fields:
            raise ValueError(f"line {self.line}: {key} appears twice")
        self.fields[key] = self.line, b"".join(words[1:]).strip()

    def error(self, key: str, problem: str) -> ValueError:
        return ValueError(f"line {self.fields[key][0]}: {key} {problem}")

    def _text(self, key: str) -> bytes:
        if key not in self.fields:
            raise ValueError(f"the model's header has no {key}")
        return self.fields[key][1]

    def choice(self, key: str, choices: Any) -> str:
        text = self._text(key)
        if (word := text.decode(errors="replace")) not in choices:
            raise self.error(key, f"must be one of {', '.join(choices)}, not {shown(text)}")
        return word

    def reals(self, key: str, count: int) -> Floats:
        words = self._text(key).split(maxsplit=count)
        numbers = records.finite_numbers(words) if len(words) == count else None
        if numbers is None:
            wanted = "one finite number" if count == 1 else f"{count:,} finite numbers"
            raise self.error(key, f"must have {wanted}, not {shown(self._text(key))}")
        return numbers

    def integers(self, key: str, count: int, least: int, most: int) -> Integers:
        numbers = self.reals(key, count)
        if not ((least <= numbers) & (numbers <= most) & (numbers % 1 == 0)).all():
            allowed = f"whole, and from {least:,} to {most:,}" if least < most else least
            raise self.error(key, f"must be {allowed}, not {shown(self._text(key))}")
        return numbers.astype(np.int64)

    def kernel(self) -> BuiltIn:
        kind, keys = KERNELS[self.choice("kernel_type", KERNELS)]
        settings: dict[str, Any] = {key: float(self.reals(key, 1)[0]) for key in keys}
        if "degree" in settings:
            settings["degree"] = int(self.integers("degree", 1, 0, MOST_INT)[0])
        if settings.get("gamma", 0) < 0:
            raise self.error("gamma", "must not be negative")
        return kind(**settings)
