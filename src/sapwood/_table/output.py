"""Writing CSV that opens in a spreadsheet as it was meant."""

import codecs
from collections.abc import Mapping

import polars as pl

from sapwood._core.arrays import Array, Integers
from sapwood._table.cells.words import as_text

MARK = codecs.BOM_UTF8
"""Without it at the start, Excel reads a file in the machine's own code page."""
_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]\s*\S"


def answer_columns(
    values: Array, codes: Integers | None, classes: Array | None
) -> dict[str, pl.Series]:
    """`values` are numbers or, where `codes` are places in `classes`, rows of probabilities."""
    if classes is None or codes is None:
        return {"prediction": pl.Series(values)}
    labels = classes.astype(str).tolist() if classes.dtype == object else classes
    shares = zip(classes.tolist(), values.T, strict=True) if values.ndim == 2 else ()
    probabilities = {f"probability_{label}": pl.Series(column) for label, column in shares}
    return {"prediction": pl.Series(labels).gather(codes)} | probabilities


def csv_rows(columns: Mapping[str, pl.Series], *, header: bool) -> bytes:
    names = [[name] for name in columns] if header else []
    parts = [[pl.Series(name) for name in names], list(columns.values())]
    frames = (pl.DataFrame({str(at): _guarded(c) for at, c in enumerate(part)}) for part in parts)
    return "".join(
        frame.write_csv(include_header=False) for frame in frames if frame.width
    ).encode()


def csv_file(table: pl.DataFrame) -> bytes:
    data = csv_rows({cells.name: cells for cells in table.get_columns()}, header=True)
    return data if data.isascii() else MARK + data


def _guarded(cells: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = as_text(cells) if cells.dtype == pl.Duration else cells
    if cells.dtype == pl.Boolean:
        return cells.cast(pl.String).str.to_titlecase()
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = pl.first().cast(pl.String)
    is_number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    runs = text.str.contains(_FORMULA) & ~is_number
    return (
        cells.rename("")
        .to_frame()
        .select(pl.when(runs).then("'" + text).otherwise(text))
        .to_series()
    )
