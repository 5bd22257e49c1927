"""The flags that say how to read a table, shared by the commands that read one.

A command, or its dataclass of options, declares ``table: TableOptions``. Under `with_table_flags`,
Typer sees the flags in that parameter's place.
"""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from widemargin._cli.console import refuse
from widemargin._tables.read.options import TableOptions

DataFile = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A text table such as CSV, a workbook, a Parquet, ARFF or LIBSVM file, a folder of "
        "Parquet files, or - for standard input.",
    ),
]


def _flag(name: str, metavar: str, text: str, *aliases: str) -> Parameter:
    option = Option(f"--{name.replace('_', '-')}", *aliases, metavar=metavar, help=text)
    kind: Any = list[str] | None if text.endswith("Repeatable.") else str | None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


_READING = [
    _flag("separator", "CHAR", "Between cells: a character, tab or space. Default: inferred."),
    _flag("decimal", "MARK", "The decimal mark: point or comma. Default: inferred."),
    _flag("encoding", "NAME", "Such as cp1251. Default: UTF-8, UTF-16 or Windows-1252."),
    _flag("header", "LINE", "The line of the column names, from 1, or none. Default: inferred."),
    _flag("sheet", "NAME", "A workbook's sheet, by name or number. Default: the first table."),
    _flag("date_order", "dmy|mdy", "What 01/02/2024 means. Default: inferred."),
    _flag("stray", "error|missing", "Text among numbers or dates. Default: error, or as in fit."),
    _flag("na", "[COLUMN=]CODE", "A code for a missing value, such as -9999, or none. Repeatable."),
]
_TRAINING = [
    _flag("categorical", "COLUMN", "Take this column's cells as categories. Repeatable."),
    _flag("numeric", "COLUMN", "Take this column's cells as numbers. Repeatable."),
    _flag("text", "COLUMN", "Take this column's cells as free text. Repeatable."),
    _flag("drop", "COLUMN", "Leave this column out. Repeatable."),
    _flag("keep", "COLUMN", "Use this column, even if it looks like an ID. Repeatable."),
    _flag("match_case", "COLUMN", "Tell this column's levels apart by case. Repeatable."),
    _flag("missing", "impute|error", "Missing cells, now and in predict. Default: impute."),
    _flag("fill", "COLUMN=VALUE", "Impute this, not the median or commonest level. Repeatable."),
    _flag("rare", "ROWS", "Pool levels on fewer rows; 1 pools none. Default: 5, in large tables."),
]
_WORDS = {"point": ".", "dot": ".", "comma": ","}


def with_table_flags(command: Callable[..., None], training: type | None = None) -> Any:
    """`training` is a dataclass of options, which the command takes as its only argument.

    With it come the flags that choose columns and their kinds.
    """
    declared, flags = signature(training or command), _TRAINING + _READING if training else _READING

    @wraps(command)
    def with_table(**arguments: Any) -> None:
        arguments["table"] = _options({flag.name: arguments.pop(flag.name) for flag in flags})
        return command(training(**arguments)) if training else command(**arguments)

    parameters = [
        one.replace(kind=Parameter.KEYWORD_ONLY)
        for own in declared.parameters.values()
        for one in (flags if own.name == "table" else [own])
    ]
    vars(with_table)["__signature__"] = declared.replace(parameters=parameters)
    with_table.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_table


def _options(given: dict[str, Any]) -> TableOptions:
    given = {name: value for name, value in given.items() if value is not None}
    if "decimal" in given:
        given["decimal"] = _WORDS.get(given["decimal"], given["decimal"])
    if given.get("na") == ["none"]:
        given["na"] = ()
    if str(given.get("rare")).isdecimal():
        given["rare"] = int(given["rare"])
    if not all("=" in pair for pair in given.get("fill", ())):
        refuse("fill", "must be COLUMN=VALUE")
    pairs = set(given.get("fill", ()))
    given["fill"] = dict(pair.rsplit("=", 1) for pair in given.get("fill", ()))
    if len(given["fill"]) < len(pairs):
        refuse("fill", "gives one column two values")
    if (header := given.get("header")) is not None:
        if header.lower() != "none" and not (header.isdecimal() and int(header)):
            refuse("header", f"must be a line number from 1, or none, got {header!r}")
        given["header"] = int(header) if header.isdecimal() else 0
    try:
        return TableOptions(**given, as_flags=True)
    except ValueError as error:
        raise BadParameter(str(error)) from None
