"""Print the type stub of the compiled core. `make format` saves it, and `make lint` compares it."""

import ast
import re

from nanobind.stubgen import StubGen

from widemargin._native import core

HEADER = """\
# Generated from native/bindings/ by .ci/stub.py. To bring it up to date, run `make format`.

import enum
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.integer[Any]]
_Flags: TypeAlias = NDArray[np.bool_]
"""
# The bindings check ranks and widths as they run, since the package's types do not carry them.
ARRAYS = {"float64": "_Floats", r"u?int\d+": "_Integers", "bool_?": "_Flags"}
ARRAYS["float32"] = "NDArray[np.float32]"


def statements() -> list[ast.stmt]:
    generator = StubGen(core(), include_docstrings=False)
    generator.put(core())
    text = re.sub(r"(?<!import )\bCallable\b(?=[,)])", "Callable[..., Any]", generator.get())
    for dtype, name in ARRAYS.items():
        text = re.sub(rf"Annotated\[NDArray\[numpy\.{dtype}\], dict\(.*?\)\]", name, text)
    return ast.parse(text).body


def main() -> None:
    """A module cannot be a type, so the class `Core` stands for whichever build is loaded."""
    classes, members = [], []
    for node in statements():
        if isinstance(node, ast.ClassDef):
            classes.append(node)
        elif isinstance(node, ast.FunctionDef):
            members.append(node)
            node.args.posonlyargs.insert(0, ast.arg("self"))
        elif isinstance(node, ast.AnnAssign):
            members.append(node)
            node.value = None  # it may differ between builds
    # Last, so that they do not hide the classes from the signatures.
    members += [ast.parse(f"{each.name}: type[{each.name}]").body[0] for each in classes]
    (whole,) = ast.parse("class Core: ...").body
    whole.body = members
    print(HEADER, end="")
    for each in [*classes, whole]:
        print("\n" + re.sub(r":\n +\.\.\.", ": ...", ast.unparse(each)).replace("\n\n", "\n"))


if __name__ == "__main__":
    main()
