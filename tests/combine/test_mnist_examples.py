"""A blender and two stacks on 10,000 raw MNIST images, against published accuracies.

Only the lower end of each band is held, as solvers that get nearer their optimum score higher.
"""

import numpy as np
import pytest
import real_data
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sapwood
from sapwood.metrics import agreement

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
MEMBERS = [
    ("forest", sapwood.RandomForestClassifier(20, random_state=42)),
    ("extra", sapwood.ExtraTreesClassifier(20, random_state=42)),
    ("svm", sapwood.LinearSVC(max_iter=20, tol=20, dual=True, random_state=42)),
    ("network", sapwood.MLPClassifier(random_state=42)),
]


@pytest.fixture(scope="module")
def sets():
    with np.load(real_data.path("mnist.npz")) as file:
        X, y = file["X"], file["y"]
    rest, found = np.arange(len(y)), {}
    for name, first in ("test", 46730), ("validation", 15390), ("train", 6157):
        rest, rows = train_test_split(rest, test_size=10_000, random_state=42)
        assert rows[0] == first
        found[name] = X[rows].astype(float), y[rows]
    return found


@pytest.fixture(scope="module")
def blender(sets):
    final = sapwood.RandomForestClassifier(200, oob_score=True, random_state=42)
    X_val, y_val = sets["validation"]
    blend = sapwood.BlendingClassifier(MEMBERS, final, stack_method="predict")
    return blend.fit(*sets["train"], X_val=X_val, y_val=y_val)


def test_a_blender_of_labels(sets, blender):
    for member, least in zip(blender.estimators_, [0.92, 0.925, 0.78, 0.9], strict=True):
        assert member.score(*sets["test"]) > least
    assert_array_equal(blender.transform(sets["validation"][0][1:3]), [[8] * 4, [2] * 4])
    assert blender.final_estimator_.oob_score_ > 0.935
    assert blender.score(*sets["test"]) > 0.93


def test_a_stack_of_two_on_2000_images(sets):
    svm = make_pipeline(StandardScaler(), sapwood.LinearSVC(dual=True, random_state=42))
    X, y = sets["train"]
    stack = sapwood.StackingClassifier([MEMBERS[0], ("svm", svm)]).fit(X[:2000], y[:2000])
    assert stack.stack_method_ == ["predict_proba", "decision_function"]
    assert stack.score(*sets["test"]) > 0.87


def test_a_stack_of_four_beats_each_member_and_agrees_with_the_blender(sets, blender):
    stack, (X, y) = sapwood.StackingClassifier(MEMBERS).fit(*sets["train"]), sets["test"]
    assert stack.final_estimator_.n_features_in_ == 40
    assert stack.score(X, y) > max(0.94, *(member.score(X, y) for member in stack.estimators_))
    assert agreement(stack.predict(X), blender.predict(X)) > 0.945
