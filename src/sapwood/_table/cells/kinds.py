"""What a column of text holds, and its cells as values of that kind."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from sapwood._table.cells import dates, numbers
from sapwood._table.cells.styles import STYLES, WORDING, Evidence, type_flag
from sapwood._table.cells.vocabulary import Vocabulary, is_packed
from sapwood._table.cells.words import (
    NO_ANSWER,
    NO_CATEGORY,
    are_truths,
    as_text,
    is_missing,
    truth_of,
    usual_spellings,
)
from sapwood._table.findings import Finding, counted, listing

KINDS = ("number", "date", "time", "boolean", "category", "code", "text")
"""A code is a category whose spellings are never merged."""
KIND_OF_STYLE = {style: kind for kind, styles in STYLES.items() for style in styles}

# With so few different values, numbers lose little by being taken as categories.
_FEW_LEVELS = 20
_FEW_WORDS, _FEW_STRAYS, _NEARLY_ALL = 5, 0.05, 0.9
_WORDS_IN_A_SENTENCE, _MANY_KEYS = 3, 1500
_LIKE_A_DATE = r"^[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{2,4}[T ].*:"


@dataclass(frozen=True)
class Reading:
    """A column's values, and what had to be done to get them."""

    values: pl.Series
    kind: str
    unit: str = ""
    unread: pl.Series | None = None
    """The cells that were taken as missing although no word for that."""
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Study:
    """A column whose kind is known, and whose style may not be yet."""

    words: Vocabulary
    kind: str
    findings: tuple[Finding, ...] = ()

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.kind, self.words.text)

    def read(self, style: str | None) -> Reading:
        reading = _READERS[self.kind](self, style)
        return replace(reading, findings=self.findings + reading.findings)

    def measured(self, values: pl.Series, unit: str = "", how: str = "") -> Reading:
        """`values` has one for each different cell."""
        words, name = self.words, self.words.name
        is_unread = values.is_null() & ~is_missing(words.text)
        unread = as_text(words.cells.filter(words.spread(is_unread))) if is_unread.any() else None
        message = f"Read {name!r} as {self.kind}s, {how}."
        findings = (Finding("reading", name, message),) if how else ()
        return Reading(words.spread(values), self.kind, unit, unread, findings)


def kind_of(cells: pl.Series) -> str | None:
    """The kind that the cells' type gives them. Text has none yet."""
    dtype = cells.dtype
    if dtype == pl.String or is_packed(cells):
        return None
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return "object"
    if dtype.is_temporal():
        return "date" if dtype in (pl.Date, pl.Datetime) else "time"
    if dtype in (pl.Categorical, pl.Enum):
        return "category"
    return "boolean" if dtype == pl.Boolean else "number"


def study(name: str, cells: pl.Series) -> Study:
    """Decide the kind of a column of text."""
    words = Vocabulary(name, cells)
    sample, doubts = words.sample(), []
    if is_missing(sample.text, NO_ANSWER).all() and is_missing(words.text, NO_ANSWER).all():
        return Study(words, "number")
    if len(sample.text) <= _FEW_LEVELS and _is_boolean(words.text):
        return Study(words, "boolean")
    for kind in ("number", "date", "time"):
        trial = Study(sample, kind)
        if not _mostly_like(trial) or (kind == "number" and numbers.are_codes(words.text)):
            continue
        trial = trial if sample is words else Study(words, kind)
        if (doubt := _doubt(trial)) is None:
            return trial
        # "1Story" and "2Fam" are words, although each could be a number with a unit.
        doubts += [doubt] if 2 * _fits(trial).sum() > len(trial.words.text) else []
    return Study(words, _kind_of_words(sample, words), tuple(doubts[:1]))


def _is_boolean(text: pl.Series) -> bool:
    if len(text) > _FEW_LEVELS * 2:
        return False
    answers = text.filter(~is_missing(text, NO_ANSWER))
    is_worded = not answers.str.contains("^[01]$").all()
    return is_worded and are_truths(answers)


def _looks_like(trial: Study) -> pl.Series:
    """For each different cell, whether it is a value of this kind, in some style and unit."""
    if trial.kind == "time":
        return dates.parse_times(trial.words.text).is_not_null()
    if trial.kind == "date":
        return trial.evidence.readable | trial.words.text.str.contains(_LIKE_A_DATE)
    return trial.evidence.readable


def _fits(trial: Study) -> pl.Series:
    """For each different cell, whether it can be read, in the column's own unit."""
    if trial.kind == "number":
        return trial.evidence.readable & _in_unit(trial, _commonest_unit(trial))
    return trial.evidence.readable if trial.kind == "date" else _looks_like(trial)


def _mostly_like(trial: Study) -> bool:
    text = trial.words.text
    n_filled = (~is_missing(text)).sum()
    if 2 * text.str.contains(r"\d|(?i)inf|\p{Sc}").sum() <= n_filled:  # which saves the parsing
        return False
    return 2 * _looks_like(trial).sum() > n_filled


def _doubt(trial: Study) -> Finding | None:
    """Why the column is not read as this kind, if it is not. Raises if that would be a guess."""
    words, kind, name = trial.words, trial.kind, trial.words.name
    alike, is_filled = _looks_like(trial), ~is_missing(words.text)
    fits = _fits(trial)
    strays = words.text.filter(is_stray := is_filled & ~fits)
    if strays.is_empty():
        return None
    if fits.sum() > _FEW_LEVELS:
        are_words = len(strays) <= _FEW_WORDS and not strays.str.contains(r"\d").any()
        are_rare = words.counts.filter(is_stray).sum() <= _FEW_STRAYS * words.n_filled
        # A cell in another unit holds a value, which must not be lost.
        if are_words or (are_rare and (alike & is_stray).sum() <= _FEW_WORDS):
            return None
    odd = (words.text.filter(alike & is_stray).append(strays))[0][:60]
    unlike = f"is unlike {words.text.filter(fits)[0][:60]!r}" if fits.any() else "cannot be read"
    doubt = f"Column {name!r} seems to hold {kind}s, but {odd!r} {unlike}"
    if alike.sum() > max(_FEW_LEVELS, _NEARLY_ALL * int(is_filled.sum())):
        raise ValueError(
            f"{doubt}. Correct it, or pass {type_flag(name, kind)} to take such cells as missing, "
            f"or {type_flag(name, 'category')}."
        )
    return Finding("read_as_category", name, f"{doubt}. It was read as categories.")


def _kind_of_words(sample: Vocabulary, words: Vocabulary) -> str:
    n_distinct, n_filled = len(sample.text), sample.n_filled
    n_words = sample.text.str.count_matches(r"\s+|[\p{Han}\p{Hiragana}]{3}").sum() + n_distinct
    is_varied = n_distinct > max(_FEW_LEVELS, n_filled / 2)
    if is_varied and n_words >= _WORDS_IN_A_SENTENCE * n_distinct:
        return "text"
    if is_varied and (_are_keys(sample) or len(words.text) > _NEARLY_ALL * words.n_filled):
        return "code"  # keys such as "aB3" and "Ab3" are different
    return "category"


def _are_keys(sample: Vocabulary) -> bool:
    """Whether a large sample has no repeats to speak of, so that a tally of all would be vast."""
    return len(sample.text) > max(_MANY_KEYS, 0.995 * sample.n_filled)


def _commonest_unit(trial: Study) -> str:
    """A unit that is typed beside only some numbers still holds for all, unless it scales them."""
    units = trial.evidence.parts.select("unit", count=trial.words.counts)
    totals = units.filter(trial.evidence.readable).group_by("unit").sum()
    ranked = totals.sort("count", "unit", descending=True)["unit"].to_list()
    named = next(filter(None, ranked), "")
    return ranked[0] if numbers.is_scaling(named) else named


def _in_unit(trial: Study, unit: str) -> pl.Series:
    parts = trial.evidence.parts
    is_zero = parts["digits"].str.contains("^[0.,]+$").fill_null(False)
    is_zero &= "°" not in unit  # only in temperatures does zero depend on the unit
    return parts["unit"].is_in([unit] if numbers.is_scaling(unit) else [unit, ""]) | is_zero


def _read_numbers(study: Study, style: str | None) -> Reading:
    parts, unit = study.evidence.parts, _commonest_unit(study)
    plain = parts.select(pl.when(_in_unit(study, unit)).then(style)).to_series()
    is_marked = parts["digits"].str.contains("[,' ]" if style == numbers.POINT else "[.,' ]").any()
    how = [
        f"with {WORDING[style]}" if style and is_marked else "",
        "taking 5% as 0.05" if unit == "%" else unit and f"in {unit!r}",
    ]
    return study.measured(numbers.from_plain(plain), unit, ", ".join(filter(None, how)))


def _read_dates(study: Study, style: str | None) -> Reading:
    evidence = study.evidence
    counted_days = dates.from_numbers(study.words.text.cast(pl.Float64, strict=False))
    values = evidence.parts[str(style)].fill_null(counted_days)
    how = f"with {WORDING[style]}" if style and evidence.disputed(dates.STYLES) else ""
    return study.measured(dates.as_dates(values), how=how)


def _read_times(study: Study, _: str | None) -> Reading:
    return study.measured(dates.as_times(dates.parse_times(study.words.text)))


def _read_truths(study: Study, _: str | None) -> Reading:
    truths = [truth_of(word.removesuffix(".0")) for word in study.words.text]
    return study.measured(pl.Series(truths, dtype=pl.Boolean))


def _read_categories(study: Study, _: str | None) -> Reading:
    words, name, counts = study.words, study.words.name, dict[str, int]()
    for word, count in zip(words.text.to_list(), words.counts.to_list(), strict=True):
        counts[word] = counts.get(word, 0) + count
    usual = usual_spellings(counts, exact=study.kind == "code")
    values = pl.Series(list(map(usual.get, words.text.to_list())), dtype=pl.Categorical)
    findings = []
    if merged := [word for word, level in usual.items() if level not in (word, None)]:
        examples = ", ".join(f"{word!r} for {usual[word]!r}" for word in merged[:3])
        message = (
            f"In {name!r}, took {examples}{' and so on' if merged[3:] else ''} "
            f"({counted(sum(map(counts.__getitem__, merged)), 'row')}). "
            f"{type_flag(name, 'code')} would keep them apart."
        )
        findings.append(Finding("spelling", name, message))
    return Reading(words.spread(values), study.kind, findings=tuple(findings))


def _read_codes(study: Study, style: str | None) -> Reading:
    sample = study.words.sample()
    if not _are_keys(sample) or sample.text.str.contains("^[0-9]+$").all():
        return _read_categories(study, style)
    text = as_text(study.words.cells)
    return Reading(text.set(text.is_in(list(NO_CATEGORY)), None), "code")


def _read_text(study: Study, _: str | None) -> Reading:
    return Reading(as_text(study.words.cells), "text")


_READERS = {
    "number": _read_numbers,
    "date": _read_dates,
    "time": _read_times,
    "boolean": _read_truths,
    "category": _read_categories,
    "code": _read_codes,
    "text": _read_text,
}


def unreadable(name: str, kind: str, count: int, examples: list[str]) -> Finding:
    what = "yes or no" if kind == "boolean" else f"a {kind}"
    message = (
        f"Column {name!r} has something other than {what} in {counted(count, 'row')}, "
        f"treated as missing: {listing(examples, 3)}."
    )
    return Finding("unreadable", name, message)
