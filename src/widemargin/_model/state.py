"""The one versioned state that model files and pickles both carry."""

from typing import Any

FORMAT_VERSION = 3

# Plain data: None, bool, int, float, str, NumPy arrays, and lists and str-keyed dicts of these.
State = dict[str, Any]


def require_known_format(version: int) -> None:
    """Raise ValueError for a state that only a later release can read."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"the model was stored in format {version} by a newer widemargin, and this one reads "
            f"formats up to {FORMAT_VERSION}: upgrade widemargin"
        )
