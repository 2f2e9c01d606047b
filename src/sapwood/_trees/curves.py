"""Every cut that a node could make, and what each is worth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier

from sapwood._core.arrays import Array, Flags, Floats, Integers
from sapwood._core.checks import check_weights
from sapwood._core.threads import count_threads, run
from sapwood._data.calendar import write_date
from sapwood._data.classes import encode_classes, weigh_classes
from sapwood._data.schema import Column
from sapwood._data.variables import Variable, as_table, read_target, read_variables
from sapwood._trees.cut_scores import FOR_CLASSES, FOR_NUMBERS, Cut, Scorer
from sapwood._trees.estimators import Tree

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class SplitCurve:
    """The cuts of one node, column after column. `curve[name]` has those of one column.

    Attributes
    ----------
    column : ndarray of str
    cut : ndarray
        Rows with a value up to it go left. Dates count in seconds since 1970, and categories by
        their place in `levels`. A cut at infinity parts the missing values from the rest.
    score : ndarray
        What `measure` names: the R² within the node, or the decrease in impurity.
    n_left, n_right : ndarray of int
    mean_left, mean_right : ndarray
        For classes, a row of their shares for each cut. NaN for an empty side.
    missing_left : ndarray of bool
        Whether the missing values go left, which is where they score better.
    measure : str
    """

    column: Array
    cut: Floats
    score: Floats
    n_left: Integers
    n_right: Integers
    mean_left: Floats
    mean_right: Floats
    missing_left: Flags
    measure: str
    variables: dict[str, Variable]
    """The node's rows."""
    _scorer: Scorer

    @property
    def target(self) -> Variable:
        return self._scorer.target

    @property
    def winner(self) -> int:
        """The place of the first cut with the highest score."""
        return int(self.score.argmax())

    @property
    def best(self) -> Cut:
        """The winner, with the same attributes as the curve."""
        return self.at(self.winner)

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """For each column of categories, its levels in the order in which they are cut."""
        columns = {name: variable.column for name, variable in self.variables.items()}
        return {name: each.levels for name, each in columns.items() if each.kind == "category"}

    def at(self, place: int) -> Cut:
        return Cut(*(getattr(self, name)[[place]].tolist()[0] for name in Cut._fields))

    def __len__(self) -> int:
        return len(self.cut)

    def __iter__(self) -> Iterator[Cut]:
        return map(self.at, range(len(self)))

    def __getitem__(self, name: str) -> "SplitCurve":
        if name not in self.variables:
            raise KeyError(f"The curve has no cuts of {name!r}, only of {list(self.variables)}.")
        own = np.flatnonzero(self.column == name)
        arrays = {part: getattr(self, part)[own] for part in Cut._fields}
        return replace(self, **arrays, variables={name: self.variables[name]})

    def __repr__(self) -> str:
        best = self.best
        return (
            f"<SplitCurve of {len(self):,} cuts; the best is {self.rule(best)}, "
            f"with {self.measure} {best.score:.4g}>"
        )

    def rule(self, cut: Cut) -> str:
        """Which rows go left, in words."""
        column = self.variables[cut.column].column
        if cut.cut == np.inf:
            return f"{cut.column} is not missing"
        if column.kind == "date":
            condition = f"≤ {write_date(cut.cut)}"
        elif column.kind == "number":
            condition = f"≤ {cut.cut:.{6 if abs(cut.cut) < 1e4 else 15}g}"
        else:
            left = [str(level) for at, level in enumerate(column.levels) if at <= cut.cut]
            left[4:] = [f"and {len(left) - 4} more"] if len(left) > 5 else left[4:]
            condition = f"in {{{', '.join(left)}}}"
        return f"{cut.column} {condition}{' or missing' if cut.missing_left else ''}"

    def by_column(self) -> list["SplitCurve"]:
        """A curve for each column, the best first."""
        return sorted((self[name] for name in self.variables), key=lambda each: -each.score.max())

    def recut(self, cuts: Any) -> "SplitCurve":
        """The curve of the same rows and the best column, at other cuts."""
        variable = self.variables[self.best.column]
        arrays = self._scorer.score(variable, cuts)._asdict()
        return replace(self, **arrays, variables={variable.name: variable})

    def spaced(self, most: int) -> Integers:
        """The places of about `most` cuts of one column, rising, among them the winner."""
        order = np.argsort(self.cut, kind="stable")
        is_kept = (np.arange(len(self)) % -(-len(self) // most) == 0) | (order == self.winner)
        is_kept[-1] = True
        return order[is_kept]

    def heights(self, means: Any) -> Floats:
        """Where sides' means lie on the target's axis. Of many classes, that is the commonest."""
        means, n_classes = np.asarray(means), len(self.target.column.levels)
        if n_classes > 2:
            return np.where(np.isnan(means[..., 0]), np.nan, means.argmax(axis=-1))
        return means[..., -1] * (n_classes - 1) if n_classes else means

    def to_frame(self) -> "pl.DataFrame":
        """A polars frame with a row for each cut, and a column `best` that marks the winner."""
        import polars as pl  # slow to import

        arrays = {name: getattr(self, name) for name in Cut._fields}
        is_best = np.arange(len(self)) == self.winner
        return pl.DataFrame(arrays | {"column": self.column.tolist(), "best": is_best})


def split_curve(
    X: Any,
    y: Any,
    *,
    columns: Any = None,
    cuts: Any = None,
    tree: Tree | None = None,
    node: int = 0,
    criterion: str | None = None,
    sample_weight: Any = None,
) -> SplitCurve:
    """Score every way to cut the rows in two, as a tree does at each node.

    Parameters
    ----------
    X : array-like, series or frame of shape (n_samples,) or (n_samples, n_features)
        Categories are put in the order of their mean target, or of their share of the commonest
        class, and cut like numbers. With three classes or more, a tree may find a better subset.
    y : array-like of shape (n_samples,)
    columns : str, int or list of them, default=None
        By default, all.
    cuts : array-like or dict of them by column, default=None
        By default, the midpoints between neighbouring values.
    tree : fitted tree, default=None
    node : int, default=0
        Only the rows that reach this node of `tree.tree_` are cut. The tree's limits, such as
        `min_samples_leaf`, are not applied.
    criterion : {"squared_error", "poisson", "gini", "entropy"}, default=None
        By default the tree's. Without one, "gini" if `y` is text, and otherwise "squared_error".
    sample_weight : array-like of shape (n_samples,), default=None

    Returns
    -------
    SplitCurve
        `sapwood.plot` can draw it, animate it and make an interactive page of it.

    Examples
    --------
    >>> from sapwood.tree import split_curve
    >>> curve = split_curve([1, 2, 3, 4], [10, 12, 20, 22])
    >>> curve.cut
    array([1.5, 2.5, 3.5])
    >>> curve.best.cut, curve.best.mean_left, round(curve.best.score, 3)
    (2.5, 11.0, 0.962)
    """
    if not isinstance(tree, Tree | None):
        raise TypeError(f"tree must be one of sapwood's trees. Got {type(tree).__name__}.")
    reaches = _reaches(tree, node, X)
    variables = read_variables(X, columns, tree)
    target = read_target(y, len(variables[0].values))
    criterion = criterion or getattr(tree, "criterion", None)
    criterion = criterion or ("gini" if target.column.kind == "category" else "squared_error")
    target = _for_criterion(target, criterion)
    weights = check_weights(sample_weight, len(target.values))
    if tree is not None and is_classifier(tree):
        classes, codes = np.array(target.column.levels), target.values.astype(np.int32)[:, None]
        weights = weigh_classes(tree.class_weight, [classes], codes, weights)
    weights = np.ones(len(target.values)) if weights is None else weights
    if not len(rows := np.flatnonzero(reaches & (weights > 0))):
        raise ValueError(f"No row of X reaches node {node}.")
    scorer = Scorer(target._replace(values=target.values[rows]), weights[rows], criterion)
    given = cuts if isinstance(cuts, Mapping) else {each.name: cuts for each in variables}
    if unknown := given.keys() - {each.name for each in variables}:
        raise ValueError(f"There are cuts for {unknown.pop()!r}, which is not among the columns.")

    def search(variable: Variable) -> tuple[Variable, Cut]:
        variable = scorer.in_order(variable._replace(values=variable.values[rows]))
        return variable, scorer.score(variable, given.get(variable.name))

    found = [each for each in run(search, variables, count_threads(None)) if len(each[1].cut)]
    if not found:
        raise ValueError("There is nothing to cut: no column varies among these rows.")
    arrays = Cut(*map(np.concat, zip(*(cut for _, cut in found), strict=True)))
    measure = (FOR_NUMBERS | FOR_CLASSES)[criterion]
    return SplitCurve(*arrays, measure, {each.name: each for each, _ in found}, scorer)


def _reaches(tree: Tree | None, node: int, X: Any) -> Any:
    count = 1 if tree is None else tree.tree_.node_count
    if not (isinstance(node, int | np.integer) and 0 <= node < count):
        known = "0 unless a fitted tree is given" if tree is None else f"from 0 to {count - 1}"
        raise ValueError(f"node must be {known}. Got {node!r}.")
    if tree is None or not node:
        return True
    is_below = tree.tree_.paths_to(np.arange(count))[:, [node]].toarray()[:, 0] > 0
    return is_below[tree.apply(as_table(X))]


def _for_criterion(target: Variable, criterion: str) -> Variable:
    if criterion not in (known := [*FOR_NUMBERS, *FOR_CLASSES]):
        raise ValueError(f"There is no curve for {criterion!r}. Pass a criterion among {known}.")
    if not np.isfinite(target.values).all():
        raise ValueError("y has missing or infinite values.")
    if criterion in FOR_NUMBERS and target.column.kind == "category":
        raise ValueError(f"{criterion!r} is for numbers, and y has classes.")
    if criterion == "poisson" and target.values.min() < 0:
        raise ValueError("'poisson' is for counts, and y has negative values.")
    if criterion in FOR_NUMBERS or target.column.kind == "category":
        return target
    (classes,), codes = encode_classes(target.values[:, None])
    levels = tuple(map(int, classes))
    return Variable(target.name, codes[:, 0].astype(np.float64), Column("category", levels))
