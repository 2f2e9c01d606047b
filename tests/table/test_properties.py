"""Random tables in random dialects read back as they were, and random bytes break nothing."""

import contextlib
import csv
import gzip
import io
import json
import random
import time
import warnings
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from storage.files import rewrite_document
from table_files import as_csv, assert_reads_as, german, houses, rows_of, save, save_workbook

import sapwood
from sapwood._cli.main import main
from sapwood._table.cells.kinds import KIND_OF_STYLE, KINDS
from sapwood._table.formats import delimited, text

WORDS = ["red", 'a "b"', "c,d", "e;f", "it's", "서울", "naïve", "=sum", "p|q", "#tag"]
SECONDS = 3


def random_column(draw, n_rows, commas, order):
    """Values and their spelling. The first value leaves no doubt of the style."""

    def many(first, make):
        return [first, *(None if draw.random() < 0.1 else make() for _ in range(n_rows - 1))]

    def money(value):
        digits = german(abs(value)) if commas else f"{abs(value):,.2f}"
        return (minus if value < 0 else "{}").format(affix.format(digits))

    affix, minus = draw.choice(["{}", "${}", "{} €", "{}원", "{} kg"]), draw.choice(["-{}", "({})"])
    start, truths = datetime(1990, 1, 25, 13, 5), draw.choice(["no yes", "FALSE TRUE", "N Y"])
    return draw.choice(
        [
            lambda: (many(7, lambda: draw.randint(-(10**18), 10**18)), str),
            lambda: (many(0.25, lambda: draw.randint(-(10**8), 10**8) / 100), money),
            lambda: (
                many(0.5, lambda: draw.gauss() * 10.0 ** draw.randint(-9, 9)),
                lambda value: repr(value).replace(".", "," if commas else "."),
            ),
            lambda: (
                many(start.date(), lambda: date(1990, 1, 1) + timedelta(draw.randrange(20_000))),
                f"{{:{order}}}".format,
            ),
            lambda: (
                many(start, lambda: start + timedelta(seconds=draw.randrange(10**9))),
                f"{{:{order} {draw.choice(['%T', '%I:%M:%S %p'])}}}".format,
            ),
            lambda: (
                [True, *many(False, lambda: draw.random() < 0.5)[:-1]],
                truths.split().__getitem__,
            ),
            lambda: (many("red", lambda: draw.choice(WORDS)), str),
            lambda: (many("007", lambda: f"{draw.randrange(999):03}"), str),
        ]
    )()


@pytest.mark.parametrize("seed", range(150))
def test_a_random_table_in_a_random_dialect_reads_back(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    n_rows, commas = draw.choice([2, 5, 40, 300]), draw.random() < 0.5
    order = draw.choice(["%F", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
    columns = {"key": (list(range(n_rows)), str)}
    for at in range(draw.randint(1, 6)):
        columns[f"{draw.choice(WORDS)} {at}"] = random_column(draw, n_rows, commas, order)
    table = pl.DataFrame({name: values for name, (values, _) in columns.items()})
    rows = rows_of(table, **{name: spell for name, (_, spell) in columns.items()})
    above = draw.choice([[], [["Report"]], [["A report"], []]])
    below = draw.choice([[], [[]], [[], ["Source: a survey"]]])
    data = as_csv(
        above + rows + below,
        draw.choice(",;\t|"),
        draw.choice(["\n", "\r\n", "\r"]),
        quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"]))
    if draw.random() < 0.5:
        monkeypatch.setattr(text, "BLOCK", 2000)
        monkeypatch.setattr(delimited, "BLOCK", 2000)
    assert_reads_as(save(tmp_path, gzip.compress(data) if seed % 5 == 0 else data), table)


def for_a_while():
    """A seeded generator for each trial, for a few seconds."""
    end, seed = time.monotonic() + SECONDS, 0
    while time.monotonic() < end or seed < 20:
        yield random.Random(seed := seed + 1)


@contextlib.contextmanager
def at_worst_a_message(given):
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except ValueError as error:
        assert type(error) is ValueError, given  # noqa: PT017 - and not one from a library's depths
    except BaseException as error:
        error.add_note(repr(given)[:2000])
        raise


@pytest.fixture(scope="module")
def model():
    return sapwood.compare(houses(), "price", models="random forest").models["random forest"]


def test_fuzz_of_the_column_parsers(model):
    pieces = [*"0123456789" * 3, *".,-+/:()%$€e T'\0\n", "2024", "12", "9" * 20, "jan", "PM", "㎡"]
    pieces += ["NA", "inf", "٣", "년", "Z", "yes", "e999", "²", "-01-01", "10:30"]
    for draw in for_a_while():
        shape = draw.choices(pieces, k=draw.randint(1, 7))
        cells = [
            "".join(draw.choice(pieces) if draw.random() < 0.2 else piece for piece in shape)
            for _ in range(draw.choice([1, 3, 40]))
        ]
        types = draw.choice([None, {"x": draw.choice([*KINDS, *KIND_OF_STYLE])}])
        with at_worst_a_message((cells, types)):
            assert sapwood.read_table({"x": cells}, types=types).height == len(cells)
        new = houses(len(cells)).with_columns(pl.Series(draw.choice(houses(1).columns), cells))
        with at_worst_a_message(new.to_dict(as_series=False)):
            assert len(model.predict(new)) == len(cells)


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.choice([1, 1, 3, 20])):
        at = draw.randrange(len(data) + 1)
        data[at : at + draw.choice([0, 1, 1, 50])] = draw.choice(
            [b"", b'"', b",", b"\n", b"\n\n", b"\0", b";", draw.randbytes(1)]
        )
    return bytes(data)


def test_fuzz_of_the_file_readers(tmp_path):
    table, parquet = houses(8), io.BytesIO()
    table.write_parquet(parquet)
    book = save_workbook(tmp_path / "book", {"a": rows_of(table)}).read_bytes()
    plain = table.write_csv().encode()
    files = [*[plain] * 4, gzip.compress(plain), table.write_ndjson().encode(), book]
    for draw in for_a_while():
        data = damaged(draw.choice([*files, parquet.getvalue()]), draw)
        with at_worst_a_message(data):
            assert sapwood.read_table(save(tmp_path, data)).height < 100


def places_in(node):
    for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(inner, dict | list):
            yield from places_in(inner)


def test_fuzz_of_the_model_loader(tmp_path, capsys):
    """The checksum is mended after each change, so that the change is read."""
    models = list(sapwood.compare(houses(), "garden").models.values())
    table, file = save(tmp_path, rows_of(houses(5))), tmp_path / "model"
    values = [None, -1, 0, 10**9, 0.5, "x", "text", [], {"tuple": []}, {"float": "nan"}, True]
    for draw in for_a_while():

        def change(document, draw=draw):
            places = list(places_in(document["model"]))
            (node, key), (other, other_key) = draw.sample(places, 2)
            if draw.random() < 0.5:
                node[key] = draw.choice(values)
            else:
                node[key], other[other_key] = json.loads(json.dumps([other[other_key], node[key]]))

        sapwood.save(draw.choice(models), file)
        rewrite_document(file, change)
        if draw.random() < 0.1:
            file.write_bytes(damaged(file.read_bytes(), draw))
        status, (out, err) = main(["predict", str(file), str(table)]), capsys.readouterr()
        assert (status, len(out.splitlines())) == (0, 6) or err.startswith("sapwood: error")
