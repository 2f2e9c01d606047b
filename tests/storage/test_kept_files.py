"""Files of every format keep opening, with the answers that they gave when they were written.

`python -m storage.test_kept_files`, run in `tests`, adds the files that today's format lacks.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from public_estimators import ALL, COMPOSITES, answers, is_tree_based, make, target
from scipy.stats import randint
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import sapwood
from sapwood._storage.archive import FORMAT_VERSION

KEPT = Path(__file__).parent / "kept"
TODAY = KEPT / f"format-{FORMAT_VERSION}"

# No random numbers, whose streams may change with NumPy.
rows = np.arange(60)
numbers = pd.DataFrame({"wave": np.sin(rows), "step": rows % 7 / 2})
mixed = numbers.assign(
    gaps=np.where(rows % 5, np.cos(rows), np.nan), colour=np.array(["red", "blå", "tan"])[rows % 3]
)
signal = (numbers.wave + (mixed.colour == "red") + mixed.gaps.isna()).to_numpy()
varied = mixed.assign(
    day=pd.date_range("2024-01-01", periods=60, freq="9D"),
    shop=[f"shop {row % 12}" for row in rows],
    price=[f"${row * row % 97 * 31:,}" for row in rows],
    note=[f"the {colour} one of {'ab' * row}" for row, colour in enumerate(mixed.colour)],
)


def table_for(model):
    if type(model).__name__ == "TableModel":
        return varied
    return mixed if type(model) not in ALL or is_tree_based(model) else numbers


def outputs(model):
    names = ["feature_importances_", "coef_", "train_score_", "oob_score_"]
    found = {name: getattr(model, name) for name in names if hasattr(model, name)}
    is_classifier = getattr(model, "classes_", None) is not None
    table = table_for(model)
    found["answers"] = answers(model, table) if is_classifier else model.predict(table)
    if getattr(model, "stand_in", None) is not None:
        found["parts"] = model.predict_contributions(table[:5])
    return {name: np.ravel(value).tolist() for name, value in found.items()}


@pytest.mark.parametrize("file", sorted(KEPT.glob("*/*.sapwood")), ids=lambda file: file.stem)
def test_a_kept_file_answers_as_it_did(file):
    found = outputs(sapwood.load(file))
    for name, expected in json.loads(file.with_suffix(".json").read_text()).items():
        assert_allclose(found[name], expected, rtol=1e-10, atol=1e-12, err_msg=name)


def test_every_estimator_has_a_kept_file():
    kept = {file.stem for file in TODAY.glob("*.sapwood")}
    assert {kind.__name__ for kind in ALL + COMPOSITES} <= kept


def composites():
    """One of each class in `COMPOSITES`, unfitted. It is fitted to `mixed`."""
    tree = sapwood.DecisionTreeRegressor(max_depth=3, random_state=0)
    grid = [{"max_depth": [1, 2]}, {"criterion": ["absolute_error"]}]
    yield sapwood.GridSearchCV(tree, grid, cv=KFold(3))
    yield sapwood.RandomizedSearchCV(tree, {"max_depth": randint(1, 5)}, n_iter=2, random_state=0)
    trees = [("tree", tree), ("gone", "drop"), ("stump", clone(tree).set_params(max_depth=1))]
    yield sapwood.VotingRegressor(trees, weights=[2, 5, 1])
    yield sapwood.StackingRegressor(trees, tree, passthrough=True)
    yield sapwood.BlendingRegressor(trees, random_state=0)
    voters = [(f"depth {k}", sapwood.DecisionTreeClassifier(max_depth=k)) for k in (1, 3)]
    yield sapwood.VotingClassifier(voters, voting="soft")
    yield sapwood.StackingClassifier(voters, cv=3)
    yield sapwood.BlendingClassifier(voters, stack_method="predict", random_state=0)


def pipelines():
    """Between them, they use every step."""
    rare = preprocessing.OneHotEncoder(max_categories=2, handle_unknown="infrequent_if_exist")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), preprocessing.RobustScaler()), ["gaps"]),
        (preprocessing.OneHotEncoder(drop="first"), make_column_selector("colour")),
        (rare, [3]),
        (preprocessing.OrdinalEncoder(dtype=np.float32), ["colour"]),
        (preprocessing.MaxAbsScaler(), slice("wave", "step")),
        remainder="passthrough",
    )
    steps = preprocessing.MinMaxScaler(), preprocessing.FunctionTransformer(np.log1p), None
    ridge = make_pipeline(columns, *steps, preprocessing.PolynomialFeatures(), sapwood.Ridge())
    yield (
        "pipeline-numbers",
        TransformedTargetRegressor(ridge, func=np.arcsinh, inverse_func=np.sinh),
    )
    columns = make_column_transformer(
        (preprocessing.StandardScaler(), [True, False, False, False]),
        (preprocessing.FunctionTransformer(np.sqrt), ["step"]),
        (SimpleImputer(strategy="most_frequent"), ["colour"]),
    ).set_output(transform="pandas")
    yield "pipeline-frames", make_pipeline(columns, sapwood.DecisionTreeClassifier(max_depth=3))
    tree = sapwood.DecisionTreeRegressor(max_depth=2).fit(mixed, -signal)
    yield "pipeline-frozen", make_pipeline(FrozenEstimator(tree))


def models_to_keep():
    for kind in ALL:
        model = make(kind, n_estimators=3, max_iter=3, max_depth=3, min_samples_leaf=3)
        yield kind.__name__, model.fit(table_for(model), target(model, signal))
    for name, model in [*((type(each).__name__, each) for each in composites()), *pipelines()]:
        yield name, model.fit(mixed, target(model, signal))
    yield from compared()


def compared():
    """Between them, they have every kind of column, feature and bag."""
    numbers = sapwood.compare(
        varied.drop(columns="note").assign(y=np.exp(signal)), "y", time_limit=None
    )
    labelled = varied.assign(y=np.where(signal > 1, "high", "low"))
    classes = sapwood.compare(labelled, "y", metric="f1", time="day", time_limit=None)
    yield "compare-numbers", numbers.model
    yield "compare-logarithms", numbers.models["splines in logs"]
    yield "compare-boosting", numbers.models["shallow boosting"]
    yield "compare-network", classes.models["deep network"]
    yield "compare-words", classes.models["linear on words"]
    curved = sapwood.compare(
        varied.assign(y=rows % 7 * np.sin(rows)), "y", models=["network", "lasso"], time_limit=None
    )
    assert curved.model.stand_in is not None
    yield "compare-stand-in", curved.model
    yield "compare-tree", classes.models["small tree"]


if __name__ == "__main__":
    TODAY.mkdir(parents=True, exist_ok=True)
    for name, model in models_to_keep():
        if not (file := TODAY / f"{name}.sapwood").exists():
            sapwood.save(model, file)
            file.with_suffix(".json").write_text(json.dumps(outputs(model)) + "\n")
