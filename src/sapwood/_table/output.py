"""Writing CSV that is safe to open in a spreadsheet."""

import polars as pl

_FORMULA = r"^\s*[=+\-@]\s*\S"


def to_csv(table: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = pl.col(pl.String)
    is_number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    runs = text.str.contains(_FORMULA) & ~is_number
    guarded = pl.when(runs).then(text.str.replace("^", "'")).otherwise(text)
    return table.with_columns(guarded).write_csv().encode()
