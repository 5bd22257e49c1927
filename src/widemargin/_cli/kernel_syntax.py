"""The text of ``--kernel`` as a tree. It is read token by token, and never run as code."""

import difflib
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from widemargin._kernels.names import ALIASES, KERNELS, Value

_WORDS = {"gamma": ("scale", "auto"), "width": ("scale",)}
# Keeps the tree within the nesting that a model file allows.
_MOST_OPERANDS = 64

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<word>[^\W\d]\w*)|(?P<sign>\S)"
)


@dataclass(frozen=True)
class Term:
    """One named kernel, with the parameters that the user gave."""

    name: str
    given: dict[str, Value]
    start: int

    @property
    def parameters(self) -> dict[str, Value]:
        return KERNELS[self.name][1] | self.given


@dataclass(frozen=True)
class Operation:
    sign: str
    left: "Node"
    right: "Node"


Node = float | Term | Operation


class ExpressionError(ValueError):
    def __init__(self, text: str, start: int, problem: str) -> None:
        # Every blank becomes one space, so that the mark stands under its character.
        line = re.sub(r"\s", " ", text)
        super().__init__(f"at character {start + 1}: {problem}\n  {line}\n  {' ' * start}^")


def parse(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.sum()
    parser.expect("", "'+', '*' or the end")
    if not any(terms(tree)):
        raise ExpressionError(text, 0, f"expected a kernel: {', '.join(KERNELS)}")
    return tree


def terms(node: Node) -> Iterator[Term]:
    if isinstance(node, Operation):
        yield from terms(node.left)
        yield from terms(node.right)
    elif isinstance(node, Term):
        yield node


@dataclass(frozen=True)
class _Token:
    kind: str | None
    text: str  # in lower case; empty at the end
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        found = [_Token(m.lastgroup, m[0].lower(), m.start()) for m in _TOKEN.finditer(text)]
        self._tokens = iter([*found, _Token(None, "", len(text))])
        self._next = next(self._tokens)
        self._operands = 0

    def sum(self) -> Node:
        node = self._product()
        while self._accept("+"):
            node = Operation("+", node, self._product())
        return node

    def expect(self, text: str, wanted: str) -> None:
        if not self._accept(text):
            raise self._unexpected(wanted)

    def _product(self) -> Node:
        node = self._operand()
        while self._accept("*"):
            node = Operation("*", node, self._operand())
        return node

    def _operand(self) -> Node:
        token = self._next
        self._operands += 1
        if self._operands > _MOST_OPERANDS:
            raise self._error(token, f"over {_MOST_OPERANDS} kernels, numbers and groups")
        if self._accept("("):
            node = self.sum()
            self.expect(")", "'+', '*' or ')'")
            return node
        if token.kind == "word":
            return self._term()
        if token.kind != "number":
            raise self._unexpected("a kernel, a positive number or '('")
        if (number := self._number()) == 0:
            raise self._error(token, "a kernel can be combined only with a positive number")
        return float(number)

    def _term(self) -> Term:
        token = self._take()
        name = ALIASES.get(token.text, token.text)
        if name == "precomputed":
            raise self._error(token, "precomputed must stand alone, since the file has its values")
        if name not in KERNELS:
            raise self._error(token, f"unknown kernel {token.text!r}. {_choices(name, KERNELS)}")
        given: dict[str, Value] = {}
        if self._accept("("):
            while not self._accept(")"):
                key = self._key(name, given)
                self.expect("=", "'='")
                given[key] = self._value(key)
                if self._next.text != ")":
                    self.expect(",", "',' or ')'")
        return Term(name, given, token.start)

    def _key(self, name: str, given: Collection[str]) -> str:
        known = KERNELS[name][1]
        if self._next.kind != "word":
            raise self._unexpected(f"{'=, '.join(known)}= or ')'" if known else "')'")
        token = self._take()
        if token.text not in known:
            hint = _choices(token.text, known) if known else "It has none."
            raise self._error(token, f"{name} has no parameter {token.text!r}. {hint}")
        if token.text in given:
            raise self._error(token, f"{token.text} is given twice")
        return token.text

    def _value(self, key: str) -> Value:
        if self._next.text in _WORDS.get(key, ()):
            return self._take().text
        if not self._accept("["):
            return self._number()
        numbers = [self._number()]
        while self._accept(","):
            numbers.append(self._number())
        self.expect("]", "',' or ']'")
        return numbers

    def _number(self) -> float:
        sign = -1 if self._next.text in ("+", "-") and self._take().text == "-" else 1
        if self._next.kind != "number":
            raise self._unexpected("a number")
        token = self._take()
        number = sign * float(token.text)
        if math.isinf(number):
            raise self._error(token, "the number is too large")
        return int(number) if number.is_integer() and abs(number) < 2**31 else number

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens, self._next)
        return token

    def _accept(self, text: str) -> bool:
        if found := self._next.text == text:
            self._take()
        return found

    def _unexpected(self, wanted: str) -> ExpressionError:
        found = repr(self._next.text) if self._next.text else "the end"
        return self._error(self._next, f"expected {wanted}, found {found}")

    def _error(self, token: _Token, problem: str) -> ExpressionError:
        return ExpressionError(self._text, token.start, problem)


def _choices(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
