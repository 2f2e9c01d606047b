"""New rows, read batch by batch as a model's training rows were."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood._core.arrays import Floats, Integers
from sapwood._table.cells import numbers
from sapwood._table.cells.kinds import KIND_OF_STYLE, Reading, Study, kind_of, unreadable
from sapwood._table.cells.styles import STYLES, WORDING, Evidence, proven_style, settle, type_flag
from sapwood._table.cells.vocabulary import Vocabulary
from sapwood._table.cells.words import as_text, truth_of
from sapwood._table.columns import UNSEEN, TableColumn, as_floats, usual_values
from sapwood._table.drift import drift, far_bounds
from sapwood._table.findings import Finding, counted, listing
from sapwood._table.gathering import read_plain
from sapwood._table.names import find_columns, with_twins
from sapwood._table.reading import asked_types
from sapwood._table.sheet import Batch, Options, Sheet

_SAMPLE, _EXAMPLES = 1000, 1000
_MANY_UNREAD = 20


@dataclass(frozen=True)
class Habits:
    """How the training file was written, which settles what a few new rows leave open."""

    separator: str | None = None
    styles: tuple[str, ...] = ()
    twins: tuple[str, ...] = ()
    """The names that stood over several columns."""

    def check(self) -> None:
        if not all(isinstance(text, str) for text in (*self.styles, *self.twins)):
            raise ValueError("its record of the training file is malformed")


class Rows(NamedTuple):
    """Some rows as models take them."""

    values: Floats
    """A column for each of the model's, in which free text is NaN."""
    texts: Mapping[int, Sequence[str | None]]

    def take(self, rows: Integers | slice) -> "Rows":
        texts = {
            at: cells[rows] if isinstance(rows, slice) else [cells[row] for row in rows.tolist()]
            for at, cells in self.texts.items()
        }
        return Rows(self.values[rows], texts)


class NewRows:
    """Iterates over each batch's `Rows` and its cells as written, with the `carried` ones."""

    def __init__(
        self,
        sheet: Sheet,
        columns: Sequence[TableColumn],
        habits: Habits,
        options: Options,
        carried: Sequence[str] = (),
    ) -> None:
        self.sheet, self.habits = sheet, habits
        found = find_columns([column.name for column in columns], sheet.names)
        self.columns = dict(zip(found, columns, strict=True))
        self.carried = find_columns(carried, sheet.names)
        self._names = list(dict.fromkeys([*found, *self.carried])) or sheet.names[:1]
        self._notes: list[Finding] = []
        self._odd: dict[str, Counter[str]] = {name: Counter() for name in found}
        self._n_odd = Counter[str]()
        self._samples: dict[str, list[Floats]] = {name: [] for name in found}
        self._refuse_twins()
        first = list(islice(sheet.batches(self._names), 2))
        self._only = first if len(first) == 1 else None
        # Styles are settled, and the whole file is found sound, before any row is answered.
        self.styles = self._settle(self._asked_styles(options))

    def batches(self) -> Iterator[Batch]:
        return iter(self._only or self.sheet.batches(self._names))

    def __iter__(self) -> Iterator[tuple[Rows, Batch]]:
        for batch in self.batches():
            values = np.full((len(batch[self._names[0]]), len(self.columns)), np.nan, order="F")
            texts = {}
            for at, (name, column) in enumerate(self.columns.items()):
                if kind_of(batch[name]) == "object":
                    raise ValueError(_wrong_kind(column, str(batch[name].dtype)))
                if column.kind == "text":
                    texts[at] = as_text(batch[name]).to_list()
                else:
                    values[:, at] = self._encode(name, batch[name])
            yield Rows(values, texts), batch

    def has_only_ascii(self, names: Sequence[str]) -> bool:
        batches = self.sheet.batches(names) if names else ()
        columns = (as_text(cells) for batch in batches for cells in batch.values())
        return not any(cells.str.contains("[^[:ascii:]]").any() for cells in columns)

    def findings(self) -> list[Finding]:
        """What the user should know of the rows that have been read."""
        findings = self.sheet.notes() + self._notes
        for name, column in self.columns.items():
            count, examples = self._n_odd[name], [word for word, _ in self._odd[name].most_common()]
            if count and column.kind == "category":
                findings.append(unseen(column.name, count, examples))
            elif count:
                findings.append(unreadable(column.name, column.kind, count, examples))
            if (samples := self._samples[name]) and (moved := drift(column, np.concat(samples))):
                findings.append(moved)
        return findings

    def _refuse_twins(self) -> None:
        for name in set(with_twins(self.sheet.names)).intersection(self.columns):
            if self.columns[name].name not in self.habits.twins and not all(
                batch[name].equals(batch[f"{name}.1"])
                for batch in self.sheet.batches([name, f"{name}.1"])
            ):
                raise ValueError(f"Two different columns are named {name!r}. Remove one.")

    def _asked_styles(self, options: Options) -> dict[str, str]:
        asked = asked_types(options, self.sheet.names)
        for name, column in self.columns.items():
            kind = "category" if asked.get(name) == "code" else asked.get(name, column.kind)
            if KIND_OF_STYLE.get(kind, kind) != column.kind:
                raise ValueError(f"The model reads {name!r} as {column.kind}, and not as {kind}.")
        return {name: style for name, style in asked.items() if style in KIND_OF_STYLE}

    def _settle(self, styles: dict[str, str]) -> dict[str, str]:
        kinds = {name: column.kind for name, column in self.columns.items() if name not in styles}
        witnesses = {name: list[pl.Series]() for name, kind in kinds.items() if kind in STYLES}
        proven = set(styles.values())
        for batch in self.batches():
            for name, found in witnesses.items():
                if kind_of(batch[name]) in (None, "category"):
                    found += _witnesses(kinds[name], batch[name].cast(pl.String), proven)
        evidence = {
            name: Evidence.of(kinds[name], pl.concat(found).unique(maintain_order=True))
            for name, found in witnesses.items()
            if found
        }
        proven |= {proven_style(each) or "" for each in evidence.values()}
        return styles | {
            name: settle(
                name, each, proven, self.sheet.form.separator, partial(self._recall, name, each)
            )
            for name, each in evidence.items()
        }

    def _recall(
        self, name: str, evidence: Evidence, possible: list[str], usual: str | None
    ) -> str | None:
        """The style of the training file, if this one may well come from the same source."""
        column, separator = self.columns[name], self.sheet.form.separator
        shared = [style for style in self.habits.styles if style in possible]
        habit = (
            column.style if column.style in possible else shared[0] if len(shared) == 1 else None
        )
        if separator not in (None, self.habits.separator):
            habit = None
        if habit is not None and habit == usual:
            return habit
        if column.kind == "number":
            near = [style for style in possible if _is_near(column, evidence.parts[style])]
            if len(near) == 1 and (habit or not usual):
                return near[0]
        elif usual is not None:
            return usual
        if habit is not None:
            others = [type_flag(name, style) for style in possible if style != habit]
            message = (
                f"Read {evidence.disputed(possible)!r} in {name!r} with {WORDING[habit]}, as in "
                f"training. {' or '.join(others)} overrules that."
            )
            self._notes.append(Finding("reading", name, message))
        return habit or usual

    def _encode(self, name: str, cells: pl.Series) -> Floats:
        column = self.columns[name]
        if column.kind == "category":
            codes = column.encode(cells)
            self._count_odd(name, as_text(cells.filter(codes == UNSEEN)))
            return np.where(codes == UNSEEN, np.nan, codes)
        reading = _read_as(column, cells, self.styles.get(name))
        if reading.unread is not None:
            self._count_odd(name, reading.unread)
            if len(reading.unread) >= max(_MANY_UNREAD, reading.values.count()):
                raise ValueError(_wrong_kind(column, f"cells such as {reading.unread[0][:60]!r}"))
        values = as_floats(reading.values)
        if column.kind == "number":
            self._samples[name].append(usual_values(values, _SAMPLE))
        return values

    def _count_odd(self, name: str, cells: pl.Series) -> None:
        self._n_odd[name] += len(cells)
        if len(self._odd[name]) < _EXAMPLES:
            self._odd[name].update(cells.head(_EXAMPLES).to_list())


def unseen(name: str, count: int, examples: list[str]) -> Finding:
    message = (
        f"Column {name!r} has unseen categories in {counted(count, 'row')}, "
        f"treated as missing: {listing(examples, 3)}."
    )
    return Finding("unseen", name, message)


def _witnesses(kind: str, text: pl.Series, proven: set[str]) -> list[pl.Series]:
    plain = read_plain(text)
    if plain is None:
        return [Evidence.of(kind, Vocabulary("", text).text).witnesses()]
    if kind == "number" and plain.dtype == pl.Float64:
        proven.add(numbers.POINT)
    return []


def _is_near(column: TableColumn, plain: pl.Series) -> bool:
    below, above = far_bounds(column, 1)
    return bool(plain.cast(pl.Float64, strict=False).is_between(below, above).all())


def _read_as(column: TableColumn, cells: pl.Series, style: str | None) -> Reading:
    kind, held = column.kind, kind_of(cells)
    if held is None and style != numbers.COMMA and (plain := read_plain(cells)) is not None:
        cells, held = plain, kind_of(plain)
    # Among Python's objects a time has become its seconds.
    if held == kind or not cells.count() or {held, kind} == {"number", "time"}:
        return Reading(cells if cells.count() else cells.cast(pl.Null), kind)
    text = as_text(cells)
    if kind == "number" and set(column.quantiles) <= {1.0}:
        words = text.drop_nulls().unique().to_list()
        text = text.replace({w: str(int(t)) for w in words if (t := truth_of(w)) is not None})
    elif held not in (None, "category", "number"):
        raise ValueError(_wrong_kind(column, f"{held}s"))
    reading = Study(Vocabulary(column.name, text), kind).read(style or STYLES.get(kind, [""])[0])
    unit, known = reading.unit, column.unit
    if unit not in ("", known) and (known or (numbers.is_scaling(unit) and unit != "%")):
        raise ValueError(
            f"Column {column.name!r} is in {unit!r}, but in training it "
            f"{f'was in {known!r}' if known else 'had no unit'}. Convert it."
        )
    return reading


def _wrong_kind(column: TableColumn, found: str) -> str:
    special = {"boolean": "yes or no", "category": "categories", "text": "text"}
    what = special.get(column.kind, f"{column.kind}s")
    return f"Column {column.name!r} should hold {what}, not {found}."
