"""A clean table, and the means to save it as people do."""

import csv
import io
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import xlsxwriter
from polars.testing import assert_frame_equal

import sapwood


def houses(n_rows=60, seed=0):
    random = np.random.default_rng(seed)
    area, price = random.integers(30, 200, n_rows), random.uniform(500, 2e6, n_rows).round(2)
    days = random.integers(0, 1500, n_rows).tolist()
    return pl.DataFrame(
        {
            "town": random.choice(["São Paulo", "Köln", "New York"], n_rows),
            "area": area,
            "price": price,
            "change": random.normal(size=n_rows).round(2),
            "sold": [date(2020, 1, 1) + timedelta(day) for day in days],
            "garden": random.random(n_rows) < 0.5,
            "zip": random.choice(["00501", "501", "10001"], n_rows),
        }
    )


def rows_of(table, **spellings):
    """The names and the cells as text. A function spells each column that is named."""
    spell = [spellings.get(name, str) for name in table.columns]
    rows = [
        ["" if cell is None else way(cell) for way, cell in zip(spell, row, strict=True)]
        for row in table.iter_rows()
    ]
    return [list(table.columns), *rows]


def as_csv(rows, separator=",", end="\n", **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return buffer.getvalue()


def save(folder, contents, name="table.csv"):
    contents = as_csv(contents) if isinstance(contents, list) else contents
    (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder / name


def save_workbook(path, sheets, prepare=lambda sheet: None):
    formats = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm", timedelta: "[h]:mm"}
    with xlsxwriter.Workbook(path) as book:
        formats = {kind: book.add_format({"num_format": code}) for kind, code in formats.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            prepare(sheet)
            for at, row in enumerate(rows):
                for column, cell in enumerate(row):
                    sheet.write(at, column, cell, formats.get(type(cell)))
    return path


def assert_reads_as(source, expected, **options):
    found = sapwood.read_table(source, **options)
    found = pl.DataFrame([c.cast(pl.String) if c.dtype == pl.Categorical else c for c in found])
    assert_frame_equal(found, expected, check_exact=True)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))
