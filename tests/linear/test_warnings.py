"""A linear model's warnings name the line that asked for the fit."""

import numpy as np
import pytest
from scipy import sparse

import sapwood
from sapwood.linear_model import coefficient_table, enet_path, lasso_path

random = np.random.default_rng(0)
X = random.normal(size=(60, 1)) + 0.01 * random.normal(size=(60, 400))
y, CLASSES = X[:, :50].sum(axis=1), random.integers(2, size=60)
HASTY = {"max_iter": 1, "tol": 1e-14}
WIDE = sparse.random_array((6000, 6000), density=3e-4, rng=0)

CALLS = {
    "Ridge": lambda: sapwood.Ridge(max_iter=1).fit(WIDE, np.arange(6000.0)),
    "Lasso": lambda: sapwood.Lasso(1e-6, **HASTY).fit(X, y),
    "LassoCV": lambda: sapwood.LassoCV(alphas=[1e-6], **HASTY).fit(X, y),
    "enet_path": lambda: enet_path(X, y, alphas=[1e-6], **HASTY),
    "lasso_path": lambda: lasso_path(X, y, alphas=[1e-6], **HASTY),
    "coefficient_table": lambda: coefficient_table(sapwood.Lasso(**HASTY), X, y, [1e-6]),
    "logistic": lambda: sapwood.LogisticRegression(**HASTY).fit(X, CLASSES),
    "separable": lambda: sapwood.LogisticRegression(C=np.inf).fit([[0], [1]], [0, 1]),
    "overruled": lambda: sapwood.LogisticRegression("l2", l1_ratio=0.5).fit(X, CLASSES),
    "SGDRegressor": lambda: sapwood.SGDRegressor(max_iter=1).fit(X, y),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_warning_names_the_line_of_the_call(name):
    with pytest.warns(UserWarning, match="converge|short|separable|overrules|tol") as caught:
        CALLS[name]()
    places = {(each.filename, each.lineno) for each in caught}
    assert places == {(__file__, CALLS[name].__code__.co_firstlineno)}
