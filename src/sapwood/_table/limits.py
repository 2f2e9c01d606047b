"""How large a table may be. Each limit is tested before the memory is asked for."""

MOST_COLUMNS = 100_000
MOST_CELL_LENGTH = 1_000_000
MOST_LINE_LENGTH = 2**26
MOST_EXPANSION = 200
_ANY_FILE_MAY_EXPAND_TO = 2**28


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


def check_cell(length: int) -> None:
    if length > MOST_CELL_LENGTH:
        raise ValueError(f"a cell is longer than the limit of {MOST_CELL_LENGTH:,} characters.")


def check_expansion(expanded: int, packed: int) -> None:
    if expanded > max(_ANY_FILE_MAY_EXPAND_TO, MOST_EXPANSION * packed):
        raise ValueError(
            f"it expands to over {MOST_EXPANSION} times its size, which is the limit. "
            "If that is as it should be, unpack it or save it as CSV."
        )


def check_memory(size: int) -> None:
    """`size` is that of a table, or of a part of one, which has to be held all at once."""
    if size > _ANY_FILE_MAY_EXPAND_TO and size > (most := _half_the_memory()):
        raise ValueError(
            f"it takes over {most / 2**30:.1f} GiB, half of this machine's memory, which is the "
            "limit. Use a sample of its rows."
        )


def _half_the_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().total) // 2
