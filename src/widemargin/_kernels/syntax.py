"""Kernels as text. An expression is read with `ast`, and never run as code."""

import ast
import difflib
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from widemargin._kernels import NAMES
from widemargin._kernels.base import BuiltIn, Constant, Kernel, Product, Sum
from widemargin._kernels.description import MOST_DEPTH, NAMED, named, resolved
from widemargin._kernels.scales import SCALE_WORDS

# A kernel with its parameters, a number, or the start of a group.
_OPERAND = re.compile(r"[a-z_]\w* *(\([^()]*\)?)?|[\d.]+(e[+-]?\d+)?|\(")
_LEADING_ZEROS = re.compile(r"(?<![\w.])(?<!e[+-])0+(?=\d)")


def parse(text: str) -> Kernel:
    """Build a kernel from text, as the command line's ``--kernel`` option does.

    This suits a configuration file. The text is never run as code.

    Parameters
    ----------
    text : str
        The names of kernels and positive numbers, joined by ``+``, ``*`` and parentheses. A
        parameter that is left out has the same default as in ``SVC(kernel=name)``. For gamma and
        width that is "scale", which an estimator works out from its training rows.

    Returns
    -------
    Kernel
        A kernel that any estimator takes.

    Raises
    ------
    ValueError
        If the text is not a valid expression. The message points at the character.

    Examples
    --------
    >>> from widemargin.kernels import parse
    >>> parse("0.5*rbf(gamma=2) + linear")
    0.5 * RBF(gamma=2) + Linear()
    >>> parse("laplacian(norm=1)")
    Laplacian(gamma='scale', norm=1)
    """
    if not isinstance(text, str):
        raise TypeError(f"parse takes the text of a kernel, not a {type(text).__name__}")
    return Expression(text).kernel


parse.__module__ = "widemargin.kernels"


@dataclass(frozen=True)
class Term:
    """One named kernel of an expression, and the parameters that the text gave it."""

    kernel: BuiltIn
    given: dict[str, Any]


class Expression:
    """A checked expression: its kernel, and the named kernels within that, left to right."""

    def __init__(self, text: str) -> None:
        # One ASCII character for each, so that positions hold, and no comment can begin.
        self._line = re.sub(r"\s", " ", text)
        plain = re.sub(r"[^ -~]|[#\\]", "?", self._line).lower()
        self._source = _LEADING_ZEROS.sub(lambda zeros: " " * len(zeros[0]), plain)
        self._indent = len(self._source) - len(self._source.lstrip())
        self.terms: list[Term] = []
        self.kernel = self._kernel(self._tree()) if text.strip() else Constant()
        if not self.terms:
            raise self._error(0, f"expected a kernel: {', '.join(NAMES)}")

    def _tree(self) -> ast.expr:
        for excess in islice(_OPERAND.finditer(self._source), MOST_DEPTH, None):
            raise self._error(excess.start(), f"over {MOST_DEPTH} kernels, numbers and groups")
        try:
            return ast.parse(self._source.lstrip(), mode="eval").body
        except (RecursionError, MemoryError):
            raise self._error(0, "the expression is nested too deeply") from None
        except SyntaxError as error:
            end = len(self._line)
            at = min(self._indent + error.offset - 1, end) if error.offset else end
            if "never closed" in error.msg:
                closer = "]" if self._source[at] == "[" else ")"
                is_group = closer == ")" and not self._source[:at].rstrip()[-1:].isalpha()
                wanted = "'+', '*'" if is_group else "','"
                raise self._unexpected(end, f"{wanted} or {closer!r}") from None
            is_vague = error.msg == "invalid syntax"
            problem = f"did not expect {self._found(at)}" if is_vague else error.msg
            raise self._error(at, problem) from None

    def _kernel(self, node: ast.expr) -> BuiltIn:
        match node:
            case ast.BinOp(left, ast.Add() | ast.Mult() as sign, right):
                combine = Sum if isinstance(sign, ast.Add) else Product
                return combine(self._kernel(left), self._kernel(right))
            case ast.BinOp(left):
                rest = self._source[self._indent + (left.end_col_offset or 0) :].lstrip(" )")
                raise self._unexpected(len(self._source) - len(rest), "'+' or '*'")
            case ast.Name(name):
                return self._term(node, name, [], [])
            case ast.Call(ast.Name(name), arguments, keywords):
                return self._term(node, name, arguments, keywords)
            case ast.Constant(int() | float()):
                if (number := self._number(node)) == 0:
                    raise self._error(node, "a kernel can be combined only with a positive number")
                return Constant(float(number))
        raise self._unexpected(node, "a kernel, a positive number or '('")

    def _term(
        self, node: ast.expr, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]
    ) -> BuiltIn:
        if name == "precomputed":
            raise self._error(node, "precomputed must stand alone, since the data has its values")
        if name not in NAMED:
            raise self._error(node, f"unknown kernel {name!r}. {_choices(name, NAMES)}")
        known, given = NAMED[name]._defaults, {}
        for unnamed in [*arguments, *(each for each in keywords if each.arg is None)]:
            raise self._unexpected(unnamed, f"{'=, '.join(known)}= or ')'" if known else "')'")
        for keyword in keywords:
            if (key := str(keyword.arg)) not in known:
                hint = _choices(key, known) if known else "It has none."
                raise self._error(keyword, f"{name} has no parameter {key!r}. {hint}")
            if key in given:
                raise self._error(keyword, f"{key} is given twice")
            given[key] = self._value(key, keyword.value)
        kernel = named(name, given)
        if self.terms and kernel._takes() != self.terms[0].kernel._takes():
            problem = "spectrum takes text, so it cannot be combined with a kernel on numbers"
            raise self._error(node, problem)
        try:
            resolved(kernel)
        except ValueError as error:
            raise self._error(node, str(error)) from None
        self.terms.append(Term(kernel, given))
        return kernel

    def _value(self, key: str, node: ast.expr) -> Any:
        match node:
            case ast.Name(word) if word in SCALE_WORDS.get(key, ()):
                return word
            case ast.List([_, *_] as items):
                return [self._number(item) for item in items]
        return self._number(node)

    def _number(self, node: ast.expr) -> float:
        match node:
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant() as size):
                return (-1 if isinstance(sign, ast.USub) else 1) * self._number(size)
            case ast.Constant(int() | float() as size):
                if size > sys.float_info.max:
                    raise self._error(node, "the number is too large")
                return int(size) if size % 1 == 0 and size < 2**31 else float(size)
        raise self._unexpected(node, "a number")

    def _start(self, place: Any) -> int:
        return place if isinstance(place, int) else int(self._indent + place.col_offset)

    def _found(self, at: int) -> str:
        token = re.search(r"[\w.]+|\S", self._line[at:])
        return repr(token[0]) if token else "the end"

    def _unexpected(self, place: int | ast.AST, wanted: str) -> ValueError:
        return self._error(place, f"expected {wanted}, found {self._found(self._start(place))}")

    def _error(self, place: int | ast.AST, problem: str) -> ValueError:
        at = self._start(place)
        return ValueError(f"at character {at + 1}: {problem}\n  {self._line}\n  {' ' * at}^")


def _choices(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def spell(kernel: Any) -> str:
    """Return the text that `parse` takes for this kernel, to six digits."""
    if isinstance(kernel, Constant):
        return _spell_value(kernel.constant_value)
    if isinstance(kernel, Sum):
        # The syntax has no weight of zero, which learning gives to the terms that it drops.
        kept = [part for part in (kernel.k1, kernel.k2) if not is_off(part)]
        return " + ".join(map(spell, kept or [kernel.k1, kernel.k2]))
    if isinstance(kernel, Product):
        parts = (kernel.k1, kernel.k2)
        return "*".join(f"({spell(k)})" if isinstance(k, Sum) else spell(k) for k in parts)
    if type(kernel) not in NAMED.values():
        return kernel if isinstance(kernel, str) else type(kernel).__name__.lower()
    listing = ", ".join(f"{key}={_spell_value(getattr(kernel, key))}" for key in kernel._defaults)
    return kernel._names[0] + (f"({listing})" if listing else "")


def is_off(kernel: Any) -> bool:
    """Whether a weight of zero makes the kernel zero everywhere."""
    if isinstance(kernel, Sum | Product):
        return (all if isinstance(kernel, Sum) else any)(map(is_off, (kernel.k1, kernel.k2)))
    return isinstance(kernel, Constant) and kernel.constant_value == 0


def _spell_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"[{', '.join(map(_spell_value, value))}]" if np.ndim(value) else f"{value:g}"
