"""Reading the code blocks of a Markdown page, and running them as a reader would."""

import contextlib
import importlib.util
import io
import math
import os
import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from widemargin._cli.app import main

_BLOCK = re.compile(
    r"(?:^<!-- (?P<marker>not run|needs): (?P<reason>[^\n]+) -->\n)?"
    r"^```(?P<language>\S*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
_NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?)")
# Times and residuals differ from one processor to the next.
_VARYING = re.compile(r"-?\d[\d.]*e-\d+|\d[\d.]* (?:s|ms|µs)\b")


@dataclass
class Block:
    line: int
    language: str
    code: str
    output: str | None
    marker: str | None
    reason: str | None

    @property
    def is_runnable(self):
        return self.language in ("python", "sh") and self.marker != "not run"

    @property
    def missing_modules(self):
        needed = self.reason.split() if self.marker == "needs" else []
        return [name for name in needed if importlib.util.find_spec(name) is None]


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, found.start()) + 1, **found.groupdict())
        for found in _BLOCK.finditer(text)
    ]


def run(block):
    """Run a block in the current folder, with no names from other blocks, and return its output."""
    commands = [shlex.split(line, comments=True) for line in _lines_of_plain_commands(block)]
    if block.language == "sh" and not commands:
        return _run_in_bash(block.code)
    # `widemargin predict` writes bytes.
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(output):
        if block.language == "python":
            script = Path(f"line_{block.line}.py").absolute()
            script.write_text(block.code, encoding="utf-8")
            runpy.run_path(str(script), run_name="__main__")
        for command in commands:
            with pytest.raises(SystemExit) as stop:
                main(command[1:])
            assert not stop.value.code, f"{shlex.join(command)} failed"
    return output.buffer.getvalue().decode()


def _lines_of_plain_commands(block):
    """Calls of `widemargin` alone can run in this process, which spares a second for each."""
    lines = block.code.replace("\\\n", " ").splitlines()
    lines = [line for line in lines if line and not line.startswith("#")]
    are_plain = all(re.fullmatch(r"widemargin [^|&;<>$`]*", line) for line in lines)
    return lines if block.language == "sh" and are_plain else []


def _run_in_bash(code):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euc", code],
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def shows(shown, printed):
    """Say whether a page's output is what was printed. A line of `...` stands for any lines."""
    shown, printed = (
        [words for line in text.splitlines() if (words := " ".join(line.split()))]
        for text in (shown, printed)
    )
    ends = {0}  # how many printed lines the shown ones can account for
    for line in shown:
        if line == "...":
            ends = set(range(min(ends), len(printed) + 1))
        else:
            ends = {at + 1 for at in ends if at < len(printed) and _agree(line, printed[at])}
        if not ends:
            return False
    return len(printed) in ends


def _agree(shown, printed):
    shown, printed = (_NUMBER.split(_VARYING.sub("~", line)) for line in (shown, printed))
    return shown[::2] == printed[::2] and all(map(_are_close, shown[1::2], printed[1::2]))


def _are_close(shown, printed):
    """A fit is exact only to `tol`, so another build may differ in the last digit, or by 1%."""
    decimals = len(shown.partition(".")[2])
    last_digit = 1.01 * 10.0**-decimals if decimals else 0
    numbers = (float(number.replace(",", "")) for number in (shown, printed))
    return math.isclose(*numbers, rel_tol=0.01, abs_tol=last_digit)
