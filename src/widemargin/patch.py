"""``python -m widemargin.patch``: run a script or a module as Python would, under the patch."""

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

import widemargin

__all__: list[str] = []

_USAGE = """usage: python -m widemargin.patch script.py [argument ...]
       python -m widemargin.patch -m module [argument ...]

Run a Python program, with the estimators of sklearn.svm using widemargin's solvers."""


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    raise SystemExit(2)


def _main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return
    is_module = len(arguments) > 1 and arguments[0] == "-m"
    if not is_module and (not arguments or arguments[0].startswith("-")):
        _fail(_USAGE)
    path = os.path.abspath(arguments[0])
    if is_module:
        sys.argv[:] = ["-m", *arguments[2:]]  # runpy puts the module's file first
    else:
        sys.argv[:] = arguments
        _prepare_path(path)
    widemargin.patch_sklearn()

    # The program's own module stays for good, since pickles and exit handlers look there.
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    try:
        # Python itself runs modules, folders and zip files through this function.
        if is_module:
            vars(runpy)["_run_module_as_main"](arguments[1])
        elif pkgutil.get_importer(path):
            vars(runpy)["_run_module_as_main"]("__main__", alter_argv=False)
        else:
            loader = SourceFileLoader("__main__", path)
            vars(program).update(__file__=path, __loader__=loader, __cached__=None)
            exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(program))
    except BaseException as error:
        _hide_own_frames(error)
        raise


def _prepare_path(path: str) -> None:
    """Put the program's folder where ``python -m`` has put the current one."""
    if not os.path.exists(path):
        _fail(f"python -m widemargin.patch: can't open file {path!r}: no such file or directory")
    own_entries = 0 if sys.flags.safe_path else 1
    if pkgutil.get_importer(path):
        sys.path[:own_entries] = [path]
    elif own_entries:
        sys.path[0] = os.path.dirname(os.path.realpath(path))


def _hide_own_frames(error: BaseException) -> None:
    """Leave the error to Python, for its exit status, but show only the program's frames."""
    show, frames = sys.excepthook, error.__traceback__ and error.__traceback__.tb_next

    def show_from_program(kind: type[BaseException], value: BaseException, _: Any) -> None:
        show(kind, value.with_traceback(frames), frames)

    sys.excepthook = show_from_program


if __name__ == "__main__":
    _main(sys.argv[1:])
