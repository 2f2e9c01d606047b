"""What a date says besides how late it is."""

import numpy as np

from sapwood._core.arrays import Floats

PARTS = ("year", "month", "day", "weekday", "day of the year", "hour")
_DAY, _HOUR, _THURSDAY = 86_400, 3_600, 3
_FARTHEST = 1e13


def date_parts(seconds: Floats) -> Floats:
    """(*seconds.shape, parts), from seconds since 1970. NaN stays NaN."""
    is_known = abs(seconds) < _FARTHEST
    count, within = np.divmod(np.where(is_known, seconds, 0), _DAY)
    days = count.astype(np.int64).view("M8[D]")
    months, years = days.astype("M8[M]"), days.astype("M8[Y]")
    parts = np.empty((*seconds.shape, len(PARTS)))
    parts[..., 0] = years.view(np.int64) + 1970
    parts[..., 1] = months.view(np.int64) % 12 + 1
    parts[..., 2] = (days - months).view(np.int64) + 1
    parts[..., 3] = (count + _THURSDAY) % 7
    parts[..., 4] = (days - years).view(np.int64) + 1
    parts[..., 5] = within // _HOUR
    parts[~is_known] = np.nan
    return parts


def write_date(seconds: float) -> str:
    """With the time of day, unless it is midnight."""
    if not abs(seconds) < _FARTHEST:
        return f"{seconds:g}"
    return str(np.datetime64(int(seconds // 1), "s")).replace("T", " ").removesuffix(" 00:00:00")


def write_time(seconds: float) -> str:
    """A time of day, or a duration, whose hours may pass 24."""
    minutes, rest = divmod(int(abs(seconds)), 60)
    return f"{'-' if seconds <= -1 else ''}{minutes // 60:02}:{minutes % 60:02}:{rest:02}"
