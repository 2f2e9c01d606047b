"""A model's answers, taken apart by the user's own columns.

*Parts* are of shape (rows, outputs, columns + 1): each column's effect, and last the usual answer,
which together add up to the answer. Trees give SHAP values and linear models their terms, both in
raw outputs. Each later step shares out its change in proportion to them, so the sum stays exact.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import log_softmax

from sapwood._auto.model.bags import Bag
from sapwood._auto.model.calibration import Calibration
from sapwood._auto.model.features import Inputs
from sapwood._core.arrays import Floats, Integers
from sapwood._core.threads import blocks
from sapwood._data.tokens import Projection, count_tokens
from sapwood._table.cells.words import as_text
from sapwood._table.new_rows import Rows
from sapwood._trees.fitted.contributions import contributions

if TYPE_CHECKING:
    from sapwood._auto.model.table_model import TableModel

_CELLS_AT_ONCE, _ROWS_AT_ONCE, _LONGEST_VALUE = 2**21, 2**13, 80
_LEAST_STEP, _LEAST_SHARE = 1e-7, 1e-30


def take_apart(model: "TableModel", rows: Rows) -> Floats:
    """The parts of `model.answer(rows)`, if all its members can be taken apart."""
    return np.concat([parts for _, parts in _in_blocks(model, rows)])


def _in_blocks(model: "TableModel", rows: Rows) -> Iterator[tuple[slice, Floats]]:
    n_outputs, n_columns = 1 if model.classes_ is None else len(model.classes_), len(model.columns)
    if not len(rows.values):
        yield slice(0), np.empty((0, n_outputs, n_columns + 1))
    owners = model.features.owners(n_columns)
    size = min(_CELLS_AT_ONCE // (n_outputs * owners.shape[0]) + 1, _ROWS_AT_ONCE)
    for block in blocks(len(rows.values), size):
        yield block, _blend_parts(model, rows.take(block), owners)


def _blend_parts(model: "TableModel", rows: Rows, owners: sparse.csr_array) -> Floats:
    inputs, weights, each = model.features.make(rows), [m.weight for m in model.members], []
    for member in model.members:
        raw = _by_column(member.bag, inputs, rows, owners, model)
        each.append(_calibrated(_answered(member.bag, raw), member.calibration))
    if model.classes_ is None or len(each) == 1:
        mixed = np.average(each, axis=0, weights=weights)
    else:
        mixed = _softmax(np.average([_logs(parts) for parts in each], axis=0, weights=weights))
    return _calibrated(mixed, model.calibration)


def _by_column(
    bag: Bag, inputs: Inputs, rows: Rows, owners: sparse.csr_array, model: "TableModel"
) -> Floats:
    """The parts of a bag's raw outputs."""
    X, n_outputs = inputs.X, len(bag.start)
    by_feature = np.zeros((len(X), n_outputs, X.shape[1]))
    parts = np.zeros((len(X), n_outputs, owners.shape[1] + 1))
    parts[..., -1] = bag.start
    if (trees := bag.trees) is not None:
        shap = contributions(trees, X[:, : trees.n_columns], n_outputs, None)
        by_feature[..., : trees.n_columns] = shap[..., :-1]
        parts[..., -1] += shap[..., -1]
    for layer in bag.layers:
        (coefs,), (intercepts,), terms = layer.coefs, layer.intercepts, layer.encoder.terms
        usual = np.zeros(len(terms)) if layer.usual is None else layer.usual
        apart, places = layer.encoder.transform(X) - usual, (np.arange(len(terms)), terms["column"])
        for output, column in enumerate(coefs.T / len(bag.layers)):
            summing = sparse.csr_array((column, places), (len(terms), X.shape[1]))
            by_feature[:, output] += apart @ summing
        parts[..., -1] += (intercepts + usual @ coefs) / len(bag.layers)
    flat = by_feature.reshape(-1, X.shape[1]) @ owners
    parts[..., :-1] = flat.reshape(len(X), n_outputs, -1)
    if rows.texts:
        n_scores = 0 if model.features.words is None else model.features.words.table.shape[1]
        of_words = by_feature[..., X.shape[1] - n_scores :].sum(axis=2)
        of_words += 0 if bag.words is None else bag.words.apply(inputs.tokens).mean(axis=1)
        shares = _text_shares(rows, bag.words or model.features.words)
        parts[..., list(rows.texts)] += of_words[:, :, None] * shares[:, None]
    return parts


def _text_shares(rows: Rows, words: Projection | None) -> Floats:
    """(rows, columns of text). They are scored together, and each gets the share of its words."""
    texts = list(rows.texts.values())
    if len(texts) == 1 or words is None:
        return np.full((len(rows.values), len(texts)), 1 / len(texts))
    blank = [None] * len(rows.values)
    alone = ([cells if cells is own else blank for cells in texts] for own in texts)
    sizes = np.column_stack([abs(count_tokens(each) @ words.table).sum(axis=1) for each in alone])
    sizes = sizes.astype(np.float64) + _LEAST_SHARE
    return sizes / sizes.sum(axis=1, keepdims=True)


def _answered(bag: Bag, raw: Floats) -> Floats:
    if bag.outlet.link == "shares":
        return raw
    if bag.outlet.link == "logit":
        return _softmax(np.hstack([np.zeros_like(raw), raw]) if raw.shape[1] == 1 else raw)
    return _through(raw, lambda values: bag.outlet.answer(values)[:, None])


def _calibrated(parts: Floats, calibration: Calibration | None) -> Floats:
    if calibration is None:
        return parts
    parts = parts if calibration.power == 1 else _softmax(calibration.power * _logs(parts))
    parts = parts * (1 - calibration.smoothing)
    parts[..., -1] += calibration.smoothing * calibration.prior
    return parts


def _slopes(function: Callable[[Floats], Floats], start: Floats, end: Floats) -> Floats:
    """Effects may cancel, and a slope is needed all the same."""
    least = _LEAST_STEP * abs(start) + 1e-12
    end = np.where(abs(end - start) < least, start + least, end)
    return (function(end) - function(start)) / (end - start)


def _through(parts: Floats, function: Callable[[Floats], Floats]) -> Floats:
    changed = parts * _slopes(function, parts[..., -1], parts.sum(axis=2))[..., None]
    changed[..., -1] = function(parts[..., -1])
    return changed


def _logs(parts: Floats) -> Floats:
    return _through(parts, lambda shares: np.log(shares.clip(_LEAST_SHARE)))


def _softmax(parts: Floats) -> Floats:
    """Probabilities' changes sum to zero, so their slopes weight the change in the normaliser."""
    usual, total = (log_softmax(each, axis=1) for each in (parts[..., -1], parts.sum(axis=2)))
    slopes = _slopes(np.exp, usual, total)[..., None]
    common = (slopes * parts).sum(axis=1, keepdims=True) / slopes.sum(axis=1, keepdims=True)
    changed = slopes * (parts - common)
    changed[..., -1] = np.exp(usual)
    return changed


def reason_columns(
    model: "TableModel", rows: Rows, outputs: Integers, cells: list[pl.Series], count: int
) -> dict[str, pl.Series]:
    """For each row and its output, the `count` largest effects with their columns and cells."""
    effects, n_rows = np.empty(rows.values.shape), len(outputs)
    for block, parts in _in_blocks(model, rows):
        effects[block] = parts[np.arange(len(parts)), outputs[block], :-1]
    largest = np.argsort(-abs(effects), axis=1, kind="stable")[:, :count]
    names = pl.Series([column.name for column in model.columns])
    written = pl.concat([as_text(column).str.head(_LONGEST_VALUE) for column in cells])
    columns = {}
    for number, chosen in enumerate(largest.T, 1):
        effect = effects[np.arange(n_rows), chosen]
        # A column without effect is no reason.
        places = pl.Series(chosen).scatter(np.flatnonzero(effect == 0), None)
        columns[f"reason_{number}"] = names.gather(places)
        columns[f"value_{number}"] = written.gather(places * n_rows + pl.Series(np.arange(n_rows)))
        columns[f"effect_{number}"] = pl.Series(effect)
    return columns | {"explained_by": pl.repeat(model.name, n_rows, dtype=pl.String, eager=True)}
