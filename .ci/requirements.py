"""Prints requirements from pyproject.toml: the `required`, the `oldest` of those, or `extras`."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
listings = {
    "required": project["dependencies"],
    "extras": [line for extra in project["optional-dependencies"].values() for line in extra],
    "oldest": [line.replace(">=", "==", 1) for line in project["dependencies"]],
}
print(*listings[sys.argv[1]], sep="\n")
