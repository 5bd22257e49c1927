"""The manual's benchmark commands are too slow to run, so their arguments are only parsed."""

import argparse
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from code_blocks import blocks_of

ROOT = Path(__file__).parents[2]
COMMANDS = {
    shlex.join(shlex.split(line, comments=True))
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    for block in blocks_of(page)
    for line in block.code.replace("\\\n", " ").splitlines()
    if re.match(r"\S*python -m benchmarks\.", line)
}


class Parsed(Exception):
    """Stops a program before it does any work."""


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_the_program_accepts_the_arguments(command, monkeypatch):
    def stopping(parse):
        def parse_and_stop(parser, arguments):
            raise Parsed(parse(parser, arguments), parser.format_help())

        return parse_and_stop

    _, _, module, *arguments = shlex.split(command)
    if module in ("benchmarks.gpu", "benchmarks.neural"):
        pytest.importorskip(module, exc_type=ModuleNotFoundError)  # they need their extras
    main = import_module(module).main
    monkeypatch.setenv("COLUMNS", "1000")  # so that no name is split at a hyphen
    for method in ("parse_args", "parse_intermixed_args"):
        parse = getattr(argparse.ArgumentParser, method)
        monkeypatch.setattr(argparse.ArgumentParser, method, stopping(parse))
    with pytest.raises(Parsed) as stop:
        main(arguments)
    options, usage = stop.value.args
    # The programs check these after parsing, against the names that their help lists.
    assert set(getattr(options, "names", [])) <= set(usage.replace(",", " ").split())
