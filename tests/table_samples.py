"""One small table, the ways in which people save it, and a way to run commands on files."""

import csv
import io
import re
import shlex
import zipfile
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from widemargin._cli.app import main
from widemargin.io import read_table

NAMES = ["site", "grams", "length", "seen", "kind"]
ROWS = [
    [
        ["Créteil", "New York", "Oslo"][row % 3],
        950 + 137 * row,
        round(-3.25 + 7.5 * (row * 7 % 12), 2),
        date(2024, 1, 3) + timedelta(9 * row),
        ["small", "large"][row > 5],
    ]
    for row in range(12)
]


def text(rows=ROWS, names=NAMES, separator=",", *, spell=str, **options):
    """Write rows with the csv module, after `spell` has turned each cell into text."""
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator="\n", **options)
    writer.writerows([names] * bool(names) + [list(map(spell, row)) for row in rows])
    return file.getvalue()


def numbers_as(marks, dates="%Y-%m-%d"):
    """Spell numbers with these marks for thousands and decimals."""

    def spell(cell):
        if isinstance(cell, date):
            return cell.strftime(dates)
        return cell if isinstance(cell, str) else f"{cell:,}".translate(str.maketrans(",.", marks))

    return spell


def workbook(**sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def edited(book, pattern, replacement):
    """Return a workbook in whose XML a regular expression has been replaced."""
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(book)) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, lambda _: replacement, old.read(name)))
    return file.getvalue()


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(content), **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a fresh folder, after writing the files given as keywords."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0, **files):
        for name, content in files.items():
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err, rows=list(csv.reader(io.StringIO(out))))

    return run
