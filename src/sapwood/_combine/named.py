"""What ensembles of named members share: parameters, checks, routing and the members' answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from sklearn.base import (
    ClassifierMixin,
    MetaEstimatorMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    is_classifier,
    is_regressor,
)
from sklearn.utils import Bunch, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from sapwood._combine.schedule import Member, respond
from sapwood._combine.targets import Target
from sapwood._core import parameters as allow
from sapwood._core.arrays import Array
from sapwood._core.checks import (
    check_columns,
    check_flat_target,
    check_indices,
    check_target,
    forget_fit,
    is_routed,
    refuse_dask,
    whole_or_unchanged,
)
from sapwood._core.estimator import Estimator
from sapwood._core.threads import count_threads, with_threads
from sapwood._data.classes import encode_classes
from sapwood._search.rows import count_rows


def is_model(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def _is_dropped(model: Any) -> bool:
    return isinstance(model, str) and model == "drop"


def _is_named_member(pair: Any) -> bool:
    match pair:
        case [str(), model]:
            return is_model(model) or _is_dropped(model)
    return False


_MEMBERS = allow.Rule(
    "a non-empty list of (name, estimator) pairs, where 'drop' may stand for an estimator",
    lambda value: (
        isinstance(value, list | tuple) and bool(value) and all(map(_is_named_member, value))
    ),
)
SPLITTER = "__splitter"  # no member can have this name
RULES = {"estimators": _MEMBERS, "n_jobs": allow.N_JOBS, "verbose": allow.VERBOSE}


class NamedEnsemble(TransformerMixin, MetaEstimatorMixin, Estimator):
    # It only passes weights on, so it makes no request of its own.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}
    _rules: ClassVar[Mapping[str, allow.Rule]]
    _takes_multilabel: ClassVar[bool] = False

    estimators: Any
    n_jobs: int | None
    verbose: int
    estimators_: list[Any]
    classes_: Any
    _names: list[str]
    """Of `estimators_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. If `deep`, also each member by name, and its own as `name__parameter`."""
        found = super().get_params(deep)
        for name, model in self._pairs() if deep else ():
            inner = model.get_params() if hasattr(model, "get_params") else {}
            found |= {name: model} | {f"{name}__{key}": value for key, value in inner.items()}
        return found

    def set_params(self, **params: Any) -> Self:
        """Set any of `get_params`. A member's name takes another estimator, or "drop"."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._pairs()):
            self.estimators = [(name, params.pop(name, model)) for name, model in self._pairs()]
        return super().set_params(**params)

    @property
    def named_estimators(self) -> Bunch:
        """The members as they were given, by name."""
        return Bunch(**dict(self._pairs()))

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name, and "drop" for the others."""
        fitted = dict(zip(self._names, self.estimators_, strict=False))
        return Bunch(**dict.fromkeys(self.named_estimators, "drop") | fitted)

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the arguments of `fit` go under scikit-learn's metadata routing."""
        router = MetadataRouter(owner=self)
        for name, model in self._kept().items():
            router.add(**{name: model}, method_mapping=calling("fit", "fit"))
        return router

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Any:
        tags, models = super().__sklearn_tags__(), self._kept().values()
        if all(hasattr(model, "__sklearn_tags__") for model in models):
            inputs = [get_tags(model).input_tags for model in self._readers()]
            tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
            tags.input_tags.sparse = all(each.sparse for each in inputs)
            tags.input_tags.pairwise = any(each.pairwise for each in inputs)
        tags.transformer_tags.preserves_dtype = (
            [] if isinstance(self, ClassifierMixin) else ["float64"]
        )
        return tags

    def _readers(self) -> list[Any]:
        """The models that get the columns of `X`."""
        return list(self._kept().values())

    def _pairs(self) -> Sequence[tuple[str, Any]]:
        """Parameters may be anything until `fit` checks them."""
        return self.estimators if _MEMBERS.allows(self.estimators) else []

    def _kept(self) -> dict[str, Any]:
        return {name: model for name, model in self._pairs() if not _is_dropped(model)}

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[tuple[Any, Target]]:
        """Checks all but the cells of `X`, which are for each member to read in its own way."""
        refuse_dask(self, X, y)
        allow.check_parameters(self, self._rules)
        self._check_members()
        with whole_or_unchanged(self):
            forget_fit(self)
            check_indices(X)
            (X,) = indexable(X)
            if len(getattr(X, "shape", ())) == 2:
                check_columns(self, X, reset=True)
            else:
                validate_data(self, X, skip_check_array=True)
            self._names = list(self._kept())
            yield X, self._read_target(y, count_rows(X))

    def _check_members(self) -> None:
        names, own = [name for name, _ in self.estimators], self.get_params(deep=False)
        if len(set(names)) < len(names):
            raise ValueError(f"The names of the estimators are not unique: {names}.")
        if unfit := [name for name in names if name in own or "__" in name]:
            raise ValueError(
                f"The name of an estimator must not be that of a parameter, or hold '__': {unfit}."
            )
        if not self._kept():
            raise ValueError("All estimators are dropped. At least one is required.")

    def _check_kind(self, name: str, model: Any) -> None:
        is_like, kind = (
            (is_classifier, "classifier") if is_classifier(self) else (is_regressor, "regressor")
        )
        if not is_like(model):
            raise ValueError(f"{name!r} should be a {kind}. Got a {type(model).__name__}.")

    def _read_target(self, y: Any, n_rows: int) -> Target:
        if not is_classifier(self):
            return Target(check_flat_target(self, y, n_rows, numeric=True))
        y = check_target(self, y, n_rows, numeric=False)
        if self._takes_multilabel and is_multilabel(y):
            self.classes_ = encode_classes(y)[0]
            return Target(y)
        target = Target.of_labels(check_flat_target(self, y, n_rows, numeric=False))
        self.classes_ = target.classes
        return target

    def _route(self, params: Mapping[str, Any], **usual: Any) -> Mapping[str, Any]:
        """By name, the arguments for each member's `fit`, and for a splitter's `split`."""
        given = {name: value for name, value in usual.items() if value is not None}
        if is_routed():
            return process_routing(self, "fit", **given, **params)
        if params:
            raise ValueError(
                f"{type(self).__name__}.fit passes on {list(params)} only under "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        split = {"groups": given.pop("groups", None)}
        return {name: Bunch(fit=given, split=split) for name in [*self._names, SPLITTER]}

    def _members(self, target: Target, routes: Mapping[str, Any]) -> list[Member]:
        return [
            Member(target.adapt(model), routes[name]["fit"]) for name, model in self._kept().items()
        ]

    def _answers(self, X: Any, methods: Sequence[str]) -> list[Array]:
        """Each fitted member's, by its own method."""
        pairs = zip(self.estimators_, methods, strict=True)
        return self._on_threads(lambda: [respond(model, method, X) for model, method in pairs])

    def _on_threads(self, work: Callable[[], Any]) -> Any:
        """Inside `work`, a model's `n_jobs=None` means the ensemble's."""
        if self.n_jobs is None:
            return work()
        return with_threads(work, count_threads(self.n_jobs))

    def _input_names(self, input_features: Any) -> list[str]:
        """Checked against those of the fit."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features).tolist()

    def _output_names(self, widths: Sequence[int], input_features: Any) -> list[str]:
        if input_features is not None:
            self._input_names(input_features)
        return [
            f"{type(self).__name__.lower()}_{name}{column if width > 1 else ''}"
            for name, width in zip(self._names, widths, strict=False)
            for column in range(width)
        ]

    def _check_fitted(self) -> None:
        if not hasattr(self, "estimators_"):
            check_is_fitted(self)


def calling(caller: str, callee: str) -> MethodMapping:
    return MethodMapping().add(caller=caller, callee=callee)
