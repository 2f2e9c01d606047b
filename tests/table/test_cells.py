"""A column as people type it reads as the clean one does, or else the message names the flag."""

from datetime import date, datetime, time, timedelta

import polars as pl
import pytest
from table_files import as_csv, assert_reads_as, german, houses, rows_of, save

import sapwood

CLEAN = houses()


def column(tmp_path, cells, separator=",", **options):
    rows = [["n", "x"], *([at, cell] for at, cell in enumerate(cells))]
    return sapwood.read_table(save(tmp_path, as_csv(rows, separator)), **options)["x"].to_list()


def signed(form):
    return lambda number: form.format(-number) if number < 0 else str(number)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "spellings",
    [
        {"price": german, "change": german},
        {"price": lambda price: german(price).replace(".", "\u202f") + "\xa0€"},
        {"price": "${:,.2f}".format},
        {"price": " $ {:,.2f} ".format},
        {"price": lambda price: f"CHF {price:,.2f}".replace(",", "\u2019")},
        {"price": "{:,.2f}원".format, "area": "{}㎡".format},
        {"price": "{:.10E}".format, "area": "{} m²".format},
        {"area": lambda area: f"{area} kg" if area % 2 else str(area)},
        {"area": lambda area: "".join(chr(0xFF10 + int(digit)) for digit in str(area))},
        {"change": signed("({})")},
        {"change": signed("($ {})")},
        {"change": signed("{}-")},
        {"change": signed("\u2212{}")},
        {"change": "{:.0%}".format},
        *(
            {"sold": f"{{:{form}}}".format}
            for form in ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d"]
        ),
        *({"sold": f"{{:{form}}}".format} for form in ["%d %b %Y", "%d-%b-%y", "%A, %B %d, %Y"]),
        *({"sold": f"{{:{form}}}".format} for form in ["%y.%m.%d", "%d/%m/%y", "%F 00:00:00"]),
        {"sold": lambda day: f"{day.month}/{day.day}/{day.year % 100} 12:00 AM"},
        {"sold": lambda day: f"{day.year}. {day.month}. {day.day}."},
        {"sold": lambda day: f"{day.year}년 {day.month}월 {day.day}일 (월)"},
        *(
            {"garden": words.split().__getitem__}
            for words in ["no yes", "N Y", "FALSE TRUE", "아니오 예", "nein Ja", "X O", "0 yes"]
        ),
    ],
)
def test_spellings(tmp_path, spellings, separator):
    assert_reads_as(save(tmp_path, as_csv(rows_of(CLEAN, **spellings), separator)), CLEAN)


def test_a_frame_s_text_is_read_as_a_file_s():
    names, *rows = rows_of(CLEAN, price="${:,.2f}".format, sold="{:%d/%m/%Y}".format)
    frame = pl.DataFrame(rows, schema=names, orient="row")
    assert_reads_as(frame, CLEAN)
    assert_reads_as(frame.to_pandas(), CLEAN)


NOON = datetime(2024, 2, 1, 12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,200", "300"], [1200, 300]),
        (["1.200", "300"], [1.2, 300]),
        (["12,34,567", "$ -"], [1234567, 0]),
        (["1", "unknown", "N/A", "-", "#DIV/0!", "없음", "NaN", "2"], [1, *[None] * 6, 2]),
        (["inf", "-Infinity", "1"], [float("inf"), -float("inf"), 1]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["9,007,199,254,740,993", "NA"], [9007199254740993, None]),
        (["123456789012345678901", "123456789012345678902"], None),
        (["00501", "501", "NA"], ["00501", "501", None]),
        (["US", "NA", "FR", "na"], ["US", "NA", "FR", "NA"]),
        (["male ", "NA", "None"], ["male", None, "None"]),
        (["YES", "NA", "no", "y"], [True, None, False, True]),
        (["yes", "no", "unknown"], None),
        (["2", "4", "5+"], None),
        (["900", "1.2k", "3"], None),
        (["1 kg", "300 g"], None),
        (["2-door", "4-door"], None),
        (["15-Mar", "20-Mar"], None),
        (["Mar 15", "Apr 20"], None),
        (["32°F", "0°C", "50°F"], None),
        (["CHF 12.-", "CHF 3.50"], [12, 3.5]),
        (["1.200,- €", "-   €", "3,50- €"], [1200, 0, -3.5]),
        (["$    1,200", "$ -"], [1200, 0]),
        (["18446744073709551615", "18446744073709551614", "1", "2", "3"], None),
        (["01-FEB-24 12.00.00.000000 PM", "01-FEB-24 12.00.00 PM"], [NOON] * 2),
        (["Feb-24", "Feb 2024"], [NOON.date()] * 2),
        (["1.2.10", "1.3.11"], None),
        (["1 room", "2 rooms"], [1, 2]),
        (["São Paulo", "SÃO  PAULO", "Sa\u0303o Paulo", "SãoPaulo."], ["São Paulo"] * 4),
        (["1 2", "12", "a"], None),
        (["2024-02-01 12:00", "2024-02-01T13:00:00+01:00", "2024-02-01T12:00:00.000Z"], [NOON] * 3),
        (["Thu, 01 Feb 2024 07:00:00 -0500", "2024-02-01 오후 12:00"], [NOON] * 2),
        (["01.02.2024", "03.02.2024"], [date(2024, 2, 1), date(2024, 2, 3)]),
        (["2024-02", "Feb 2024", "February 1st, 2024", "1. Februar 2024"], [NOON.date()] * 4),
        (["1:05 PM", "00:00:30", "12:10 am"], [time(13, 5), time(0, 0, 30), time(0, 10)]),
        (["26:10", "0:30"], [timedelta(hours=26, minutes=10), timedelta(minutes=30)]),
    ],
)
def test_values(tmp_path, cells, expected):
    assert column(tmp_path, cells) == (expected or cells)


@pytest.mark.parametrize(
    ("cells", "separator", "cause", "kind", "first"),
    [
        (
            ["01/02/2024", "03/04/2024"],
            ",",
            "day first or the month first",
            "mdy",
            date(2024, 1, 2),
        ),
        (["13/02/2024", "13/02/2024"], ",", None, "dmy", date(2024, 2, 13)),
        (["1,234", "5,678"], ";", "'1,234' could have a decimal point", "decimal-comma", 1.234),
        (["1.234", "5.678"], ";", "'1.234' could have", "decimal-comma", 1234),
        (["1,234", "5,678"], "\t", "could have", "decimal-point", 1234),
        (["45323", "20240201"], ",", None, "date", NOON.date()),
        (["7", "8"], ",", None, "category", "7"),
        (["007", "8"], ",", None, "number", 7),
        (["aa", "AA", "AA"], ",", None, "code", "aa"),
    ],
)
def test_a_flag_settles_what_is_in_doubt(tmp_path, cells, separator, cause, kind, first):
    if cause:
        with pytest.raises(ValueError, match=f"In column 'x'.*{cause}.*--type x={kind}"):
            column(tmp_path, cells, separator)
    assert column(tmp_path, cells, separator, types={" X": kind})[0] == first


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["13/02/2024", "02/13/2024"], "'13/02/2024' has the day first but '02/13/2024' has the"),
        (["1.5", "2,5"], "'1.5' has a decimal point but '2,5' has a decimal comma"),
        ([f"{n} {'kg' if n % 3 else 'lb'}" for n in range(1, 99)], "'3 lb' is unlike '1 kg'"),
        ([f"{'$€'[n % 2]}{n}" for n in range(1, 99)], "--type x=number"),
        ([f"2024-01-01 10:{n:02} EST" for n in range(50)], "seems to hold dates"),
    ],
)
def test_a_column_of_two_minds_is_refused(tmp_path, cells, cause):
    with pytest.raises(ValueError, match=cause):
        column(tmp_path, cells)


def test_other_columns_settle_a_style(tmp_path):
    file = save(tmp_path, "a;b;c;d\n1.200;2,5;01/02/2024;13/02/2024\n")
    assert sapwood.read_table(file).row(0) == (1200, 2.5, date(2024, 2, 1), date(2024, 2, 13))
    assert sapwood.read_table(save(tmp_path, "a;b\n1.234;2.5\n")).row(0) == (1.234, 2.5)


def test_a_few_stray_cells_are_missing_and_counted(tmp_path):
    with pytest.warns(UserWarning, match="'x' has something other than a number in 3 rows.*'<5'"):
        found = column(tmp_path, [*range(99), "<5", "see note", "12²"])
    assert found == [*range(99), None, None, None]


def test_free_text_and_keys_are_left_as_they_are(tmp_path):
    notes = [f"Call {n} went  {'Well' if n % 2 else 'well'}." for n in range(50)]
    keys = [f"k{n // 2}{'aA'[n % 2]}" for n in range(50)]
    assert column(tmp_path, notes) == notes
    assert column(tmp_path, keys) == keys


def test_each_decision_is_a_line(tmp_path, capsys):
    rows = rows_of(CLEAN, price=lambda price: german(price) + " €", sold="{:%d/%m/%Y}".format)
    rows[1][0] = rows[1][0].upper()
    file = save(tmp_path, as_csv([["Sales"], *rows, ["Total", *"123456"]], ";").encode("utf-16"))
    sapwood.read_table(file, verbose=True)
    lines = capsys.readouterr().out.splitlines()
    for words in [
        "CSV, encoded in utf-16, separated by semicolons",
        "As number: 'area', 'price', 'change'",
        "names from row 2",
        "Skipped 1 row of totals",
        "--type town=code",
        "'price' as numbers, with a decimal comma, in '€'",
        "'sold' as dates, with the day first",
    ]:
        assert sum(words in line for line in lines) == 1, words


def test_many_keys_and_iso_instants_read_as_a_few_do(tmp_path):
    keys = [f"k{n}{'aA'[n % 2]}" for n in range(5000)]
    assert column(tmp_path, [*keys, "NULL", " k1 "]) == [*keys, None, "k1"]
    for ending in ("T12:00:00.000Z", " 13:00:00+01:00", "T07:00-0500", " 12:00:00.000000"):
        assert column(tmp_path, [f"2024-02-01{ending}", ""]) == [NOON, None]
    assert column(tmp_path, ["2024-02-01", "99-02-01"]) == [NOON.date(), date(1999, 2, 1)]
