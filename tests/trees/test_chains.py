"""Sparse rows that skim chains end where the same rows, made dense, end by a walk."""

import numpy as np
import pytest
from scipy import sparse

from sapwood import (
    DecisionTreeClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sapwood._trees.fitted import chains


@pytest.fixture(autouse=True)
def skims(monkeypatch):
    calls, skim = [], chains._skim
    monkeypatch.setattr(chains, "_LEAST_STEPS_A_TURN", 0)
    monkeypatch.setattr(chains, "_skim", lambda *arguments: calls.append(skim(*arguments)))
    yield
    assert calls


def table(n_columns, seed):
    """With negative values, so that zero goes either way, and stored zeros and gaps."""
    random = np.random.default_rng(seed)
    X = sparse.random_array((900, n_columns), density=4 / n_columns, format="csr", rng=random)
    X.data = random.choice([-2, -1, 0, 1, 2, 3, np.nan], X.nnz)
    return X, random.integers(3, size=900)


@pytest.mark.parametrize("n_columns", [8, 300])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(5, random_state=0),
        ExtraTreesRegressor(5, random_state=0),
        GradientBoostingClassifier(n_estimators=3, max_depth=30, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_sparse_rows_end_as_dense_ones_do(model, n_columns):
    model.fit(*table(n_columns, 0))
    X, _ = table(n_columns, 1)
    halves = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    predict = getattr(model, "predict_proba", model.predict)
    for form in X, halves, X.astype(np.float32), X.tocsc():
        np.testing.assert_array_equal(model.apply(form), model.apply(X.toarray()))
        np.testing.assert_array_equal(predict(form), predict(X.toarray()))


def test_a_forest_may_hold_trees_that_are_one_leaf():
    X, _ = table(8, 0)
    forest = RandomForestClassifier(20, random_state=0).fit(X[:30], np.arange(30) == 4)
    assert min(tree.get_n_leaves() for tree in forest.estimators_) == 1
    np.testing.assert_array_equal(forest.apply(X), forest.apply(X.toarray()))
