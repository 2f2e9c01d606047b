import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import standard_problem
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import sapwood
from sapwood import BlendingClassifier, BlendingRegressor

X, signal = standard_problem(300)
noisy = signal + np.random.default_rng(1).normal(size=300) / 2
labels = np.array(["b", "c", "a"])[np.digitize(noisy, [0, 1])]
MEMBERS = [("bayes", GaussianNB()), ("forest", sapwood.RandomForestClassifier(5, random_state=0))]


@pytest.mark.parametrize("stack_method", ["auto", "predict"])
def test_a_given_hold_out_teaches_only_the_final_model(stack_method):
    weights = np.linspace(1, 2, 300)
    fits = [clone(each).fit(X[:200], labels[:200], weights[:200]) for _, each in MEMBERS]
    if stack_method == "auto":
        features = np.hstack([fit.predict_proba(X) for fit in fits])
    else:
        features = np.transpose([np.searchsorted(["a", "b", "c"], fit.predict(X)) for fit in fits])
    final = sapwood.LogisticRegression().fit(features[200:], labels[200:], weights[200:])
    held = {"X_val": X[200:], "y_val": labels[200:], "sample_weight_val": weights[200:]}
    blend = BlendingClassifier(MEMBERS, stack_method=stack_method)
    blend.fit(X[:200], labels[:200], weights[:200], **held)
    assert_allclose(blend.transform(X), features)
    assert_allclose(blend.predict_proba(X), final.predict_proba(features))
    assert_array_equal(blend.predict(X), final.predict(features))


@pytest.mark.parametrize(("size", "n_held"), [(0.2, 60), (0.5, 150), (7, 7)])
def test_no_row_teaches_both_layers(size, n_held):
    tree = sapwood.DecisionTreeRegressor()
    blend = BlendingRegressor([("tree", tree)], tree, validation_fraction=size, passthrough=True)
    blend.fit(X, noisy)
    known_to_member = np.isclose(blend.estimators_[0].predict(X), noisy, 0, 1e-12)
    known_to_final = np.isclose(blend.predict(X), noisy, 0, 1e-12)
    assert known_to_final.sum() == n_held
    assert_array_equal(known_to_member, ~known_to_final)


def test_the_split_is_stratified_and_seeded():
    def fitted(seed):
        return BlendingClassifier(MEMBERS, DummyClassifier(), random_state=seed).fit(X, labels)

    shares = np.unique(labels, return_counts=True)[1] / 300
    assert_allclose(fitted(0).final_estimator_.class_prior_, shares, atol=1 / 60)
    assert_array_equal(fitted(0).transform(X), fitted(0).transform(X))
    assert (fitted(0).transform(X) != fitted(1).transform(X)).any()


@pytest.mark.parametrize("n_rare", [1, 2, 3])
@pytest.mark.parametrize("common", [labels, np.full(300, "all")])
def test_a_rare_class_never_breaks_the_split(common, n_rare):
    y = np.array([*common[n_rare:], *["_rare"] * n_rare])
    for seed in range(3):
        blend = BlendingClassifier([("svm", sapwood.LinearSVC())], random_state=seed).fit(X, y)
        shares = blend.predict_proba(X)
        assert_array_equal(blend.classes_[shares.argmax(axis=1)], blend.predict(X))
        assert len(blend.estimators_[0].classes_) == len(set(y)) == shares.shape[1]
        assert n_rare == 1 or shares[:, 0].all()


def test_a_hold_out_set_can_be_routed():
    held = {"X_val": X[200:], "y_val": labels[200:]}
    expected = BlendingClassifier(MEMBERS).fit(X[:200], labels[:200], **held).predict_proba(X)
    with sklearn.config_context(enable_metadata_routing=True):
        blend = BlendingClassifier(MEMBERS).set_fit_request(X_val=True, y_val=True)
        found = make_pipeline(blend).fit(X[:200], labels[:200], **held).predict_proba(X)
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("size", "held", "message"),
    [
        (0.2, {"X_val": X}, "both X_val and y_val"),
        (0.2, {"sample_weight_val": np.ones(300)}, "both X_val and y_val"),
        (0.2, {"X_val": X, "y_val": labels[1:]}, "inconsistent"),
        (0.2, {"X_val": X, "y_val": np.char.upper(labels)}, "classes that y lacks"),
        (0.2, {"X_val": X[:, :2], "y_val": labels}, "features"),
        (300, {}, "validation_fraction=300"),
    ],
)
def test_a_bad_hold_out_is_refused(size, held, message):
    with pytest.raises(ValueError, match=message):
        BlendingClassifier(MEMBERS, validation_fraction=size).fit(X, labels, **held)
