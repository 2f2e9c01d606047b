"""Single trees' parameters and attributes, mostly against scikit-learn.

Its splits are exact too once the columns fit float32. Comparisons use rows that were trained on and
stop while nodes are large, so that neither thresholds nor ties between columns can differ.
"""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor


def problem(classes=0, outputs=1, n=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4)).astype(np.float32).astype(float)
    y = (X[:, 0] + np.sin(3 * X[:, 1]) - X[:, 2] ** 2)[:, None] + rng.normal(size=(n, outputs))
    y = (
        np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
        if classes
        else np.exp(y / 3)
    )
    return X, y.squeeze(), rng.lognormal(size=n)


def pair(classes, **settings):
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    return (getattr(module, name)(random_state=0, **settings) for module in (sapwood, sklearn.tree))


def in_preorder(tree):
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        if tree.children_left[node] >= 0:
            waiting += [tree.children_right[node], tree.children_left[node]]
    return order


@pytest.mark.parametrize(
    ("classes", "outputs", "criterion"),
    [
        (0, 1, "squared_error"), (0, 3, "squared_error"), (0, 1, "poisson"), (0, 2, "poisson"),
        (2, 1, "gini"), (5, 1, "entropy"), (3, 2, "gini"), (3, 2, "log_loss"),
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 2},
        {"max_leaf_nodes": 9, "min_samples_leaf": 15},
        {"min_samples_split": 0.3, "min_samples_leaf": 0.03},
        {"min_weight_fraction_leaf": 0.08, "min_samples_leaf": 12},
        {"min_impurity_decrease": 0.004, "min_samples_leaf": 15},
        {"ccp_alpha": 0.006, "min_samples_leaf": 15},
    ],
)
def test_grows_scikit_learns_tree(classes, outputs, criterion, settings):
    X, y, weights = problem(classes, outputs)
    ours, theirs = (
        model.fit(X, y, weights) for model in pair(classes, criterion=criterion, **settings)
    )
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    sizes = "n_node_samples", "weighted_n_node_samples"
    for name in "feature", "threshold", "value", "impurity", *sizes:
        mine, expected = (getattr(m.tree_, name)[in_preorder(m.tree_)] for m in (ours, theirs))
        assert_allclose(mine, expected, atol=1e-7, err_msg=name)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    paths = [m.decision_path(X)[:, in_preorder(m.tree_)].toarray() for m in (ours, theirs)]
    assert_array_equal(*paths)


@pytest.mark.parametrize("weighted", [False, True])
def test_absolute_error_predicts_medians(weighted):
    X, y, weights = problem()
    weights = weights if weighted else np.ones(len(y))
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=4).fit(X, y, weights)
    for node, rows in enumerate(model.decision_path(X).toarray().T.astype(bool)):
        expected = np.median(y[rows])
        if weighted:
            expected = np.quantile(y[rows], 0.5, weights=weights[rows], method="inverted_cdf")
        assert model.tree_.value[node, 0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 5, 2: 0.3}])
def test_class_weights(class_weight):
    X, y, _ = problem(6)
    ours, theirs = (
        m.fit(X, y.clip(max=2)) for m in pair(3, max_depth=2, class_weight=class_weight)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


def test_balanced_classes_count_weights_as_copies():
    X, y, _ = problem(3)
    model = DecisionTreeClassifier(class_weight="balanced").fit(X, y, 1 + 4 * (y == 0))
    assert_allclose(model.tree_.value[0, 0], 1 / 3)


def test_outputs_with_different_classes():
    X, y, _ = problem(4, outputs=2)
    labels = np.column_stack([np.array(list("abcd"))[y[:, 0]], np.where(y[:, 1], "yes", "no")])
    model = DecisionTreeClassifier().fit(X, labels)
    assert_array_equal(model.predict(X), labels)
    assert [shares.shape for shares in model.predict_proba(X)] == [(400, 4), (400, 2)]
    assert model.tree_.value.shape[1:] == (2, 4)


@pytest.mark.parametrize("classes", [0, 3])
def test_pruning_path(classes):
    X, y, weights = problem(classes)
    ours, theirs = pair(classes, min_samples_leaf=15)
    path, expected = (m.cost_complexity_pruning_path(X, y, weights) for m in (ours, theirs))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    assert_allclose(path.impurities, expected.impurities)
    # Each of the path's own alphas gives exactly the tree that the path describes.
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        tree = ours.set_params(ccp_alpha=alpha).fit(X, y, weights).tree_
        risks = tree.impurity * tree.weighted_n_node_samples / weights.sum()
        assert risks[tree.children_left < 0].sum() == pytest.approx(impurity)


@pytest.mark.parametrize("classes", [0, 2])
def test_monotonic_tree_is_scikit_learns(classes):
    X, y, weights = problem(classes)
    settings = {"monotonic_cst": [1, -1, 0, 0], "min_samples_leaf": 15}
    ours, theirs = (model.fit(X, y, weights) for model in pair(classes, **settings))
    method = "predict_proba" if classes else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-12)


@pytest.mark.parametrize(
    "criterion", ["squared_error", "absolute_error", "poisson", "gini", "entropy"]
)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("limit", [{}, {"max_leaf_nodes": 40}, {"ccp_alpha": 1e-4}])
def test_monotonic_predictions(criterion, splitter, limit):
    classes = 2 * (criterion in ("gini", "entropy"))
    X, y, weights = problem(classes, n=1000)
    X[::7, 1] = np.nan
    model, _ = pair(
        classes, criterion=criterion, splitter=splitter, monotonic_cst=[1, -1, 0, 0], **limit
    )
    model.fit(X, y, weights)
    predict = (lambda X: model.predict_proba(X)[:, 1]) if classes else model.predict
    for column, direction in (0, 1), (1, -1):
        grid = np.repeat(X[:100], 60, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 60), 100)
        steps = direction * np.diff(predict(grid).reshape(100, 60))
        assert steps.min() >= 0
        assert steps.max() > 0 or column == 1


def test_best_first_trees_are_nested():
    X, y, _ = problem()
    trees = [
        DecisionTreeRegressor(max_leaf_nodes=n, max_features=2, random_state=1)
        for n in (20, 50, 399, None)
    ]
    small, large, nearly, full = (model.fit(X, y).apply(X) for model in trees)
    for coarse, fine in (small, large), (large, nearly), (nearly, full):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine)) > len(set(coarse))


def test_ties_go_to_each_column_in_turn():
    X, y, _ = problem()
    copies = np.repeat(X[:, :1], 4, axis=1)
    roots = [
        DecisionTreeRegressor(max_depth=1, random_state=seed).fit(copies, y).tree_.feature[0]
        for seed in range(200)
    ]
    assert np.bincount(roots, minlength=4).min() > 30


def test_draws_more_columns_until_one_varies():
    X = np.zeros((50, 200))
    X[:, 77] = np.arange(50)
    assert DecisionTreeRegressor(max_features=1).fit(X, X[:, 77]).get_n_leaves() == 50


def test_a_split_that_gains_nothing_is_still_made():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    assert DecisionTreeClassifier().fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_a_tree_of_one_leaf():
    model = DecisionTreeRegressor().fit([[1], [1], [1]], [1, 2, 6])
    assert (model.predict([[5]]), model.apply([[5]]), model.get_depth()) == (3, 0, 0)
    assert model.feature_importances_.tolist() == [0]
    assert model.decision_path([[5]]).toarray().tolist() == [[1]]


def test_a_very_deep_tree():
    X = np.arange(3000.0)[:, None]
    model = DecisionTreeClassifier().fit(X, X[:, 0] % 2)
    assert (model.get_depth(), model.score(X, X[:, 0] % 2)) == (2999, 1)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_sparse_equals_dense(splitter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 40)).round(1) * (rng.random((700, 40)) < np.linspace(0, 1, 40))
    X[rng.random(X.shape) < 0.01] = np.nan
    X[:, 5] = np.where(rng.random(700) < 0.9, 3, 0)  # its commonest value is not zero
    y = rng.integers(3, size=700)
    whole = sparse.csr_array(X)
    halves = sparse.csr_array(  # repeated entries, which count as their sum
        (np.repeat(whole.data / 2, 2), np.repeat(whole.indices, 2), 2 * whole.indptr), X.shape
    )
    expected = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, y)
    model = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(halves, y)
    assert_array_equal(model.tree_.threshold, expected.tree_.threshold)
    assert_array_equal(model.apply(halves), expected.apply(X))
    assert halves.nnz == 2 * whole.nnz


def test_too_large_a_sparse_matrix_is_refused():
    with pytest.raises(ValueError, match="100,000 x 100,000"):
        DecisionTreeRegressor().fit(sparse.eye_array(100_000), np.arange(100_000))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DecisionTreeRegressor(criterion="poisson"), [-1, 2, 3], "negative"),
        (DecisionTreeRegressor(criterion="poisson"), [0, 0, 0], "not positive"),
        (DecisionTreeRegressor(monotonic_cst=[1, 1]), [0, 1, 2], "has 1 features"),
        (DecisionTreeRegressor(monotonic_cst=[2]), [0, 1, 2], "-1, 0 or 1"),
        (DecisionTreeRegressor(monotonic_cst=[1]), np.eye(3), "multiple outputs"),
        (DecisionTreeClassifier(monotonic_cst=[1]), [0, 1, 2], "multiclass"),
        (DecisionTreeClassifier(class_weight={0: -1}), [0, 1, 1], "class_weight"),
        (DecisionTreeClassifier(), np.array([1, "a", "a"], object), "one type"),
    ],
)
def test_refusals(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1], [2]], y)
