"""Words in cells: those for "missing", for yes and no, and the spellings of one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import polars as pl

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV"]
NO_CATEGORY = frozenset(
    ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N", *_SPREADSHEET_ERRORS]
)
"""Missing in any column. "None", "unknown" and "-" are not: among categories they are answers."""
NO_ANSWER = frozenset({word.lower() for word in NO_CATEGORY} | {"?", "-", "--", ".", "\u2013"})
NO_VALUE = NO_ANSWER | {
    *["none", "nil", "unknown", "unk", "missing", "blank", "(blank)", "(null)", "empty", "tbd"],
    *["not available", "not applicable", "no data", "n.a.", "n.a", "n/d", "n.d.", "nd", "k.a."],
    *["---", "\u2014", "..", "...", "??", "???", "0000-00-00", "0000-00-00 00:00:00"],
    *["없음", "미상", "모름", "결측", "해당없음", "해당 없음", "무응답", "不明", "なし", "无"],
}
"""Missing among numbers and dates, in lower case."""

_YES = "yes y true t on ja j wahr oui vrai sí si sim verdadero да 예 네 참 유 o はい 是"
_NO = "no n false f off nein falsch non faux não falso нет 아니오 아니요 거짓 무 x いいえ 否"
TRUTHS = dict.fromkeys([*_YES.split(), "1"], True) | dict.fromkeys([*_NO.split(), "0"], False)
_PAIRS_OF_LETTERS = "yn", "tf", "jn", "ox"

_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)|[\u200b\ufeff\0]")
_CAPITALS = re.compile(r"[A-Z]{2,5}")


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where blank."""
    if cells.dtype.is_float():
        # One gap turns a pandas column of codes into floats, and 7.0 must still match "7".
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Duration:  # which polars will not cast
        return cells.dt.to_string("polars")
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(text == "", None)


def is_missing(text: pl.Series, words: frozenset[str] = NO_VALUE) -> pl.Series:
    return text.str.to_lowercase().is_in(list(words)).fill_null(True)


def plain_spelling(word: str) -> str:
    """What is left without case, spacing, Unicode form and a final full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    plain = _IDLE_SPACE.sub("", spaced)
    return plain[:-1] if plain[-1:] == "." and plain[-2:-1].isalnum() else plain


def truth_of(word: str) -> bool | None:
    return TRUTHS.get(plain_spelling(word))


def are_truths(words: Iterable[str]) -> bool:
    """Whether these say yes and no, and nothing else. Codes such as "x", "y" and "t" do not."""
    plain = set(map(plain_spelling, words))
    letters = {word for word in plain if len(word) == 1 and "a" <= word <= "z"}
    is_paired = any(letters <= set(pair) for pair in _PAIRS_OF_LETTERS)
    return is_paired and set(map(TRUTHS.get, plain)) == {True, False}


def usual_spellings(counts: dict[str, int], *, exact: bool) -> dict[str, str | None]:
    """For each word, the commonest spelling of its category, or None if it means "missing"."""
    words = {word: count for word, count in counts.items() if word not in NO_CATEGORY}
    usual: dict[str, str | None] = {word: word for word in words}
    if not exact:
        plain = {word: plain_spelling(word) for word in words}
        tidy = {word: unicodedata.normalize("NFC", " ".join(word.split())) for word in words}
        tally = Counter[tuple[str, str]]()
        for word, count in words.items():
            tally[plain[word], tidy[word]] += count
        # Sorted so that the commonest comes last, and stays.
        best = dict(sorted(tally, key=lambda pair: (tally[pair], pair)))
        usual = {word: best[plain[word]] for word in words}
    if "NA" in counts and _are_codes({word for word in usual.values() if word}):
        usual |= {word: "NA" for word in counts if word.upper() == "NA"}
    return {word: usual.get(word) for word in counts}


def _are_codes(levels: set[str]) -> bool:
    """Among codes in capitals, NA is Namibia or North America."""
    n_codes = sum(_CAPITALS.fullmatch(level) is not None for level in levels)
    return 2 * n_codes > len(levels) and "YES" not in levels
