"""Numbers as people write them: "$1,291", "1.234,5 €", "(12%)", "84㎡"."""

import re

import polars as pl

from sapwood._table.cells.words import NO_VALUE

POINT, COMMA = STYLES = "decimal-point", "decimal-comma"

CURRENCY_CODES = "USD|EUR|GBP|JPY|KRW|CNY|CHF|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN|kr|Rs|Rp|zł"
# Korean and Japanese code pages keep the won and yen signs where the backslash is.
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|\\|(?:{CURRENCY_CODES})\.?"
_PARTS = (
    rf"^(?P<sign>[(+-])? ?(?P<before>{_CURRENCY})? ?(?P<late_sign>[(+-])? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?|-)(?:[eE](?P<power>[+-]?[0-9]{1,3}))? ?"
    r"(?P<end>[)-])? ?(?P<after>[%\p{Sc}\p{L}°][\p{L}\p{Sc}°/.23]{0,15})? ?(?P<late_end>[)-])?$"
)
_LOOK_ALIKES = {"\u2212": "-", "\u2013": "-", "\u2019": "'", "△": "-", "\0": "", "\u200b": ""}
_SAME_UNITS = {"\\": "₩", "원": "₩", "krw": "₩", "usd": "$", "us$": "$", "eur": "€", "gbp": "£"}
_UNITS_OF_POINT_USERS = ["$", "£", "₩", "¥", "円", "元", "₹", "만원", "명", "개"]
# A number without one of these is another amount than the same number with it.
_SCALING_UNIT = re.compile(r"%|[a-z]|bn|mn|mio|mil|tsd|[천만억조千万億].*")
_LEADING_ZERO = r"^0[0-9]+$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_PEEK = 200


def read_plain(text: pl.Series) -> pl.Series | None:
    """The numbers, if all are written as programs write them, and in a way that leaves no doubt."""
    if (head := text.head(_PEEK)).len() < text.len() and _cast(head, pl.Float64) is None:
        return None
    has_fraction = head.str.contains(".", literal=True).any()
    if not has_fraction and (whole := _cast(text, pl.Int64)) is not None:
        return None if _has_leading_zero(text) or not whole.count() else whole
    numbers = _cast(text, pl.Float64)
    if numbers is None or not (_proves_point(head) or _proves_point(text)):
        return None
    return numbers.fill_nan(None)


def _cast(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    numbers = text.cast(dtype, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    words = text.filter(numbers.is_null()).drop_nulls().unique().str.to_lowercase()
    return numbers if words.is_in([*NO_VALUE, ""]).all() else None


def _has_leading_zero(text: pl.Series) -> bool:
    return bool((text.str.starts_with("0") & (text.str.len_bytes() > 1)).any())


def _proves_point(text: pl.Series) -> bool:
    return bool((text.str.contains(r"\.[0-9]") & ~text.str.contains(_MAY_BE_THOUSANDS)).any())


def parse(text: pl.Series) -> pl.DataFrame:
    """For each cell, its `unit`, and under each of `STYLES` its plain spelling or null."""
    cell, part = pl.col("text"), pl.col
    tidy = (
        cell.str.replace_all(r"([0-9])[¹²³⁰-⁹]", "$1^")  # which NFKC would turn into digits
        .str.normalize("NFKC")
        .str.replace_many(_LOOK_ALIKES)
        .str.replace_all("  +", " ")  # accounting formats pad with spaces
        .str.replace(r"([0-9][.,])--?", "${1}00")  # "12,-" is a price with no cents
    )
    parts = text.to_frame("text").select(cell, tidy.str.extract_groups(_PARTS).struct.unnest())
    beside = pl.concat_str("before", "after", ignore_nulls=True)
    unit = beside.str.to_lowercase().str.replace(r"^(\p{L}{3,})s$|\.$", "$1").replace(_SAME_UNITS)
    marks = pl.concat_str("sign", "late_sign", "end", "late_end", ignore_nulls=True)
    sign = marks.replace_strict({"": "", "+": "", "-": "-", "()": "-"}, default=None)
    is_money = beside.str.contains(f"^(?:{_CURRENCY})$")
    is_hyphen = (part("end") == "-") & part("after").is_not_null() & ~is_money & (unit != "%")
    sign = pl.when(is_hyphen).then(None).otherwise(sign)  # as in "4-door"
    power = part("power").cast(pl.Int32).fill_null(0) - 2 * (unit == "%").cast(pl.Int32)
    exponent = pl.when(power != 0).then("e" + power.cast(pl.String)).otherwise(pl.lit(""))
    # Excel's accounting format writes zero as "$ -" or "- €".
    digits = pl.when(is_money).then(part("digits").replace("-", "0")).otherwise("digits")
    parts = parts.select("text", unit=unit, sign=sign, exponent=exponent, digits=digits)
    infinity = pl.when(cell.str.contains(r"(?i)^[+-]?inf(inity)?$")).then(cell)

    def spelled(decimal: str, thousands: str) -> pl.Expr:
        mark = f"[{thousands}' ]"
        groups = rf"(?:{mark}[0-9]{{3}})*|(?:{mark}[0-9]{{2}})*"  # the latter as in India
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{groups}){mark}[0-9]{{3}}"
        fits = part("digits").str.contains(rf"^(?:{whole})(?:[{decimal}][0-9]*)?$")
        plain = part("digits").str.replace_all(mark, "").str.replace(",", ".", literal=True)
        return pl.when(fits).then(part("sign") + plain + part("exponent")).otherwise(infinity)

    return parts.select(
        spelled(".", ",").alias(POINT), spelled(",", ".").alias(COMMA), "unit", "digits"
    )


def from_plain(text: pl.Series) -> pl.Series:
    """Integers where all are, so that long ones keep every digit."""
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == text.null_count() else text.cast(pl.Float64, strict=False)


def are_codes(text: pl.Series) -> bool:
    """Whether reading as numbers could merge different cells, as 00501 and 501."""
    if text.str.contains(_LEADING_ZERO).any():
        return True
    long = text.filter(text.str.contains("^[0-9]{19,}$"))
    if not long.cast(pl.Int64, strict=False).has_nulls():
        return False
    return 2 * long.len() > text.len() or long.cast(pl.Float64).n_unique() < long.n_unique()


def in_either_style(number: float) -> str:
    """A number that is in no doubt, as text that leaves none: 1.234 could be over a thousand."""
    text = repr(number)
    return f"{text.replace('.', '')}e-3" if re.match(_MAY_BE_THOUSANDS, text) else text


def hinted_style(parts: pl.DataFrame) -> str | None:
    """The style that cells which could have either, such as 1,200, hint at between them."""
    if parts["unit"].is_in(_UNITS_OF_POINT_USERS).any():
        return POINT
    # Whoever writes 300 without decimals would not write 1,200 for 1.2.
    if parts["digits"].str.contains("^[0-9]{1,3}$").any():
        for style, mark in ((POINT, ","), (COMMA, ".")):
            if parts["digits"].str.contains(f"[{mark}][0-9]{{2}}0$").any():
                return style
    return None


def is_scaling(unit: str) -> bool:
    return _SCALING_UNIT.fullmatch(unit) is not None
