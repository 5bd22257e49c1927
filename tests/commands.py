"""Running the command line inside the tests' own process."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from widemargin._cli.app import main

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def runner(tmp_path, monkeypatch, capsys):
    """Return what runs a command in a fresh folder, after writing the files given as keywords."""
    monkeypatch.chdir(tmp_path)
    Path("penguins.csv").write_bytes(PENGUINS.read_bytes())

    def run(command, status=0, **files):
        for name, content in files.items():
            text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
            Path(name).write_text(text, "utf-8")
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        is_json = "--json" in command and not status
        data = json.loads(out, parse_constant=_refuse) if is_json else None
        return SimpleNamespace(out=out, err=err, json=data)

    return run
