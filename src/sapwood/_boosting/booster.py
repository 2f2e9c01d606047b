"""What all boosting estimators share: the fit around the rounds, and prediction."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from sapwood._boosting.objectives import Objective
from sapwood._boosting.paths import answer_boosters
from sapwood._boosting.rounds import Learner, Rounds, Rows, make_response
from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.checks import check_flat_target, check_weights
from sapwood._core.keys import draw_seed, member_seed
from sapwood._core.links import probabilities
from sapwood._core.losses import Response
from sapwood._core.threads import raise_if_stopped
from sapwood._data.bins import Part
from sapwood._data.classes import encode_classes, find_classes, weigh_classes
from sapwood._data.folds import hold_out
from sapwood._data.schema import read_features
from sapwood._data.sharing import Answer, Variant
from sapwood._trees.fitted.contributions import contributions
from sapwood._trees.fitted.joining import Joiner
from sapwood._trees.fitted.prediction import add_values, find_leaves, narrowed
from sapwood._trees.fitted.view import split_gains
from sapwood._trees.sources import FoldSource, Source
from sapwood._trees.tasks import TreeHolder, check_weight_range


class Booster(TreeHolder):
    """The trees of all rounds, output after output, with the learning rate multiplied in."""

    warm_start: bool
    random_state: Any
    n_jobs: int | None
    _link: str
    _n_rounds_parameter: ClassVar[str]

    def _fit_variants(self, source: FoldSource, variants: Sequence[Variant]) -> Iterator[Answer]:
        return answer_boosters(self, source, variants)

    def _shorten_records(self, n_rounds: int) -> None:
        """Replace what is recorded round by round with what a fit of fewer rounds would leave."""
        raise NotImplementedError

    def _begin(self, source: Source, y: Any, sample_weight: Any) -> tuple[Rows, bool]:
        """The rows of a fit, and whether it carries on from the last. If not, it draws a seed."""
        if not (self.warm_start and hasattr(self, "_trees")):
            self.__dict__.pop("_trees", None)
            self._seed = draw_seed(self.random_state)
            return self._read_rows(source.learn(self), y, sample_weight, learn=True), False
        name, done = self._n_rounds_parameter, self._n_rounds_done()
        if getattr(self, name) < done:
            raise ValueError(
                f"{name}={getattr(self, name)} must be larger or equal to the {done} rounds "
                "already fitted when warm_start==True"
            )
        features = read_features(self, source.given())
        return self._read_rows(features, y, sample_weight, learn=False), True

    def _n_rounds_done(self) -> int:
        return len(self._trees) // self.n_trees_per_iteration_ if hasattr(self, "_trees") else 0

    def _read_rows(self, X: Matrix, y: Any, sample_weight: Any, *, learn: bool) -> Rows:
        """The rows with weight. Unless `learn`, their classes must be the known ones."""
        y = check_flat_target(self, y, X.shape[0], numeric=not isinstance(self, ClassifierMixin))
        weights = check_weights(sample_weight, len(y))
        y, weights = self._encode_targets(y, weights, learn)
        check_weight_range(weights)
        rows = Rows(Part(X), y, weights)
        return rows if weights is None or weights.all() else _take(rows, np.flatnonzero(weights))

    def _encode_targets(
        self, y: Array, weights: Floats | None, learn: bool
    ) -> tuple[Floats, Floats | None]:
        self.n_trees_per_iteration_ = 1
        return y, weights

    def _hold_out(self, rows: Rows, size: float) -> list[Rows]:
        """Training and validation rows. Each class is split alike, but keeps a row to train on."""
        is_stratified = isinstance(self, ClassifierMixin)
        classes = rows.y.astype(np.int32) if is_stratified else np.zeros(len(rows.y), np.int8)
        return [_take(rows, side) for side in hold_out(classes, size, self._seed)]

    def _boost(
        self,
        objective: Objective,
        sets: list[Rows],
        find_start: Callable[[int], Floats],
        make_learner: Callable[[Response], Learner],
        watcher: "Watcher",
    ) -> None:
        """Play the remaining rounds. `find_start` gives a set's raw predictions before any tree."""
        done, n_rounds = self._n_rounds_done(), getattr(self, self._n_rounds_parameter)
        joiner, places = Joiner(n_rounds * self.n_trees_per_iteration_), itertools.count()
        if done:
            if objective.link != self._link:
                raise ValueError(
                    "A warm start needs a loss whose predictions mean the same as before."
                )
            joiner.add(next(places), self._trees)
        self._link = objective.link

        def so_far(which: int) -> Floats:
            raw = np.ascontiguousarray(find_start(which))
            if done:
                add_values(self._trees, sets[which].part.select(), raw, self.n_jobs)
            return raw

        response = make_response(objective, sets, [*map(so_far, range(len(sets)))])
        with closing(make_learner(response)) as learner:
            rounds = Rounds(objective, response, learner, sets)
            for index in range(done, n_rounds):
                raise_if_stopped()
                key = member_seed(self._seed, index)
                if index == done:
                    watcher.begin(rounds, key)
                for tree in rounds.play(key):
                    joiner.add(next(places), tree)
                if watcher.needs_trees:
                    self._trees = joiner.result()
                if watcher.should_stop(rounds, index):
                    break
        self._trees = joiner.result()

    def _start(self, X: Any, n_rows: int, offset: Any) -> Floats:
        """(rows, outputs), a new array: the raw predictions before any tree."""
        raise NotImplementedError

    def _raw(self, X: Any, offset: Any) -> Floats:
        trees, features = self._fitted_trees(), read_features(self, X)
        raw = self._start(X, features.shape[0], offset)
        add_values(trees, features, raw, self.n_jobs)
        return raw

    def _staged_raw(self, X: Any, offset: Any) -> Iterator[Floats]:
        trees, features = self._fitted_trees(), read_features(self, X)
        raw, width = self._start(X, features.shape[0], offset), self.n_trees_per_iteration_
        trees, features = narrowed(trees, features)
        features = (
            features.tocsr() if issparse(features) else np.ascontiguousarray(features, np.float64)
        )
        for first in range(0, len(trees), width):
            add_values(trees.part(first, first + width), features, raw, self.n_jobs)
            yield raw.copy()

    @by_partition
    def predict_contributions(self, X: Any, *, offset: Any = None) -> Floats:
        """Exact SHAP values: how much each column moves each row's raw prediction from the mean.

        An unknown column follows both sides of its splits, in the shares of the training weight.

        Returns
        -------
        ndarray of shape (n_samples, n_features + 1) or (n_samples, n_outputs, n_features + 1)
            The last entry is that mean, with any `offset` or `init`. They sum to
            `decision_function` or to `predict`, or to its logarithm if the loss has a log link.
        """
        trees, features = self._fitted_trees(), read_features(self, X)
        start = self._start(X, features.shape[0], offset)
        parts = contributions(trees, features, start.shape[1], self.n_jobs)
        parts[:, :, -1] += start
        return parts if parts.shape[1] > 1 else parts[:, 0]

    @by_partition
    def apply(self, X: Any) -> Integers:
        """Each row's leaf in each tree: (n_samples, rounds), and for classifiers a third axis."""
        leaves = find_leaves(self._fitted_trees(), read_features(self, X), self.n_jobs)
        is_flat = not isinstance(self, ClassifierMixin)
        return leaves if is_flat else leaves.reshape(len(leaves), -1, self.n_trees_per_iteration_)

    def importances(self, kind: str = "gain") -> Array:
        """For each column, the total `"gain"` of its splits, or with `"split"` their number."""
        trees = self._fitted_trees()
        if kind not in ("gain", "split"):
            raise ValueError(f"kind must be 'gain' or 'split'. Got {kind!r}.")
        weights = split_gains(trees) if kind == "gain" else None
        return np.bincount(trees.splits["column"], weights, trees.n_columns)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total gain."""
        gains = self.importances("gain")
        return gains / (gains.sum() or 1.0)


class Watcher(Protocol):
    """Keeps an estimator's scores up to date during its fit, and decides when to stop."""

    needs_trees: bool
    """Whether the estimator must hold its trees after each round."""

    def begin(self, rounds: Rounds, key: int) -> None: ...

    def should_stop(self, rounds: Rounds, index: int) -> bool: ...


class BoostedRegressor(RegressorMixin, Booster):
    _metric = "r2"  # what `score` measures, so that a search need not call it

    def _answer(self, raw: Floats) -> Floats:
        return np.exp(raw[:, 0]) if self._link == "log" else raw[:, 0]

    def _responses(self, raw: Floats) -> dict[str, Array]:
        return {"predict": self._answer(raw)}

    @by_partition
    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """Predict the target. A model that was fitted with an `offset` needs one here too."""
        return self._answer(self._raw(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The R² of `predict`."""
        from sklearn.metrics import r2_score  # slow to import

        return r2_score(y, self.predict(X, offset=offset), sample_weight=sample_weight)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`predict` after each round."""
        return map(self._answer, self._staged_raw(X, offset))


class BoostedClassifier(ClassifierMixin, Booster):
    _metric = "accuracy"

    def _encode_targets(
        self, y: Array, weights: Floats | None, learn: bool
    ) -> tuple[Floats, Floats | None]:
        if learn:
            (self.classes_,), codes = encode_classes(y[:, None])
            self.n_classes_ = len(self.classes_)
            self.n_trees_per_iteration_ = self.n_classes_ if self.n_classes_ > 2 else 1
        else:
            codes = find_classes(self.classes_, y[:, None])
        weights = weigh_classes(
            getattr(self, "class_weight", None), [self.classes_], codes, weights
        )
        return codes[:, 0].astype(np.float64), weights

    def _decisions(self, raw: Floats) -> Floats:
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def _probabilities(self, raw: Floats) -> Floats:
        if self.n_classes_ == 1:
            return np.ones_like(raw)
        return probabilities(2 * raw if self._link == "half logit" else raw)

    def _answer(self, raw: Floats) -> Array:
        places = raw.argmax(axis=1) if raw.shape[1] > 1 else raw[:, 0] > 0
        return self.classes_.take(places, mode="clip")  # there may be only one

    def _responses(self, raw: Floats) -> dict[str, Array]:
        return {
            "predict": self._answer(raw),
            "predict_proba": self._probabilities(raw),
            "decision_function": self._decisions(raw),
        }

    @by_partition
    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """The raw predictions: one for two classes, and otherwise one for each."""
        return self._decisions(self._raw(X, offset))

    @by_partition
    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._probabilities(self._raw(X, offset))

    @by_partition
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset=offset))

    @by_partition
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The likeliest class. A model that was fitted with an `offset` needs one here too."""
        return self._answer(self._raw(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy of `predict`."""
        from sklearn.metrics import accuracy_score  # slow to import

        return accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(self._decisions, self._staged_raw(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(self._probabilities, self._staged_raw(X, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict` after each round."""
        return map(self._answer, self._staged_raw(X, offset))


def _take(rows: Rows, chosen: Integers) -> Rows:
    X, known = rows.part
    weights = None if rows.weights is None else rows.weights[chosen]
    return Rows(Part(X, chosen if known is None else known[chosen]), rows.y[chosen], weights)


def as_given(source: Source, part: Part) -> Any:
    """A part's rows in the user's own form, for a scorer or another estimator."""
    X = source.given()
    return X if part.rows is None else _safe_indexing(X.tocsr() if issparse(X) else X, part.rows)
