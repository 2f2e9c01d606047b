import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import standard_problem
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, r2_score

import sapwood
from sapwood import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

X, s = standard_problem(300)
y = s + np.random.default_rng(1).normal(size=300) / 2
labels = np.array(["a", "b", "c"])[np.digitize(y, [0, 1.5])]


def follow(tree, row):
    """The slow and obvious walk."""
    node = 0
    while tree.children_left[node] >= 0:
        value = row[tree.feature[node]]
        left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        node = tree.children_left[node] if left else tree.children_right[node]
    return node


@pytest.mark.parametrize("n_rows", [1, 7, 300])
def test_prediction_is_the_mean_of_slow_walks(n_rows):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    # So few draws leave some trees a single leaf.
    for forest in RandomForestClassifier(30), RandomForestClassifier(150, max_samples=2):
        trees = [member.tree_ for member in forest.set_params(random_state=0).fit(holed, labels)]
        leaves = np.array([[follow(tree, row) for tree in trees] for row in holed[:n_rows]])
        values = [tree.value[column, 0] for tree, column in zip(trees, leaves.T, strict=True)]
        assert_array_equal(forest.apply(holed[:n_rows]), leaves)
        assert_allclose(forest.predict_proba(holed[:n_rows]), np.mean(values, axis=0))


def test_large_batches_equal_small_ones():
    forest = ExtraTreesRegressor(7, random_state=0, n_jobs=2).fit(X, y)
    new = np.random.default_rng(0).normal(size=(50_001, 3)).clip(0)
    expected = np.concatenate([forest.predict(part) for part in np.array_split(new, 40)])
    for form in new, np.asfortranarray(new), sparse.csr_array(new), sparse.csc_matrix(new):
        assert_array_equal(forest.predict(form), expected)


@pytest.mark.parametrize(
    "forest", [RandomForestRegressor(max_features=2), ExtraTreesRegressor(ccp_alpha=0.01)]
)
def test_a_member_is_a_tree_fitted_to_its_sample(forest):
    forest.set_params(n_estimators=5, random_state=0).fit(X, y)
    for member, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert_allclose(member.predict(X), clone(member).fit(X[rows], y[rows]).predict(X))


def test_decision_paths_and_importances_are_the_members():
    forest = RandomForestRegressor(4, random_state=0).fit(X, y)
    paths, starts = forest.decision_path(X)
    for index, member in enumerate(forest):
        assert (paths[:, starts[index] : starts[index + 1]] != member.decision_path(X)).nnz == 0
    assert_allclose(
        forest.feature_importances_, np.mean([m.feature_importances_ for m in forest], axis=0)
    )


@pytest.mark.parametrize(("max_samples", "size"), [(None, 200), (50, 50), (0.5, 150), (2.0, 600)])
def test_samples_follow_the_weights(max_samples, size):
    weights = np.arange(300) % 3
    forest = RandomForestRegressor(200, max_samples=max_samples, max_depth=1, random_state=0)
    samples = forest.fit(X, y, weights).estimators_samples_
    assert {len(rows) for rows in samples} == {size}
    assert_allclose(
        np.bincount(np.concatenate(samples) % 3) / (200 * size), [0, 1 / 3, 2 / 3], atol=0.015
    )
    assert len(np.unique(samples)) == 200


def test_balanced_subsample_balances_each_tree():
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, labels)
    assert_allclose([member.tree_.value[0, 0] for member in forest], 1 / 3)


def left_out_means(forest, predict):
    unseen = np.array([~np.isin(np.arange(300), rows) for rows in forest.estimators_samples_])
    predictions = np.array([predict(member).reshape(300, -1) for member in forest])
    with np.errstate(invalid="ignore"):
        return np.einsum("tr,trk->rk", unseen, predictions) / unseen.sum(axis=0)[:, None]


@pytest.mark.parametrize("target", [y, np.column_stack([y, s])])
def test_out_of_bag_predictions(target):
    forest = RandomForestRegressor(43, oob_score=True, random_state=0).fit(X, target)
    expected = left_out_means(forest, lambda member: member.predict(X)).reshape(target.shape)
    assert_allclose(forest.oob_prediction_, expected)
    assert forest.oob_score_ == pytest.approx(r2_score(target, expected))
    forest.set_params(oob_score=mean_absolute_error).fit(X, target)
    assert forest.oob_score_ == pytest.approx(abs(target - expected).mean())
    assert not hasattr(forest.set_params(oob_score=False).fit(X, target), "oob_score_")


def test_rows_that_every_tree_saw_are_not_scored():
    with pytest.warns(UserWarning, match="OOB"):
        forest = ExtraTreesClassifier(3, bootstrap=True, oob_score=True).fit(X, labels)
    expected = left_out_means(forest, lambda member: member.predict_proba(X))
    scored = ~np.isnan(expected[:, 0])
    assert_allclose(forest.oob_decision_function_, expected)
    assert forest.oob_score_ == (forest.classes_[expected.argmax(axis=1)] == labels)[scored].mean()


def test_a_warm_start_gives_the_forest_of_one_fit(tmp_path):
    whole = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, labels)
    sapwood.save(
        RandomForestClassifier(7, warm_start=True, random_state=0).fit(X, labels), tmp_path / "m"
    )
    grown = sapwood.load(tmp_path / "m").set_params(n_estimators=40, oob_score=True).fit(X, labels)
    assert_array_equal(grown.predict_proba(X), whole.predict_proba(X))
    assert grown.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="does not fit new trees"):
        grown.fit(X, labels)
    with pytest.raises(ValueError, match="larger or equal"):
        grown.set_params(n_estimators=3).fit(X, labels)
    with pytest.raises(ValueError, match="same outputs and classes"):
        grown.set_params(n_estimators=50).fit(X, np.char.upper(labels))
    assert_array_equal(grown.predict_proba(X), whole.predict_proba(X))


def test_a_warm_start_keeps_the_meaning_of_categories():
    first, second = (pd.DataFrame({"side": list(levels) * 30}) for levels in ("bc", "abc"))
    forest = RandomForestRegressor(5, warm_start=True).fit(first, [1, 2] * 30)
    forest.set_params(n_estimators=10).fit(second, [0, 1, 2] * 30)
    assert forest.predict(first[:2]).tolist() == [1, 2]


def test_members_can_be_dropped_and_merged():
    first, second = (RandomForestRegressor(6, random_state=seed).fit(X, y) for seed in (0, 1))
    expected = np.mean([member.predict(X) for member in [*first[:2], *second]], axis=0)
    first.estimators_ = first.estimators_[:2]
    first.estimators_ += second.estimators_
    assert_allclose(first.predict(X), expected)
    with pytest.raises(ValueError, match="other columns"):
        first.estimators_ += RandomForestRegressor(1).fit(X[:, :2], y).estimators_


def test_verbose_reports_each_tree(capsys):
    RandomForestRegressor(3, verbose=1).fit(X, y)
    assert "built tree 3 of 3" in capsys.readouterr().err


@pytest.mark.parametrize("merged", [False, True])
def test_each_tree_keeps_its_own_sample_and_settings(merged, tmp_path):
    noise = np.random.default_rng(5).normal(size=300)
    forest = RandomForestRegressor(30, warm_start=True, random_state=0).fit(X, noise)
    samples, later = forest.estimators_samples_, {"max_samples": 20, "max_depth": 2}
    if merged:
        forest.estimators_ += RandomForestRegressor(2, **later).fit(X, noise).estimators_
    sapwood.save(forest, tmp_path / "m")
    forest = sapwood.load(tmp_path / "m")
    forest.set_params(n_estimators=35, oob_score=True, **later).fit(X, noise)
    assert forest.oob_score_ < 0
    assert_allclose(forest.oob_prediction_, left_out_means(forest, lambda m: m.predict(X))[:, 0])

    forest.set_params(bootstrap=False, max_depth=9)
    assert_array_equal(forest.estimators_samples_[:30], samples)
    assert [len(rows) for rows in forest.estimators_samples_[30:]] == [20] * 5
    assert [member.max_depth for member in forest] == [None] * 30 + [2] * 5
    assert forest.estimator_.max_depth == 2


def test_out_of_bag_scores_are_refused_for_trees_from_other_rows():
    order = np.argsort(labels)
    rows, classes = X[order], labels[order]
    forest = RandomForestClassifier(30, warm_start=True).fit(rows, classes)
    forest.set_params(n_estimators=31, oob_score=True)
    for other in (rows[1:], classes[1:]), (X, labels), (X[np.lexsort([X[:, 2], labels])], classes):
        with pytest.raises(ValueError, match="trees from other rows"):
            forest.fit(*other)
    forest.estimators_ = [forest[0].fit(rows, classes), *forest[1:]]
    with pytest.raises(ValueError, match="trees from other rows"):
        forest.fit(rows, classes)


def test_a_member_is_found_in_its_forest():
    forest, other = (RandomForestRegressor(3, random_state=0).fit(X, t) for t in (y, s))
    assert forest.estimators_[0] in forest.estimators_
    assert forest.estimators_.index(forest[2]) == 2
    assert other[0] not in forest.estimators_


@pytest.mark.parametrize("weight", [1e-49, 1, 1e49])
def test_the_targets_spread_has_a_range(weight):
    def shares(scale):
        forest = ExtraTreesRegressor(3, max_depth=3, random_state=0)
        return forest.fit(X, y * scale, weight).feature_importances_

    for scale in 1e-119, 1e119:
        assert_allclose(shares(scale), shares(1))
    for scale in 1e-170, 1e200:
        with pytest.raises(ValueError, match="target y spans"):
            shares(scale)
