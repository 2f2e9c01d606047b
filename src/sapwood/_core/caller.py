"""Warnings that name the user's line, by whichever route they were reached."""

import sys
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Python shows a warning once for each line, so one of our lines would silence later fits."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("sapwood."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
