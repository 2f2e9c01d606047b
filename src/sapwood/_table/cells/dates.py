"""Dates and times as people write them: "31/1/24", "Jan 31, 2024 1:05 PM", "2024년 1월 31일"."""

import re

import polars as pl

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = STYLES = "dmy", "mdy", "ymd"
MICROSECONDS = 1_000_000
_DAY = 86_400 * MICROSECONDS
_FIRST_YEAR = 1950  # of the hundred that a two-digit year can mean

_MONTH_NAMES = [
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
]
_MONTHS = {"mrz": "3"} | {
    name[:length]: str(number)
    for language in _MONTH_NAMES
    for number, name in enumerate(language.split(), 1)
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_IDLE = (
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\([월화수목금토일月火水木金土日]\)"
    r"| [월화수목금토일]요일"
)
_CLOCK = (
    r"(?P<half>오전|오후|午前|午後)? ?(?P<hours>[0-9]{1,4}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))? ?(?:(?P<late_half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?:z|utc|gmt)? ?(?:(?P<east>[+-])(?P<east_h>[0-9]{1,2}):?(?P<east_m>[0-5][0-9])?)?"
_FIELD, _GAP = "[0-9]{1,4}|[a-zäéû]{3,10}", r"[-/.년월年月] ?|\.?, | de | "
_DATE = (
    rf"^(?P<a>{_FIELD})(?P<gap>{_GAP})(?P<b>{_FIELD})(?:(?:{_GAP})(?P<c>[0-9]{{1,4}}))?"
    rf"[.일日월月]?(?:(?:t|,? | at ){_CLOCK}{_ZONE})?$"
)
_ORACLE_CLOCK = r"([0-9] [0-9]{2})\.([0-9]{2})\.([0-9]{2})"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_YEAR_100 = -683_003 * _DAY
_SERIALS, _SERIAL_OF_1970 = (61, 100_000), 25_569
# Fewer different days than this could be the years of a monthly series.
_MANY_DAYS = 25


def read_iso(text: pl.Series) -> pl.Series | None:
    """The dates, if all have the ISO form of the first."""
    first = text.head(100).drop_nulls().first()
    if not isinstance(first, str) or not (shape := _ISO.fullmatch(first)):
        return None
    gap, seconds, fraction, zone = shape.groups()
    # A fraction of a fixed length is parsed several times as fast.
    places = len(fraction or "") - 1
    fraction = f"%.{places}f" if places in (3, 6, 9) else "%.f" if fraction else ""
    clock = f"{gap}{'%T' if seconds else '%R'}{fraction}" if gap else ""
    form = f"%F{clock}{'Z' if zone == 'Z' else '%#z' if zone else ''}"
    instants = text.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_physical()
    # polars would take 24-01-31 for a day in the year 24.
    if instants.null_count() > text.null_count() or (instants < _YEAR_100).any():
        return None
    return as_dates(instants)


def as_dates(microseconds: pl.Series) -> pl.Series:
    instants = microseconds.cast(pl.Datetime("us"))
    return instants if (microseconds % _DAY != 0).any() else instants.cast(pl.Date)


def as_times(microseconds: pl.Series) -> pl.Series:
    if (microseconds >= _DAY).any():
        return microseconds.cast(pl.Duration("us"))
    return (microseconds * 1000).cast(pl.Time)


def parse(text: pl.Series) -> pl.DataFrame:
    """For each cell, under each of `STYLES`, microseconds since 1970 in UTC, or null."""
    tidy = _tidy(text).str.replace_all(_IDLE, "").str.replace("([0-9])(?:st|nd|rd|th)", "$1")
    tidy = tidy.str.replace(_ORACLE_CLOCK, "$1:$2:$3")
    parts = tidy.str.extract_groups(_DATE).struct.unnest()
    a, b, c, gap = (pl.col(name) for name in ("a", "b", "c", "gap"))
    east = pl.col("east_h").cast(pl.Int64) * 60 + pl.col("east_m").cast(pl.Int64).fill_null(0)
    offset = (pl.when(pl.col("east") == "-").then(-east).otherwise(east) * 60).fill_null(0)
    clock = pl.when(pl.col("hours").is_null()).then(0).when(_clock() <= _DAY).then(_clock())
    parts = parts.select(a, b, c, gap, clock=clock - offset * MICROSECONDS)

    def has(field: pl.Expr, digits: int) -> pl.Expr:
        return field.str.contains(f"^[0-9]{{{digits}}}$").fill_null(False)

    def month(field: pl.Expr) -> pl.Expr:
        return field.replace_strict(_MONTHS, default=None, return_dtype=pl.String)

    first, is_marked = pl.lit("1"), gap.str.contains("^[-/.년年]")
    is_month = has(b, 2) & gap.is_in(["-", "/"]) | gap.str.contains("[년年]")
    lacks_day = c.is_null() & (has(b, 4) | (gap == "-"))  # "Mar 15" may lack the year instead
    certain = (
        pl.when(month(a).is_not_null())
        .then(pl.when(lacks_day).then(_day(b, month(a), first)).otherwise(_day(c, month(a), b)))
        .when(has(a, 4) & c.is_null())
        .then(pl.when(is_month).then(_day(a, b, first)))
        .when(has(a, 4) & (is_marked | month(b).is_not_null()) | gap.str.contains("[년年]"))
        .then(_day(a, pl.coalesce(month(b), b), c))
        .when(month(b).is_not_null())
        .then(_day(c, month(b), a))
        .when(has(b, 4) & c.is_null() & (gap == "/"))
        .then(_day(b, a, first))
    )
    # "1.2.10" is a version.
    is_open = is_marked & (has(c, 4) | (gap == "/") | has(a, 2) & has(b, 2)) & ~has(a, 4)
    orders = {DAY_FIRST: _day(c, b, a), MONTH_FIRST: _day(c, a, b), YEAR_FIRST: _day(a, b, c)}
    parts = parts.with_columns(certain=certain, is_open=is_open)
    return parts.select(
        "gap",
        **{
            style: pl.coalesce("certain", pl.when("is_open").then(day)) + pl.col("clock")
            for style, day in orders.items()
        },
    )


def parse_times(text: pl.Series) -> pl.Series:
    """Times of day and durations, as microseconds."""
    parts = _tidy(text).str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    return parts.select(_clock()).to_series()


def from_numbers(numbers: pl.Series) -> pl.Series:
    """Microseconds since 1970, for a spreadsheet's day numbers and for such as 20240131."""
    number = pl.first().cast(pl.Float64)
    milliseconds = ((number - _SERIAL_OF_1970) * (_DAY // 1000)).round()
    serial = milliseconds.cast(pl.Int64, strict=False) * 1000
    digits = number.cast(pl.Int64, strict=False).cast(pl.String)
    packed = pl.when(digits.str.len_bytes() == 8).then(digits).str.to_date("%Y%m%d", strict=False)
    day = pl.when(number.is_between(*_SERIALS)).then(serial).otherwise(packed.dt.epoch("us"))
    return numbers.to_frame("number").select(day).to_series()


def hinted_styles(parts: pl.DataFrame, possible: list[str]) -> list[str]:
    """Those of the `possible` styles that the cells, between them, do not speak against."""
    if parts["gap"].str.starts_with(".").all():  # nobody writes the month first with points
        possible = [style for style in possible if style != MONTH_FIRST] or possible

    def is_daily(style: str) -> bool:
        dates = parts[style].drop_nulls().cast(pl.Datetime("us")).dt
        return dates.day().n_unique() >= _MANY_DAYS > dates.year().n_unique()

    return list(filter(is_daily, possible)) or possible


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")


def _day(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    short = (year.cast(pl.Int32, strict=False) - _FIRST_YEAR) % 100 + _FIRST_YEAR
    digits = year.str.len_bytes()
    full = pl.when(digits == 4).then(year).when(digits == 2).then(short.cast(pl.String))
    spelled = pl.concat_str(full, month, day, separator="-")
    return spelled.str.to_date("%F", strict=False).dt.epoch("us")


def _clock() -> pl.Expr:
    hours, half = pl.col("hours").cast(pl.Int64), pl.coalesce("half", "late_half")
    after_noon = half.is_in(["p", "오후", "午後"]).cast(pl.Int64)
    hours = pl.when(half.is_null()).then(hours).when(hours <= 12).then(hours % 12 + 12 * after_noon)
    seconds = pl.col("seconds").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    minutes = hours * 60 + pl.col("minutes").cast(pl.Int64)
    return minutes * 60 * MICROSECONDS + (seconds * MICROSECONDS).round().cast(pl.Int64)
