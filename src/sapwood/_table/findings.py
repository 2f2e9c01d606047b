"""What was dropped, repaired or suspected, and the words to say it in."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

GRAVE = ("no_signal", "leak", "group", "time")
"""The kinds that put the score itself in doubt."""
FAILURES = ("cluster_failure", "report_failure")
"""The kinds that stand for an error, which was not raised so that the finished models are kept."""
_NOTES_OF_A_KIND = 12


@dataclass(frozen=True)
class Finding:
    """One thing that the user should know about the table or the result.

    Attributes
    ----------
    kind : str
        A fixed word for programs to match, such as "identifier" or "missing_target".
    column : str or None
        The column concerned, if there is one.
    message : str
        The finding as a sentence.
    """

    kind: str
    column: str | None
    message: str


def notes(findings: Sequence[Finding]) -> list[str]:
    """The messages of the other kinds, but not hundreds of one."""
    by_kind: dict[str, list[str]] = {}
    for finding in findings:
        if finding.kind not in GRAVE:
            by_kind.setdefault(finding.kind, []).append(finding.message)
    shown = []
    for messages in by_kind.values():
        shown += messages[:_NOTES_OF_A_KIND]
        if rest := messages[_NOTES_OF_A_KIND:]:
            shown.append(f"And {len(rest):,} more like that, which --json lists.")
    return shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(values: Sequence[Any], most: int = 12) -> str:
    shown = ", ".join(repr(value)[:60] for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def typeset(condition: str) -> str:
    """A split's condition with a proper sign. A category's name may hold "<=" too, and stays."""
    return re.sub("^<=", "≤", condition)


def figure(value: float) -> str:
    """Four significant digits, and all those before the point."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.4g}"
    before_point = max(math.floor(math.log10(abs(value))) + 1, -1)
    return f"{value:,.{max(4 - before_point, 0)}f}"


def flag(name: str, *values: str) -> str:
    """A flag of the command, as it would be typed."""
    words = (value if re.fullmatch(r"[\w=.-]+", value) else shlex.quote(value) for value in values)
    return " ".join([f"--{name}", *words])
