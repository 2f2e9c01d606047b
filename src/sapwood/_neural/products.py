"""Matrix products for small batches, in float32 or float64.

BLAS would copy both factors first, which takes as long as a product this small. Here a tile of the
result stays in registers, and each of its cells adds its terms in order. So a cell's bits depend
neither on the other rows, nor on how threads share them, nor on whether zeros are skipped.

Results are written in whole tiles, so `out` needs room for a multiple of `ROW_STEP` rows and of
`COLUMN_STEP` columns. The factors need no padding.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sapwood._core.arrays import Array, Integers
from sapwood._core.borrowing import address, tail
from sapwood._core.compile import step
from sapwood._core.lanes import call_llvm

ROW_STEP, COLUMN_STEP = 8, 16

_VECTORS_IN_A_TILE, _VECTORS_IN_A_LINE = 3, 8


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def stride_for(width: int) -> int:
    """Rows a large power of two apart would compete for the same few places in the cache."""
    padded = round_up(width, COLUMN_STEP)
    return padded + COLUMN_STEP if width and padded % 256 == 0 else padded


@step
def multiply(
    out: Array,
    out_stride: int,
    left: Array,
    left_strides: tuple[int, int],
    right: Array,
    right_stride: int,
    shape: tuple[int, int, int],
) -> None:
    """`out = left @ right`, where `shape` is (rows, terms, columns)."""
    (n_rows, n_terms, width), (row_stride, term_stride), done = shape, left_strides, 0
    while done < width:
        done += _multiply_panel(
            tail(out, done),
            tail(right, done),
            right_stride,
            width - done,
            n_terms,
            left,
            row_stride,
            term_stride,
            n_rows,
            out_stride,
        )


@step
def combine(
    out: Array, factors: Array, places: Integers, count: int, right: Array, stride: int, width: int
) -> None:
    """`out = factors[:count] @ right[places[:count]]`: one sparse row times a matrix."""
    done = 0
    while done < width:
        done += _combine_panel(
            tail(out, done), tail(right, done), stride, width - done, count, factors, places
        )


@intrinsic
def _multiply_panel(
    typing_context: Any,
    out: Any,
    right: Any,
    stride: Any,
    width: Any,
    n_terms: Any,
    left: Any,
    row_stride: Any,
    term_stride: Any,
    n_rows: Any,
    out_stride: Any,
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        panel = _Panel(context, builder, signature, args)
        row_stride, term_stride, n_rows, out_stride = args[6:]
        height, number = ROW_STEP if panel.is_wide else ROW_STEP // 2, n_rows.type
        last = builder.sub(n_rows, number(1))

        def fill(n_vectors: int, is_ragged: bool) -> None:
            with cgutils.for_range_slice(builder, number(0), n_rows, number(height)) as (top, _):
                rows = [builder.add(top, number(row)) for row in range(height)]
                # Rows past the end repeat the last, which saves a second kind of tile.
                read = [builder.select(builder.icmp_signed("<", r, last), r, last) for r in rows]
                starts = [builder.mul(row, row_stride) for row in read]

                def term(index: Any) -> tuple[list[Any], Any]:
                    at = builder.mul(index, term_stride)
                    return [panel.item(5, builder.add(start, at)) for start in starts], index

                targets = [builder.mul(row, out_stride) for row in rows]
                panel.add_up(term, targets, n_vectors, is_ragged)

        return panel.widest(fill, _VECTORS_IN_A_TILE)

    return types.intp(out, right, *[types.intp] * 3, left, *[types.intp] * 4), emit


@intrinsic
def _combine_panel(
    typing_context: Any,
    out: Any,
    right: Any,
    stride: Any,
    width: Any,
    n_terms: Any,
    factors: Any,
    places: Any,
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        panel = _Panel(context, builder, signature, args)

        def term(index: Any) -> tuple[list[Any], Any]:
            return [panel.item(5, index)], builder.zext(panel.item(6, index), index.type)

        def fill(n_vectors: int, is_ragged: bool) -> None:
            panel.add_up(term, [cgutils.intp_t(0)], n_vectors, is_ragged)

        return panel.widest(fill, _VECTORS_IN_A_LINE)

    return types.intp(out, right, *[types.intp] * 3, factors, places), emit


class _Panel:
    """Emits the code for the first few columns of a product.

    The intrinsic's arguments begin with: out, right, right's stride, width, number of terms.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args
        self.is_wide = "+avx512f" in context.codegen().magic_tuple()[2]
        dtype = self.kinds[0].dtype
        self.item_size = dtype.bitwidth // 8
        self.lanes = (64 if self.is_wide else 32) // self.item_size
        self.vector = ir.VectorType(context.get_value_type(dtype), self.lanes)
        self.suffix = f"v{self.lanes}f{dtype.bitwidth}"

    def item(self, argument: int, index: Any) -> Any:
        return self.builder.load(self._address(argument, index, 1))

    def widest(self, fill: Callable[[int, bool], None], most_vectors: int) -> Any:
        """Branch to the `fill` of as many whole vectors as fit. Returns the columns covered."""
        builder, width = self.builder, self.args[3]
        whole, most = builder.sdiv(width, width.type(self.lanes)), width.type(most_vectors)
        cases = [builder.append_basic_block() for _ in range(most_vectors + 1)]
        end = builder.append_basic_block()
        count = builder.select(builder.icmp_signed("<", whole, most), whole, most)
        switch = builder.switch(count, cases[0])
        for n_vectors, case in enumerate(cases):
            switch.add_case(width.type(n_vectors), case)
            builder.position_at_end(case)
            fill(max(n_vectors, 1), n_vectors == 0)
            builder.branch(end)
        builder.position_at_end(end)
        is_ragged = builder.icmp_signed("==", count, count.type(0))
        return builder.select(is_ragged, width, builder.mul(count, count.type(self.lanes)))

    def add_up(
        self,
        term: Callable[[Any], tuple[list[Any], Any]],
        targets: list[Any],
        n_vectors: int,
        is_ragged: bool,
    ) -> None:
        """One tile. `term(index)` gives a factor for each of its rows, and a row of `right`."""
        builder, zeros = self.builder, ir.Constant(self.vector, None)
        columns = [cgutils.intp_t(self.lanes * vector) for vector in range(n_vectors)]
        sums = [[cgutils.alloca_once_value(builder, zeros) for _ in columns] for _ in targets]
        with cgutils.for_range(builder, self.args[4]) as loop:
            factors, row = term(loop.index)
            start = builder.mul(row, self.args[2])
            parts = [self._load(builder.add(start, column), is_ragged) for column in columns]
            for factor, totals in zip(map(self._spread, factors), sums, strict=True):
                for part, total in zip(parts, totals, strict=True):
                    operands = factor, part, builder.load(total)
                    builder.store(self._call(f"llvm.fmuladd.{self.suffix}", *operands), total)
        for target, totals in zip(targets, sums, strict=True):
            for column, total in zip(columns, totals, strict=True):
                at = self._vector_at(0, builder.add(target, column))
                builder.store(builder.load(total), at, self.item_size)

    def _load(self, index: Any, is_ragged: bool) -> Any:
        builder, word = self.builder, ir.IntType(32)
        if not is_ragged:
            return builder.load(self._vector_at(1, index), align=self.item_size)
        numbers = ir.Constant(ir.VectorType(word, self.lanes), list(range(self.lanes)))
        mask = builder.icmp_signed("<", numbers, self._spread(builder.trunc(self.args[3], word)))
        at = builder.bitcast(self._address(1, index, 1), cgutils.voidptr_t)
        name, zeros = f"llvm.masked.load.{self.suffix}.p0", ir.Constant(self.vector, None)
        return self._call(name, at, word(self.item_size), mask, zeros)

    def _spread(self, number: Any) -> Any:
        empty, word = ir.Constant(ir.VectorType(number.type, self.lanes), None), ir.IntType(32)
        first = self.builder.insert_element(empty, number, word(0))
        everywhere = ir.Constant(ir.VectorType(word, self.lanes), None)
        return self.builder.shuffle_vector(first, empty, everywhere)

    def _call(self, name: str, *args: Any) -> Any:
        return call_llvm(self.builder, name, self.vector, *args)

    def _vector_at(self, argument: int, index: Any) -> Any:
        at = self._address(argument, index, self.lanes)
        return self.builder.bitcast(at, self.vector.as_pointer())

    def _address(self, argument: int, index: Any, items: int) -> Any:
        kinds, args = (self.kinds[argument], types.intp), (self.args[argument], index)
        return address(self.context, self.builder, kinds, args, items)
