"""What linear models offer a search: a run of penalties from one set-up, and merged moments."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from sapwood._core.arrays import Floats, Integers
from sapwood._core.checks import check_weights
from sapwood._core.parameters import Rule, check_parameters
from sapwood._core.threads import count_threads, one_blas_thread
from sapwood._data.folds import Fold
from sapwood._data.moments import Moments
from sapwood._data.samples import ROW_STEP, Samples
from sapwood._data.sharing import Answer, Sharing, Variant, varied
from sapwood._linear.base import SquaresRegressor
from sapwood._linear.validation import merge, tall_moments

_MODELS_AT_ONCE = 16


class SharingRegressor(Sharing, SquaresRegressor):
    _rules: ClassVar[dict[str, Rule]]

    def _share(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> "_SharedRows":
        return _SharedRows(self, X, y, sample_weight, folds)

    def _learn_each(
        self, models: list[Any], samples: Samples, moments: Moments | None, flat_y: bool
    ) -> None:
        """Fit copies of this that differ in `alpha`. `moments` are those of `samples`, if known."""
        raise NotImplementedError


class _SharedRows:
    """A fold is an index into the table, and its moments are the sum of the other test sets'."""

    def __init__(
        self, model: SharingRegressor, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]
    ) -> None:
        self.folds, reader = folds, copy(model)
        self.parts: dict[int, Moments] = {}
        reader._fit_with(self._prepare, X, y, sample_weight)
        self.columns = {
            name: value for name, value in vars(reader).items() if name not in vars(model)
        }

    def _prepare(self, samples: Samples, flat_y: bool) -> None:
        self.samples, self.flat_y = samples, flat_y
        pairs = {
            number: (samples.take(train), samples.take(test))
            for number, (train, test) in enumerate(self.folds)
            if len(test)
        }
        if len(pairs) > 1 and all(len(test) for _, test in pairs.values()):
            parts = tall_moments(samples, list(pairs.values()), count_threads(None))
            self.parts = dict(zip(pairs, parts, strict=True)) if parts else {}

    def fit(self, model: Any, fold: int, variants: Sequence[Variant]) -> Iterator[Answer]:
        vars(model).update(self.columns)
        (train, test), models = self.folds[fold], [varied(model, variant) for variant in variants]
        for each in models:
            check_parameters(each, model._rules)
        others = [part for number, part in self.parts.items() if number != fold]
        moments = merge(others) if fold in self.parts else None
        if not len(samples := self.samples.take(train)):
            raise ValueError("No training row has weight.")
        model._learn_each(models, samples, moments, self.flat_y)
        for first in range(0, len(models), _MODELS_AT_ONCE):
            some = models[first : first + _MODELS_AT_ONCE]
            predictions = self._predict(some, test) if self.flat_y and len(test) else None
            for k, each in enumerate(some):
                responses = {} if predictions is None else {"predict": predictions[k]}
                yield Answer([first + k], each, responses)

    def _predict(self, models: list[Any], rows: Integers) -> Floats | None:
        """By model and row, in one reading of the rows. None if some row is not finite."""
        coefs = np.column_stack([model.coef_ for model in models])
        intercepts = np.array([model.intercept_ for model in models])
        X, predictions = self.samples.X, np.empty((len(models), len(rows)))

        def fill(part: slice) -> int:
            some = rows[part]
            is_run = some[-1] - some[0] == len(some) - 1 and (np.diff(some) == 1).all()
            block = X[some[0] : some[-1] + 1] if is_run else X[some]  # a slice is no copy
            if isinstance(block, np.ndarray) and len(block) % ROW_STEP == 0:
                block = block.reshape(-1, ROW_STEP, len(coefs))  # BLAS is quicker on small slabs
            np.add(
                (block @ coefs).reshape(len(some), -1).T,
                intercepts[:, None],
                out=predictions[:, part],
            )
            return 0

        with one_blas_thread():
            Samples(X, self.samples.Y, None, rows).total(fill, count_threads(models[0].n_jobs))
        return predictions if np.isfinite(predictions).all() else None


class SharingClassifier(Sharing):
    """Its `fit` is a run of one penalty."""

    C: float
    _path_parameters: ClassVar[frozenset[str]] = frozenset({"C"})
    _rules: ClassVar[dict[str, Rule]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        check_parameters(self, self._rules)
        self.__dict__.update(*self._learn_each(X, y, sample_weight, [self._effective_c()]))
        return self

    def _effective_c(self) -> float:
        return self.C

    def _share(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> "_CutRows":
        return _CutRows(X, y, check_weights(sample_weight, len(y)), folds)

    def _learn_each(self, X: Any, y: Any, sample_weight: Any, Cs: list[float]) -> list[Variant]:
        """Learn the columns and classes. Returns the other fitted attributes for each C."""
        raise NotImplementedError


class _CutRows:
    """The solvers read a fold's rows many times, so they are worth a copy."""

    def __init__(self, X: Any, y: Any, weights: Floats | None, folds: Sequence[Fold]) -> None:
        self.table, self.folds = (X, y, weights), folds

    def fit(self, model: Any, fold: int, variants: Sequence[Variant]) -> Iterator[Answer]:
        for variant in variants:
            check_parameters(varied(model, variant), model._rules)
        Cs = [varied(model, variant)._effective_c() for variant in variants]
        rising, rows = sorted(range(len(Cs)), key=Cs.__getitem__), self.folds[fold].train
        cut = [None if part is None else _safe_indexing(part, rows) for part in self.table]
        fits = model._learn_each(*cut, [Cs[place] for place in rising])
        for place, attributes in zip(rising, fits, strict=True):
            yield Answer([place], varied(model, {**variants[place], **attributes}))
