"""What a user may settle about a table, in place of what would be inferred.

This imports nothing slow, since ``--help`` needs it.
"""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
COLUMN_LISTS = ("categorical", "numeric", "text", "drop", "keep", "match_case")
_CHOICES = {
    "decimal": (None, ".", ","),
    "date_order": (None, "dmy", "mdy"),
    "missing": (None, "impute", "error"),
    "stray": (None, "error", "missing"),
}


@dataclass(frozen=True)
class TableOptions:
    """None, or an empty list, leaves the matter to be inferred."""

    separator: str | None = None  # " " stands for any run of spaces and tabs
    encoding: str | None = None
    header: int | None = None  # its line, from 1; 0 if there is none
    sheet: str | int | None = None
    decimal: str | None = None
    date_order: str | None = None
    stray: str | None = None  # as in training, or else "error"
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    match_case: Sequence[str] = ()
    missing: str | None = None
    fill: Mapping[str, Any] | None = None
    rare: int | None = None
    na: Any = None  # each a CODE or COLUMN=CODE; () says that the table has no such codes
    as_flags: bool = False  # whether messages are for the command line

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise self._invalid(name, " or ".join(repr(one) for one in choices if one))
        if self.separator is not None:
            separator = SEPARATOR_NAMES.get(self.separator, self.separator)
            if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
                raise self._invalid("separator", "one character, 'tab' or 'space'")
            object.__setattr__(self, "separator", separator)
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise self._invalid("header", "a line number, counted from 1")
        if self.rare is not None and (not isinstance(self.rare, Integral) or self.rare < 1):
            raise self._invalid("rare", "a number of rows, from 1")
        if not isinstance(self.fill, Mapping | None):
            raise self._invalid("fill", "a dict from columns to values")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, TypeError, UnicodeError):
                raise self._invalid("encoding", "a text encoding such as 'cp1251'") from None
        for name in COLUMN_LISTS:
            given = getattr(self, name)
            names = () if given is None else [given] if isinstance(given, str) else given
            object.__setattr__(self, name, tuple(map(str, names)))
        if self.na is not None:
            by_column = self.na if isinstance(self.na, Mapping) else {"": self.na}
            entries = [
                f"{name}={code}" if name != "" else str(code)
                for name, codes in by_column.items()
                for code in (codes if _is_list(codes) else [codes])
            ]
            object.__setattr__(self, "na", tuple(entries))

    def spell(self, name: str, value: Any = None) -> str:
        """Return an option as its user would write it."""
        if self.as_flags:
            flag = "--" + name.replace("_", "-")
            value = "none" if value == () else value
            plain = re.fullmatch(r"[\w.=-]*\w", str(value))
            return flag if value is None else f"{flag} {value if plain else repr(value)}"
        if value is not None and name in (*COLUMN_LISTS, "na"):
            value = [] if value == () else [value]
        return f"{name}={'' if value is None else repr(value)}"

    def _invalid(self, name: str, wanted: str) -> ValueError:
        shown = self.spell(name).rstrip("=")
        return ValueError(f"{shown} must be {wanted}, got {getattr(self, name)!r}")


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
