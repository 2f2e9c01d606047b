"""Filling the templates. They escape whatever they are given, so users' text stays text."""

import math
from functools import cache
from typing import Any

import jinja2

from sapwood._report.charts import chart, span
from sapwood._table.findings import counted, figure, shortened

_LONGEST_NAME = 120


def render(template: str, data: dict[str, Any]) -> str:
    page = _environment().get_template(template).render(data)
    return page.encode(errors="replace").decode()  # a file's name may hold half a character


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sapwood._report"),
        autoescape=True,
    )
    environment.filters |= {"figure": _figure, "percent": _percent, "counted": counted, "cut": _cut}
    environment.globals |= {"chart": chart, "span": span, "zip": zip}
    return environment


def _figure(value: float) -> str:
    return "undefined" if math.isnan(value) else figure(value)


def _percent(share: float) -> str:
    """With a decimal near the ends, where rounding would claim all or nothing."""
    if math.isnan(share):
        return "undefined"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.9 < share < 1 else f"{share:.0%}"


def _cut(text: str, length: int = _LONGEST_NAME) -> str:
    return shortened(text, length)
