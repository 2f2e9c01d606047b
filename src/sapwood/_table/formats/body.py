"""The rows of a table, without the blank lines, totals and footnotes among and below them.

A *block* is a frame of text with a column for each position, and one more, `FAULT`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import polars as pl

from sapwood._table.cells.words import plain_spelling
from sapwood._table.findings import Finding, counted, listing
from sapwood._table.formats.header import Header, has_words
from sapwood._table.sheet import Batch

FAULT = "fault"
"""Null for a row of the right length, `BLANK_LINE` for no row at all, or else what is wrong."""
BLANK_LINE = ""

_TAIL = 30
_SUBTOTALS = ["Subtotal", "subtotal", "SUBTOTAL", "Sub-total", "소계", "小計", "Zwischensumme"]
_TOTALS = re.compile(
    r"((grand|sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|итого|somme"
    r"|totalg[eé]n[eé]ral"
    r"|합계|총계|총합계?|소계|계|合計|合计|総計|总计)(\(.*\))?:?"
)
_GROUP_TOTALS = "{} Total", "{} Ergebnis", "Total {}", "{} 요약", "{} 集計"
"""How Excel heads the subtotal of a group."""
_EVERY = re.compile(r"(?i)(all|alle|tous)\b|전체")
_SUMMARIES = re.compile(r"(average|avg|mean|median|min|max|count|평균):?")
_A_NOTE = re.compile(
    r"(?i)[*※†]|# |```|(notes?|sources?|quelle|주\d?|자료|출처|注)\s*[:)]|\(\d+ rows?( affected)?\)"
)
_WORDS_IN_A_NOTE = 3


def as_block(rows: Sequence[Sequence[str]], width: int, faults: list[str | None]) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * width
    cells = {str(at): pl.Series(cells, dtype=pl.String) for at, cells in enumerate(columns)}
    return pl.DataFrame(cells | {FAULT: pl.Series(faults, dtype=pl.String)})


def tidy(
    blocks: Iterable[pl.DataFrame],
    header: Header,
    columns: Sequence[str],
    labels: frozenset[str],
    findings: list[Finding],
) -> Iterator[Batch]:
    """At least one batch of these `columns`. Empty rows stay, unless they are the last."""
    held, place, group = None, dict[str, int](), None
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        place = place or {name: at for at, name in enumerate(header.names(block.width - 1))}
        block = block if held is None else pl.concat([held, block], rechunk=False)
        filled = (~is_empty(block.get_columns()[:-1])).arg_true()
        if following is None:
            last = filled.tail(_TAIL).to_list()
            block = block.head(_end_of_values(block, last, labels, findings))
        else:  # the last rows wait, as they may turn out to be the table's last
            cut = filled[-_TAIL] if len(filled) > _TAIL else 0
            block, held = block.head(cut), block.slice(cut)
        block = _only_rows(block, header, findings)
        totals = _group_totals(block, group, findings)
        group = block.item(-1, 0) if block.height else group
        block = _without(block, totals)
        yield {name: block.to_series(place[name]) for name in columns}


def is_empty(columns: Sequence[pl.Series]) -> pl.Series:
    """For each row, whether all of its cells are blank."""
    columns = sorted(columns, key=lambda cells: not cells.dtype.is_numeric())  # the quickest first
    suspects = _is_blank(columns[0]).arg_true()
    for cells in columns[1:]:
        if suspects.is_empty():
            break
        suspects = suspects.filter(_is_blank(cells.gather(suspects)))
    return pl.repeat(False, len(columns[0]), eager=True).scatter(suspects, True)


def _is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype not in (pl.String, pl.Categorical):
        return cells.is_null()
    return (cells.cast(pl.String).str.strip_chars() == "").fill_null(True)


def _only_rows(block: pl.DataFrame, header: Header, findings: list[Finding]) -> pl.DataFrame:
    faults, first = block[FAULT].drop_nulls(), block.to_series(0)
    if (faults != BLANK_LINE).any():
        raise ValueError(faults.filter(faults != BLANK_LINE)[0])
    if len(faults):
        block = block.filter(pl.col(FAULT).is_null())
        first = block.to_series(0)
    suspects = first.is_in([*header.cells[:1], *_SUBTOTALS]).arg_true()
    skipped = []
    # Joined files repeat their names now and then, but not in most rows.
    for at in suspects if len(suspects) < len(block) / 4 and block.width > 2 else ():
        cells = _cells(block, at)
        if cells[: len(header.cells)] == header.cells:
            findings.append(Finding("layout", None, "Skipped the rows that repeat the names."))
            skipped.append(at)
        elif cells[0] in _SUBTOTALS:
            findings.append(Finding("layout", None, f"Skipped the rows headed {cells[0]!r}."))
            skipped.append(at)
    return _without(block, skipped)


def _group_totals(block: pl.DataFrame, group: str | None, findings: list[Finding]) -> list[int]:
    """The rows such as "East Total" right below "East". `group` heads the row before the block."""
    first = block.to_series(0)
    suspects = first.str.contains("|".join(form.format("") for form in _GROUP_TOTALS))
    if block.width == 2 or not suspects.any():
        return []
    above = first.shift(1, fill_value=group)
    heads = (pl.format(form, pl.lit(above)) == pl.lit(first) for form in _GROUP_TOTALS)
    headed = pl.select(pl.any_horizontal(heads)).to_series().arg_true()
    if totals := [at for at in headed if not has_words(_cells(block, at)[1:])]:
        findings.append(Finding("layout", None, "Skipped the rows that have a group's subtotal."))
    return totals


def _without(block: pl.DataFrame, rows: list[int]) -> pl.DataFrame:
    return block.filter(~pl.int_range(pl.len()).is_in(rows)) if rows else block


def _end_of_values(
    block: pl.DataFrame, last: list[int], known: frozenset[str], findings: list[Finding]
) -> int:
    """`last` has the places of the last few rows that are not empty."""
    skipped, labels = [], [plain_spelling(_label(_cells(block, at))) for at in last]
    has_totals = any(map(_TOTALS.fullmatch, labels[-4:]))
    while len(last) > 1 and _label(_cells(block, last[-1])).lower() not in known:
        label = labels.pop()
        is_total = _TOTALS.fullmatch(label) or (has_totals and _SUMMARIES.fullmatch(label))
        if not (_is_totals(block, last[-1]) if is_total else _is_note(block, last)):
            break
        skipped.append(" ".join(filter(None, _cells(block, last.pop()))))
    if skipped:
        message = (
            f"Skipped {counted(len(skipped), 'row')} of totals or notes below the table: "
            f"{listing(skipped[::-1], 3)}."
        )
        findings.append(Finding("layout", None, message))
    if block.width == 2 and not skipped:  # in one column, a blank that is written as such is a row
        last += block[FAULT].is_null().arg_true().tail(1).to_list()
    return max(last, default=-1) + 1


def _is_totals(block: pl.DataFrame, at: int) -> bool:
    """A category of that name would be in other rows too, or have other words beside it."""
    cells = _cells(block, at)
    others = [cell for cell in cells[1:] if not _TOTALS.fullmatch(plain_spelling(cell))]
    if all(cells) and has_words([cell for cell in others if not _EVERY.match(cell)]):
        return False
    column = block.to_series(cells.index(label := _label(cells))).head(at)
    return block.width > 2 and not (column.str.strip_chars() == label).any()


def _is_note(block: pl.DataFrame, last: list[int]) -> bool:
    at = last[-1]
    cells, is_ragged = _cells(block, at), block[FAULT][at] is not None
    n_filled, label = sum(map(bool, cells)), _label(cells)
    if n_filled > 1 and not is_ragged:
        return False
    above = block.to_series(cells.index(label)).head(last[max(len(last) - 6, 0)] + 1).tail(_TAIL)
    is_set_off = _is_set_off(block, last[-6:])
    if _A_NOTE.match(label):
        # Alone in its table, a column of text may hold anything.
        may_be_value = (
            block.width == 2 and label[0] != "(" and has_words(above.drop_nulls().to_list())
        )
        return (is_set_off or not may_be_value) and not above.str.starts_with(label[0]).all()
    if block.width == 2 or not any(map(str.isalpha, label)):
        return False
    is_wordy = len(label.split()) >= _WORDS_IN_A_NOTE and not above.str.contains(" ").any()
    is_wordy &= cells[0] == label or not _is_blank(above).all()  # or else a column of remarks
    return (is_set_off and (n_filled == 1 or " " in label)) or (is_wordy and n_filled == 1)


def _is_set_off(block: pl.DataFrame, last: list[int]) -> bool:
    """Whether an empty row parts the last of these from the nearest row of values above it."""
    for later, earlier in pairwise(last[::-1]):
        if later - earlier > 1:
            return True
        cells = _cells(block, earlier)
        is_row = block[FAULT][earlier] is None and sum(map(bool, cells)) >= min(len(cells), 2)
        if is_row and not _TOTALS.fullmatch(plain_spelling(_label(cells))):
            break
    return False


def _cells(block: pl.DataFrame, at: int) -> list[str]:
    return [(cell or "").strip() for cell in block.row(at)[:-1]]


def _label(cells: list[str]) -> str:
    return next(filter(None, cells), "")
