"""A final model over the members' answers. Stacking and blending differ only in where it learns."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if

from sapwood._cluster.partitions import by_partition
from sapwood._combine.named import RULES, NamedEnsemble, calling, is_model
from sapwood._combine.schedule import METHODS, choose_method, respond
from sapwood._combine.targets import Target, widened
from sapwood._core import parameters as allow
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.checks import as_matrix, check_columns, is_routed
from sapwood._core.executor import ThreadExecutor
from sapwood._linear.logistic import LogisticRegression
from sapwood._linear.ridge_cv import RidgeCV
from sapwood._search.plan import Entry, learns_by_ours
from sapwood._search.trials import guarded

LAYER_RULES = RULES | {
    "final_estimator": allow.NONE | allow.Rule("an estimator", is_model),
    "passthrough": allow.BOOLEAN,
    "stack_method": allow.one_of("auto", *METHODS),
}


class Layered(NamedEnsemble):
    _default_final: ClassVar[type]

    final_estimator: Any
    stack_method: str
    passthrough: bool
    final_estimator_: Any
    stack_method_: list[str]
    _widths: list[int]
    """How many columns each member gives."""
    _passes_frame: bool
    _final_classes: Integers | None
    """The class numbers that the final model met, if it was taught by such numbers."""

    @by_partition
    def transform(self, X: Any) -> Any:
        """What the final model sees: the members' answers, and with `passthrough` then `X`."""
        return self._features(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        self._check_fitted()
        passed = self._input_names(input_features) if self.passthrough else []
        return np.array(self._output_names(self._widths, input_features) + passed, object)

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the arguments of `fit` and `predict` go under scikit-learn's metadata routing."""
        router, mapping = super().get_metadata_routing(), calling("predict", "predict")
        return router.add(final_estimator_=self._final(), method_mapping=mapping)

    def _final(self) -> Any:
        """The fitted one, or else the one to be fitted."""
        final = getattr(self, "final_estimator_", self.final_estimator)
        return self._default_final() if final is None else final

    def _readers(self) -> list[Any]:
        passes = self.passthrough is True and hasattr(self._final(), "__sklearn_tags__")
        return super()._readers() + [self._final()] * passes

    def _plan_layers(self, X: Any) -> None:
        """Refuses what would otherwise fail only after the members' fits."""
        self._check_kind("final_estimator", self._final())
        self.stack_method_ = []
        for name, model in self._kept().items():
            if isinstance(self, RegressorMixin):  # a classifier may build on regressors
                self._check_kind(name, model)
            if not hasattr(model, method := choose_method(model, self.stack_method)):
                raise ValueError(f"The estimator {name!r} does not implement the method {method}.")
            self.stack_method_.append(method)
        self._passes_frame = bool(self.passthrough) and _holds_more_than_numbers(X)

    def _fit_final(self, answers: list[Array], X: Any, target: Target, weights: Any) -> None:
        """All four are for the rows that it learns from."""
        blocks = self._blocks(answers)
        self._widths, self._final_classes = [block.shape[1] for block in blocks], None
        final, features = target.adapt(self._final()), self._join(blocks, X)
        if target.classes is not None:
            self._final_classes = target.present(np.arange(len(target.values)))
            if len(self._final_classes) == 1 < len(target.classes):
                raise ValueError(
                    "The held-out rows, which teach the final model, are of one class."
                )
            target = target.narrowed(self._final_classes)
            final = target.adapt(final)

        def fit() -> None:
            given = {} if weights is None else {"sample_weight": weights}
            final.fit(features, guarded(target.values, final), **given)

        ThreadExecutor(self.n_jobs).alone(fit) if learns_by_ours(Entry(final)) else fit()
        self.final_estimator_ = final

    def _features(self, X: Any) -> Any:
        self._check_fitted()
        return self._join(self._blocks(self._answers(X, self.stack_method_)), X)

    def _blocks(self, answers: list[Array]) -> list[Array]:
        """Of two probabilities that sum to 1, the first adds nothing."""
        is_multilabel = isinstance(getattr(self, "classes_", None), list)
        return [
            answer[:, 1:]
            if method == "predict_proba" and answer.shape[1] == 2 and not is_multilabel
            else answer.reshape(len(answer), -1)
            for answer, method in zip(answers, self.stack_method_, strict=True)
        ]

    def _join(self, blocks: list[Array], X: Any) -> Any:
        if not self.passthrough:
            return np.hstack(blocks)
        table = X if self._passes_frame else as_matrix(self, X)
        # A member may find its columns by name. The final model finds them by place.
        check_columns(self, X if hasattr(X, "columns") else table, reset=False)
        if self._passes_frame:
            return _beside_frame(self._output_names(self._widths, None), np.hstack(blocks), X)
        if sparse.issparse(table):
            return sparse.hstack([*blocks, table], format=X.format)
        return np.hstack([*blocks, table])

    def _predict(self, X: Any, params: dict[str, Any]) -> Any:
        if params and is_routed():
            params = process_routing(self, "predict", **params).final_estimator_.predict
        features = self._features(X)
        return self._on_threads(lambda: self.final_estimator_.predict(features, **params))


def _final_has(method: str) -> Callable[[Layered], Any]:
    return lambda self: getattr(self._final(), method)  # whose error is shown as the cause


class LayeredRegressor(RegressorMixin, Layered):
    _default_final = RidgeCV
    stack_method = "predict"

    @by_partition
    def predict(self, X: Any, **params: Any) -> Floats:
        """The final model's prediction, of shape (n_samples,). It gets any `params`."""
        return self._predict(X, params)


class LayeredClassifier(ClassifierMixin, Layered):
    _default_final = LogisticRegression

    @by_partition
    def predict(self, X: Any, **params: Any) -> Array:
        """The final model's class for each row. It gets any `params`."""
        answer = self._predict(X, params)
        if self._final_classes is None:
            return answer
        return self.classes_[self._final_classes].take(np.ravel(answer))

    @available_if(_final_has("predict_proba"))
    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """The final model's probabilities, with a column for each class or multilabel column."""
        return self._by_class("predict_proba", X)

    @available_if(_final_has("decision_function"))
    @by_partition
    def decision_function(self, X: Any) -> Floats:
        """The final model's score for each class, or with two classes for the second."""
        return self._by_class("decision_function", X)

    def _by_class(self, method: str, X: Any) -> Floats:
        features = self._features(X)
        answer = self._on_threads(lambda: respond(self.final_estimator_, method, features))
        if self._final_classes is None:
            return answer
        return widened(answer, method, self._final_classes, len(self.classes_))


def _holds_more_than_numbers(X: Any) -> bool:
    if not hasattr(X, "columns"):
        return False
    import narwhals  # slow to import

    kinds = narwhals.from_native(X, eager_only=True).schema.dtypes()
    return not all(kind.is_numeric() or kind == narwhals.Boolean for kind in kinds)


def _beside_frame(names: list[str], numbers: Array, X: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(X, eager_only=True)
    frame = frame.rename({label: str(label) for label in frame.columns})
    if taken := set(names) & set(frame.columns):
        raise ValueError(f"X has columns with the names of the members' answers: {sorted(taken)}.")
    added = frame.with_columns(**dict(zip(names, numbers.T, strict=True)))
    return added.select(*names, *frame.columns).to_native()
