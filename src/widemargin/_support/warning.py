"""Warnings that point at the user's line, however deep the code that gives them."""

import sys
import warnings
from types import FrameType

# Their frames come between the user's and ours: in pipelines, searches and wrappers.
_PASSED_OVER = {"widemargin", "sklearn", "joblib", "pandas", "contextlib"}


def warn_caller(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
