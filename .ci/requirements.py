"""Prints requirements from pyproject.toml: those of all `extras`, or the `oldest` it allows."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
listings = {
    "extras": [line for extra in project["optional-dependencies"].values() for line in extra],
    "oldest": [line.replace(">=", "==", 1) for line in project["dependencies"]],
}
print(*listings[sys.argv[1]], sep="\n")
