import csv
import io
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from sapwood._table.columns import TableColumn
from sapwood._table.output import to_csv
from sapwood._table.sources import read_table, require_columns

nan = np.nan
NOON = datetime(2024, 2, 1, 12, tzinfo=UTC).timestamp()


def read(tmp_path, data):
    (tmp_path / "table.csv").write_bytes(data)
    return read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1", " 2.5 ", "-1e3", "NA", "", None, "?"], "number", [1, 2.5, -1000, *[nan] * 4]),
        ([*["1"] * 300, "0.5"], "number", [*[1] * 300, 0.5]),
        (["TRUE", "false", "NA"], "number", [1, 0, nan]),
        (["2024-02-01 12:00", "2024-02-01T13:00:00+01:00", "NA"], "date", [NOON, NOON, nan]),
        (["2024-02-01", "2024-02-01T12:00:00.5Z"], "date", [NOON - 43200, NOON + 0.5]),
        (["00501", "501", "NA"], "category", ["00501", "501", None]),
        (["9007199254740993", ""], "category", ["9007199254740993", None]),
        (["US", "NA", "FR"], "category", ["US", "NA", "FR"]),
        (["male ", "NA", "None"], "category", ["male", None, "None"]),
        (["YES", "NA", "NO"], "category", ["YES", None, "NO"]),
        (["01/02/2024", "2024-02-01"], "category", ["01/02/2024", "2024-02-01"]),
    ],
)
def test_the_kind_of_a_text_column(cells, kind, expected):
    cells = pl.Series("x", cells)
    column = TableColumn.learn(cells)
    assert column.kind == kind
    assert_array_equal(column.write(column.read(cells)).to_list(), expected)


def test_new_cells_are_read_by_the_saved_kind():
    codes = TableColumn.learn(pl.Series("zip", ["00501", "501", "A1"]))
    assert_array_equal(codes.read(pl.Series(["501"])), [1])
    assert_array_equal(codes.read(pl.Series([501.0, nan])), [1, nan])
    with pytest.raises(ValueError, match="'size' should hold numbers, but '1,200' in row 2"):
        TableColumn("size", "number").read(pl.Series(["300", "1,200"]))
    with pytest.raises(ValueError, match="'day' should hold dates"):
        TableColumn("day", "date").read(pl.Series([20240201]))


def test_pandas_polars_and_both_files_read_alike(tmp_path):
    frame = pd.DataFrame(
        {
            "float": [0.1, nan, 3],
            "nullable": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "text": ["b", None, 'a, "c"\nd'],
            "category": pd.Categorical(["u", "v", None], ["v", "u", "unused"]),
            "when": pd.to_datetime(["2024-02-01 12:00", None, "1950-01-01 00:00"], utc=True),
            "empty": [None] * 3,
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    expected = read_table(frame)
    for source in (pl.from_pandas(frame), tmp_path / "t.csv", tmp_path / "t.parquet"):
        for cells, reference in zip(read_table(source), expected, strict=True):
            column = TableColumn.learn(cells)
            assert column == TableColumn.learn(reference)
            assert_array_equal(column.read(cells), column.read(reference))


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfa,b\r\n1,x\r\n2,\r\n",
        b"a,b\r1,x\r2,",
        b"\n a , b \n1,x\n\n  \n2,\n\n",
        b"a,b,\n1,x,\n2,,\n",
    ],
)
def test_harmless_differences(tmp_path, data):
    assert read(tmp_path, data).to_dict(as_series=False) == {"a": ["1", "2"], "b": ["x", None]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"a;b\n1,5;2\n", "semicolons"),
        (b"a\tb\n1\t2\n", "tabs"),
        ("매출,b\n1,2\n".encode("cp949"), "UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "UTF-8"),
        (b"Sales\na,b\n1,2\n", "line 2 has 2 cells.*title"),
        (b"Sales,\na,b\n1,2\n", "column 2 has no name.*title"),
        (b"a,b\n1,2\n3\n4,5\n", "line 3 has 1 cell"),
        (b"a,b\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        (b'a,b\n1,"2\n3,4\n', "quoting"),
        (b'a,b\n1,5" nail\n2,6" nail\n3,x\n', "quot"),
        (b"a,a\n1,2\n", "two columns are named 'a'"),
        (b"a,b\nx,1\ny,2\nTotal,3\n", "totals"),
        (b"PAR1\x15 cut short", "parquet"),
    ],
)
def test_a_file_that_is_not_clean_is_refused_with_the_cause(tmp_path, data, cause):
    with pytest.raises(ValueError, match=rf"Cannot read .*table\.csv: .*{cause}"):
        read(tmp_path, data)


def test_a_missing_column_suggests_the_nearest():
    table = pl.DataFrame({"Price": [1], "area": [2]})
    with pytest.raises(ValueError, match=r"no column 'prize'\. Did you mean 'Price'"):
        require_columns(table, ["prize"])
    with pytest.raises(ValueError, match="Its columns are 'Price', 'area'"):
        require_columns(table, ["zzz"])


def test_text_stays_text_in_a_spreadsheet():
    harmless, formulas = (
        ["-1", "+2.5", "-", "<=50K", 'a,"b"'],
        ["=1+1", "+A1", "-inf", "@x", "\t=1"],
    )
    written = to_csv(pl.DataFrame({"prediction": harmless + formulas})).decode()
    cells = [row["prediction"] for row in csv.DictReader(io.StringIO(written))]
    assert cells == harmless + [f"'{text}" for text in formulas]
