"""The only classes of scikit-learn that a model file may name, to plain values and back."""

from typing import Any

from sklearn import compose, config_context, frozen, impute, pipeline, preprocessing

from sapwood._storage.steps.composites import Chain, Columns, Holder, Selector, Target
from sapwood._storage.steps.recipe import Allowance, Recipe
from sapwood._storage.steps.transformers import Encoder, Function, Imputer, Polynomial

_RECIPES = [
    Recipe(preprocessing.StandardScaler, "mean_", "var_", "scale_", "n_samples_seen_"),
    Recipe(
        preprocessing.MinMaxScaler,
        *("min_", "scale_", "data_min_", "data_max_", "data_range_", "n_samples_seen_"),
    ),
    Recipe(preprocessing.MaxAbsScaler, "scale_", "max_abs_", "n_samples_seen_"),
    Recipe(preprocessing.RobustScaler, "center_", "scale_"),
    Function(preprocessing.FunctionTransformer),
    Polynomial(preprocessing.PolynomialFeatures, "n_output_features_"),
    Imputer(impute.SimpleImputer, "statistics_"),
    Encoder(preprocessing.OneHotEncoder, "categories_"),
    Encoder(preprocessing.OrdinalEncoder, "categories_"),
    Chain(pipeline.Pipeline),
    Columns(compose.ColumnTransformer, "transformers_", "output_indices_", "sparse_output_"),
    Holder(frozen.FrozenEstimator),
    Selector(compose.make_column_selector),
    Target(compose.TransformedTargetRegressor),
]
RECIPES = {recipe.kind.__name__: recipe for recipe in _RECIPES}
_OUTPUTS = None, "default", "pandas", "polars"
_SETTINGS = {"transform_output": "default", "enable_metadata_routing": False}


class Steps:
    """Reads or remakes the steps of one file."""

    def __init__(self) -> None:
        self._allowance = Allowance()
        # A search lists the same few steps for each candidate. Holding a step keeps its id unique.
        self._outputs: dict[int, tuple[Any, str | None]] = {}

    @staticmethod
    def covers(kind: type) -> bool:
        return kind.__name__ in RECIPES and RECIPES[kind.__name__].kind is kind

    def read(self, step: Any) -> dict[str, Any]:
        """The arguments of `remake`."""
        recipe = RECIPES[type(step).__name__]
        parameters, defaults = recipe.parameters(step), recipe.defaults()
        with config_context(**_SETTINGS):
            if id(step) not in self._outputs:
                self._outputs[id(step)] = step, recipe.output(step)
            learnt = recipe.read(step) if recipe.is_fitted(step) else None
        return {
            "parameters": parameters,
            "at_default": [k for k, given in parameters.items() if _is_same(given, defaults[k])],
            "output": self._outputs[id(step)][1],
            "learnt": learnt,
        }

    def verify(self, step: Any, meaning: dict[str, Any]) -> None:
        remade = self.remake(type(step).__name__, **meaning)
        recipe = RECIPES[type(step).__name__]
        with config_context(**_SETTINGS):
            if meaning["learnt"] is not None and not recipe.acts_alike(step, remade):
                raise ValueError("it acts in a way that its public attributes do not explain")

    def remake(
        self,
        name: str,
        parameters: dict[str, Any],
        at_default: list[str],
        output: str | None,
        learnt: dict[str, Any] | None,
    ) -> Any:
        if name not in RECIPES:
            raise ValueError(f"it names the step {name!r}, which this version does not have")
        recipe = RECIPES[name]
        # Releases of scikit-learn add and retire parameters, which is harmless if they were unused.
        known = recipe.defaults().keys()
        if unknown := parameters.keys() - known - set(at_default):
            raise ValueError(f"it sets {sorted(unknown)} of {name}, which cannot be set here")
        if output not in _OUTPUTS:
            raise ValueError(f"the output of {name} is of no known kind")
        step = recipe.kind(**{key: parameters[key] for key in parameters.keys() & known})
        with config_context(**_SETTINGS):
            if learnt is not None:
                recipe.restore(step, learnt, self._allowance)
            if output is not None:
                recipe.set_output(step, output)
        return step


def _is_same(given: Any, default: Any) -> bool:
    return type(given) is type(default) and repr(given) == repr(default)
