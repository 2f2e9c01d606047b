"""A file as people save it reads as the clean one does, or else is refused with the cause."""

import csv
import gzip
import io
import json
import sys
import zipfile
from datetime import datetime, time, timedelta

import pandas as pd
import polars as pl
import pytest
from table_files import as_csv, assert_reads_as, houses, rows_of, save, save_workbook

import sapwood
from sapwood._table import limits
from sapwood._table.formats import delimited, records, text

CLEAN = houses()
NAMES, *BODY = ROWS = rows_of(CLEAN)
TYPED = [NAMES, *map(list, CLEAN.iter_rows())]
BLANKS = [""] * len(NAMES)
KOREAN = pl.DataFrame({"지역": ["서울 강남구", "부산 해운대구"] * 10, "매출 (원)": range(20)})


def padded(*cells):
    return [*cells, *BLANKS][: len(NAMES)]


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(text, "BLOCK", 300)
        monkeypatch.setattr(delimited, "BLOCK", 300)


LAYOUTS = {
    "title": [["Sales in 2024"], [], *ROWS],
    "title without a gap": [["Sales"], *ROWS],
    "padded title": [padded("Sales, by town"), BLANKS, *ROWS],
    "title that is a name": [padded("price"), *ROWS],
    "details": [padded("Exported", "2024-01-02"), padded("Rows", "60"), *ROWS],
    "groups": [padded("Place", "Size", "Money", "", "Other"), *ROWS],
    "units": [NAMES, padded("", "m²", "USD", "%"), *BODY],
    "one unit": [NAMES, padded("", "-", "$", "-"), *BODY],
    "empty rows": [[], NAMES, BLANKS, *BODY[:5], [], ["  "], BLANKS, *BODY[5:], BLANKS, [], BLANKS],
    "empty columns": [["", *row[:2], "", *row[2:], "", ""] for row in ROWS],
    "totals": [*ROWS, padded("Total", "123", "456.7")],
    "Korean totals": [*ROWS, BLANKS, padded("합 계", "123", "456.7")],
    "totals and mean": [*ROWS, padded("Sum:", "123"), padded("Average", "2")],
    "bare sums": [*ROWS, padded("", str(CLEAN["area"].sum()), f"{CLEAN['price'].sum():.2f}")],
    "subtotals": [*ROWS[:9], padded("Subtotal", "1"), *ROWS[9:], padded("Grand Total", "2")],
    "French totals": [*ROWS, padded("Total général", "123", "456.7")],
    "totals of all": [*ROWS, ["Total", *"1234", "All", "all codes"]],
    "group totals": [NAMES, *(r for row in BODY for r in (row, padded(f"{row[0]} Total", "1")))],
    "sqlcmd": [NAMES, ["-" * len(name) for name in NAMES], *BODY, [], ["(60 rows affected)"]],
    "footnote": [*ROWS, ["* Prices are provisional"]],
    "footnotes": [*ROWS, [], ["Compiled by the land office"], padded("Source: a survey")],
    "joined files": [*ROWS[:20], NAMES, *ROWS[20:]],
    "stray spaces": [[f" {cell} " for cell in row] for row in ROWS],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout, any_blocks):
    assert_reads_as(save(tmp_path, LAYOUTS[layout]), CLEAN)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_in_a_workbook(tmp_path, layout):
    assert_reads_as(save_workbook(tmp_path / "book.xlsx", {"a": LAYOUTS[layout]}), CLEAN)


DIALECTS = {
    "semicolons": as_csv(ROWS, ";"),
    "tabs": as_csv(ROWS, "\t"),
    "bars": as_csv(ROWS, "|"),
    "Windows": as_csv(ROWS, end="\r\n"),
    "old Mac": as_csv(ROWS, end="\r"),
    "no last line end": as_csv(ROWS).rstrip(),
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "quoted and spaced": as_csv(ROWS, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "single quotes": as_csv(ROWS, quoting=csv.QUOTE_ALL, quotechar="'"),
    "announced": "sep=;\n" + as_csv(ROWS, ";"),
    "comments": "# made by hand, with care; and love\n" + as_csv(ROWS),
    "separator after each row": as_csv([NAMES]) + as_csv([[*row, ""] for row in BODY]),
    "separator after the names": as_csv([[*NAMES, ""]]) + as_csv(BODY),
    "psql": as_csv([NAMES, ["-----+----"], *BODY, ["(60 rows)"]], "|").replace("|", " | "),
    "Markdown": as_csv([["", *row, ""] for row in [NAMES, ["---"] * 7, *BODY]], "|"),
    "gzip": gzip.compress(as_csv(ROWS, ";").encode()),
    **{
        encoding: as_csv(ROWS, "\t").encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(tmp_path, dialect, any_blocks):
    assert_reads_as(save(tmp_path, DIALECTS[dialect], "no [suffix]*"), CLEAN)


@pytest.mark.parametrize("encoding", ["cp949", "utf-16", "utf-8"])
def test_korean(tmp_path, encoding, capsys):
    assert_reads_as(save(tmp_path, as_csv(rows_of(KOREAN)).encode(encoding)), KOREAN, verbose=True)
    assert f"encoded in {encoding}, separated by commas" in capsys.readouterr().out


def test_a_korean_header_over_numbers(tmp_path):
    table = pl.DataFrame({"면적": range(99), "가격": range(99)})
    assert_reads_as(save(tmp_path, as_csv(rows_of(table)).encode("cp949")), table)


def test_guesses_can_be_overruled(tmp_path):
    file = save(tmp_path, as_csv([["a", "b"], ["1", "2"], *ROWS], " ").encode("mac_roman"))
    assert_reads_as(file, CLEAN, encoding="mac_roman", separator="space", header_row=3)
    unnamed = CLEAN.rename({name: f"Unnamed: {at}" for at, name in enumerate(NAMES)})
    assert_reads_as(save(tmp_path, BODY), unnamed, header_row=0)


def test_standard_input(monkeypatch):
    parquet = io.BytesIO()
    CLEAN.write_parquet(parquet)
    for data in (DIALECTS["gzip"], DIALECTS["utf-16"], parquet.getvalue()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert_reads_as("-", CLEAN)


def test_formats_with_types_and_frames(tmp_path, any_blocks, monkeypatch):
    monkeypatch.setattr(records, "_CELLS_IN_A_BATCH", 50)
    CLEAN.write_parquet(tmp_path / "parquet")
    CLEAN.write_ndjson(tmp_path / "lines")
    CLEAN.write_json(tmp_path / "array")
    save_workbook(tmp_path / "book", {"a": TYPED})
    for name in ("parquet", "lines", "array", "book"):
        assert_reads_as(tmp_path / name, CLEAN)
    as_text = pd.DataFrame(BODY, columns=NAMES)
    for frame in (CLEAN, CLEAN.to_pandas(), as_text, CLEAN.to_dicts(), CLEAN.to_arrow()):
        assert_reads_as(frame, CLEAN)


def test_json_with_late_keys_mixed_types_and_nesting(tmp_path, any_blocks):
    rows = [{"a": at} for at in range(99)] + [{"a": "1,200", "b": {"c": 2**53 + 1}}]
    expected = pl.DataFrame({"a": [*range(99), 1200], "b.c": [None] * 99 + [2**53 + 1]})
    assert_reads_as(save(tmp_path, "\n".join(map(json.dumps, rows))), expected)


def test_json_as_python_writes_it(tmp_path):
    rows = [{"a": a, "b": 'NaN "Infinity"'} for a in (1.5, float("nan"), -float("inf"))]
    expected = pl.DataFrame({"a": [1.5, None, -float("inf")], "b": ['NaN "Infinity"'] * 3})
    assert_reads_as(save(tmp_path, "\n".join(map(json.dumps, rows))), expected)
    assert_reads_as(save(tmp_path, json.dumps(rows)), expected)


@pytest.mark.parametrize("names", [["2019", "2020", "2021"], ["1st floor", "area", "price"]])
def test_names_with_digits_below_details(tmp_path, names):
    rows = [["Source", "Eurostat", "", "", ""], ["land", "code", *names], *[[*"xy579"]] * 4]
    found = sapwood.read_table(save(tmp_path, rows))
    assert (found.columns, found.height) == (rows[1], 4)


def test_sheets(tmp_path):
    sheets = {"Notes": [["Read me"]], "Sales 2024": TYPED, "지역": rows_of(KOREAN)}
    book = save_workbook(tmp_path / "book.xlsx", sheets)
    assert_reads_as(book, CLEAN)
    assert_reads_as(book, CLEAN, sheet="sales2024")
    assert_reads_as(book, KOREAN, sheet=3)
    with pytest.raises(ValueError, match=r"no sheet 'x'.*'Notes', 'Sales 2024'"):
        sapwood.read_table(book, sheet="x")


def test_a_workbook_s_own_types(tmp_path):
    when, span = datetime(2024, 1, 2, 3, 4), timedelta(hours=36)
    rows = [["group", "exact", "typed", "late", "when", "clock", "span"]]
    rows += [
        ["a" if at < 2 else "b", 1.234, "1,5", 1 / 3, when, time(3, 4), span] for at in range(4)
    ]
    rows[2][0], rows[-1][3] = None, "$2"
    book = save_workbook(tmp_path / "b.xlsx", {"a": rows}, lambda s: s.merge_range("A2:A3", "a"))
    found = sapwood.read_table(book)
    assert found.row(1) == ("a", 1.234, 1.5, 1 / 3, when, time(3, 4), span)
    assert found["late"][-1] == 2


def test_blank_repeated_and_odd_names(tmp_path):
    names = ["", "a", "a", "a.1", " size[cm] ", "^a$", "*", "a b", "a_b", "fault"]
    found = sapwood.read_table(save(tmp_path, [names, *[list("0123456789")] * 3]))
    assert found.columns == ["Unnamed: 0", "a", "a.2", "a.1", "size[cm]", *names[5:]]
    assert found.row(0) == tuple(range(10))


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ("a;b\n1,5;2\n", {"a": [1.5], "b": [2]}),
        ("a\n1,5\n\n2,25\n\n", {"a": [1.5, None, 2.25]}),
        ('a\n1\n""\n', {"a": [1, None]}),
        (",a\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ("0,1\n5,7\n", {"0": [5], "1": [7]}),
        (
            "Title,,\nland,2019,2020\nx,1,2\ny,3,4\n",
            {"land": ["x", "y"], "2019": [1, 3], "2020": [2, 4]},
        ),
        ("Report,Sales\nBy,me\n\nx,y\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ('a,b\n1,5" nail\n2,6" nail\n3,x\n', {"a": [1, 2, 3], "b": ['5" nail', '6" nail', "x"]}),
        ('a,b\n1,"x,\r\n""y"""\n2,\n', {"a": [1, 2], "b": ['x, "y"', None]}),
        ("a,b\nTotal,1\nx,2\nTotal,3\n", {"a": ["Total", "x", "Total"], "b": [1, 2, 3]}),
        ("a,b\nx,1\nx,2\ny,\n", {"a": ["x", "x", "y"], "b": [1, 2, None]}),
        ("a,b\nx,t\ny,o\nn,n\n", {"a": ["x", "y", "n"], "b": ["t", "o", "n"]}),
        ("a,b\nx^y,1\n", {"a": ["x^y"], "b": [1]}),
        ("a,b,c\nBP,UK,1\nTotal,FR,2\n", {"a": ["BP", "Total"], "b": ["UK", "FR"], "c": [1, 2]}),
        ("a,b\nx,1\n,\ny,2\nz,\n", {"a": ["x", "y", "z"], "b": [1, 2, None]}),
        ("a,b\n1,\n,call back later\n", {"a": [1, None], "b": [None, "call back later"]}),
        ("a\nhello\n*sigh* fine\n", {"a": ["hello", "*sigh* fine"]}),
        ("a\nhello\nNote: call me\n", {"a": ["hello", "Note: call me"]}),
        ("a\n1\n2\nSource: me\n", {"a": [1, 2]}),
        ("a\nx;y\nz\nu;v;w\n", {"a": ["x;y", "z", "u;v;w"]}),
        ('a\n"say ""hi"" , then"\n"" \nb\n', {"a": ['say "hi" , then', None, "b"]}),
        ("#,a\n1,5\n2,7\n3,9\nSource: me\n", {"#": [1, 2, 3], "a": [5, 7, 9]}),
        ("Preis, netto;Menge, kg\n1,5;2,5\n", {"Preis, netto": [1.5], "Menge, kg": [2.5]}),
        ('"a"\t"b"\n"1"\t5\t"x"\n', {"Unnamed: 0": [1], "a": [5], "b": ["x"]}),
        (
            ",a,b\np,,u\nq,v,w\nr,v,w\n",
            {"Unnamed: 0": ["p", "q", "r"], "a": [None, "v", "v"], "b": ["u", "w", "w"]},
        ),
    ],
)
def test_small_tables_lose_nothing(tmp_path, contents, expected):
    assert_reads_as(save(tmp_path, contents), pl.DataFrame(expected))


@pytest.mark.parametrize("row", [",<5,<5", "Bob,(none),(none)", ",USD 5,USD 6", ",R$ 5,R$ 6"])
def test_an_odd_first_row_is_not_taken_for_units(tmp_path, row):
    assert sapwood.read_table(save(tmp_path, f"a,b,c\n{row}\n" + "x,1,2\n" * 9)).height == 10


def test_a_word_after_an_empty_row_is_not_taken_for_a_name(tmp_path):
    file = save(tmp_path, "name,score\n" + "x,1\n" * 3 + "\ny,absent\n" + "z,2\n" * 30)
    found = sapwood.read_table(file)
    assert (found.columns, found.height) == (["name", "score"], 34)


def test_a_workbook_s_numbers_are_in_no_doubt_among_text(tmp_path):
    rows = [["a", "b", "c"], [1.234, -2.345, "1,5"], ["n/a", "0,5", "2,5"]]
    expected = pl.DataFrame({"a": [1.234, None], "b": [-2.345, 0.5], "c": [1.5, 2.5]})
    assert_reads_as(save_workbook(tmp_path / "book.xlsx", {"a": rows}), expected)


@pytest.mark.parametrize("row", [0, 30, 59])
@pytest.mark.parametrize(
    "change", [lambda row: row[:-1], lambda row: [*row, ""], lambda row: row[1:2]]
)
def test_a_ragged_row_is_reported_with_its_line(tmp_path, row, change, any_blocks):
    rows = [["A title"], NAMES, *BODY[:row], change(BODY[row]), *BODY[row + 1 :]]
    with pytest.raises(ValueError, match=f"line {row + 3} has {len(change(BODY[row]))} cell"):
        sapwood.read_table(save(tmp_path, rows))


def test_a_late_cell_counts_as_an_early_one_does(tmp_path, any_blocks):
    late = {"code": "007", "half": "0.5", "money": "$1,200", "day": "13/02/2024", "gap": "4"}
    early = ["7", "1", "3", "2024-01-01", ""]
    found = sapwood.read_table(save(tmp_path, [list(late), *[early] * 999, list(late.values())]))
    assert found.row(0) == ("7", 1.0, 3, datetime(2024, 1, 1).date(), None)
    assert found.row(-1) == ("007", 0.5, 1200, datetime(2024, 2, 13).date(), 4)


@pytest.mark.parametrize(
    ("contents", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b"\n ,\n", {}, "is empty"),
        (b"1.5,7\n2.5,3\n", {}, "--header-row 0"),
        (b"a,b\n1,2\n", {"header_row": 9}, "no row 9"),
        (b"a,b\n" * 300, {"header_row": 250}, "first 200 rows"),
        (b'a,b\n1,"2\n3,4\n', {}, "quotation mark on line 2"),
        (b"a,b\n1,\xe9\n", {"encoding": "utf-8"}, "--encoding"),
        (b"a,b\n1,2\n", {"encoding": "hex"}, "not the name of an encoding"),
        (b"a,b\n1,2\n", {"separator": "::"}, "one character"),
        (b"a,b\n1,2\n", {"sheet": "x"}, "not a workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", {}, "not Parquet, a workbook, or text"),
        (b"PAR1\x15 cut short", {}, "damaged"),
        (b"PK\x03\x04 cut short", {}, "not a workbook that can be opened"),
        (DIALECTS["gzip"][:-20], {}, "cut short"),
        (b'{"a": 1}\n{"a": \n', {}, "damaged"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, contents, options, cause):
    with pytest.raises(ValueError, match=rf"Cannot read .*table\.csv: .*{cause}"):
        sapwood.read_table(save(tmp_path, contents), **options)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (lambda: "a," * limits.MOST_COLUMNS + "a\n", "100,001 columns"),
        (lambda: "a,b\n" + "1,2\n" * 500 + "1," + "x" * 1_000_001 + "\n", "longer than the limit"),
        (lambda: 'a,b\n1,"' + "x\n" * 600_000, "never closed"),
        (lambda: json.dumps({"a": "x" * 1_000_001}), "longer than the limit"),
        (lambda: gzip.compress(b"x" * 2**20) * 2000, "line is longer"),
    ],
)
def test_limits(tmp_path, contents, cause):
    with pytest.raises(ValueError, match=cause):
        sapwood.read_table(save(tmp_path, contents()))


def test_limits_on_expanded_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_ANY_FILE_MAY_EXPAND_TO", 10**5)
    with zipfile.ZipFile(tmp_path / "book", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 10**6)
    for file in (tmp_path / "book", save(tmp_path, gzip.compress(b"a,b\n" * 10**6))):
        with pytest.raises(ValueError, match="expands to over 200 times"):
            sapwood.read_table(file)
    monkeypatch.setattr(limits, "_half_the_memory", lambda: 10**6)
    pl.DataFrame({"a": [0] * 10**6}).write_parquet(tmp_path / "zeros")
    with pytest.raises(ValueError, match="half of this machine's memory"):
        sapwood.read_table(tmp_path / "zeros")


def test_a_stray_cell_in_a_sheet_s_far_corner(tmp_path):
    book = save_workbook(tmp_path / "b", {"a": TYPED}, lambda sheet: sheet.write("XFD1048576", 1))
    with pytest.raises(ValueError, match=r"limit.*100000000"):
        sapwood.read_table(book)


@pytest.mark.parametrize("row", [-1, -3, "1", 1.5])
def test_a_header_row_that_is_no_count_is_refused(tmp_path, row):
    with pytest.raises(ValueError, match="header_row counts from 1"):
        sapwood.read_table(save(tmp_path, ROWS), header_row=row)


def test_types_may_name_a_column_by_the_number_that_heads_it(tmp_path):
    table = sapwood.read_table(save(tmp_path, b"0,1\n7,8\n5,6\n"), types={0: "category"})
    assert table.rows() == [("7", 8), ("5", 6)]
