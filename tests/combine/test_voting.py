import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import standard_problem
from sklearn import ensemble
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import HuberRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import sapwood
from sapwood import VotingClassifier, VotingRegressor

X, signal = standard_problem(300)
noisy = signal + np.random.default_rng(1).normal(size=300)
labels = np.array(["c", "a", "d", "b"])[np.digitize(noisy, [-0.5, 0.5, 1.5])]
CLASSIFIERS = [
    ("forest", sapwood.RandomForestClassifier(5, random_state=0)),
    ("gone", "drop"),
    ("bayes", GaussianNB()),
    ("line", sapwood.LogisticRegression()),
    ("boosting", sapwood.HistGradientBoostingClassifier(max_iter=5, random_state=0)),
]


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("weights", [None, [2, 100, 1, 0.5, 1.5]])
@pytest.mark.parametrize("sample_weight", [None, np.arange(300) % 3 + 1])
def test_a_vote_is_scikit_learns(voting, weights, sample_weight):
    given = {} if sample_weight is None else {"sample_weight": sample_weight}
    ours, theirs = (
        kind(CLASSIFIERS, voting=voting, weights=weights).fit(X, labels, **given)
        for kind in (VotingClassifier, ensemble.VotingClassifier)
    )
    assert_array_equal(ours.predict(-X), theirs.predict(-X), strict=True)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.le_.transform(labels), theirs.le_.transform(labels))
    assert hasattr(ours, "predict_proba") == (voting == "soft")
    if voting == "soft":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
        assert ours.set_params(flatten_transform=False).transform(X).shape == (4, 300, 4)


@pytest.mark.parametrize("weights", [None, [3, -1]])
def test_a_mean_is_scikit_learns(weights):
    members = [("huber", HuberRegressor()), ("tree", sapwood.DecisionTreeRegressor(random_state=0))]
    ours, theirs = (
        kind(members, weights=weights).fit(X, noisy)
        for kind in (VotingRegressor, ensemble.VotingRegressor)
    )
    assert_allclose(ours.predict(-X), theirs.predict(-X))
    assert_array_equal(ours.transform(-X), theirs.transform(-X))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_weights_and_the_kind_of_vote_may_change_after_the_fit():
    vote = VotingClassifier(CLASSIFIERS).fit(X, labels)
    vote.set_params(voting="soft", weights=[0, 1, 1, 0, 0])
    assert_allclose(vote.predict_proba(X), GaussianNB().fit(X, labels).predict_proba(X))


def test_a_frozen_member_votes_by_its_labels():
    bayes = GaussianNB().fit(-X, labels)
    vote = VotingClassifier([("bayes", FrozenEstimator(bayes))])
    assert_array_equal(vote.fit(X, labels).predict(X), bayes.predict(X))
    with pytest.raises(ValueError, match="'bayes' was fitted to the classes"):
        vote.fit(X, np.char.upper(labels))


def test_one_unseeded_model_given_twice_is_fitted_twice():
    tree = sapwood.ExtraTreeRegressor()
    first, second = VotingRegressor([("a", tree), ("b", tree)]).fit(X, noisy).transform(-X).T
    assert (first != second).any()


@pytest.mark.parametrize(
    ("members", "settings", "message"),
    [
        (CLASSIFIERS, {"weights": [1, 2]}, "2 weights, 5 estimators"),
        (CLASSIFIERS, {"weights": [0, 1, 0, 0, 0]}, "sum to over 0"),
        (CLASSIFIERS, {"weights": [np.nan, 1, 1, 1, 1]}, "weights"),
        ([("svm", sapwood.LinearSVC())], {"voting": "soft"}, "'svm' does not have"),
        ([("ridge", sapwood.Ridge())], {}, "'ridge' should be a classifier"),
    ],
)
def test_a_vote_that_cannot_be_held_is_refused(members, settings, message):
    with pytest.raises(ValueError, match=message):
        VotingClassifier(members, **settings).fit(X, labels)


def test_a_frozen_model_in_a_pipeline_must_know_the_same_classes():
    known = labels != "a"
    member = make_pipeline(
        "passthrough", FrozenEstimator(GaussianNB().fit(X[known], labels[known]))
    )
    with pytest.raises(ValueError, match="'bayes' was fitted to the classes"):
        VotingClassifier([("bayes", member)]).fit(X, labels)


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_a_kind_of_vote_misspelt_after_the_fit_is_refused(method):
    vote = VotingClassifier([("bayes", GaussianNB())]).fit(X, labels).set_params(voting="Soft")
    with pytest.raises(ValueError, match="'voting' parameter"):
        getattr(vote, method)(X)
