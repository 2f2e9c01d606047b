"""What boosters offer a search equals separate fits, bit for bit."""

import numpy as np
import pytest
from shared_fits import (
    FORMS,
    check_fold,
    check_held_out_rows_are_unseen,
    check_shared_fits,
    pick,
    random_folds,
    random_table,
)

from sapwood._boosting.histogram import estimators as histogram_estimators
from sapwood._data.bins import bin_columns
from sapwood.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sapwood.tree import DecisionTreeClassifier, DecisionTreeRegressor


def common_settings(random, n_classes):
    losses = ["log_loss"] if n_classes else ["squared_error", "absolute_error", "huber"]
    return {
        "loss": pick(random, *losses),
        "learning_rate": pick(random, 0.1, 0.8),
        "subsample": pick(random, 1.0, 0.7),
        "max_features": pick(random, 1.0, 0.5),
        "warm_start": pick(random, True, False),
        "random_state": pick(random, 0, 1, np.random.RandomState(3)),
    }


@pytest.mark.parametrize("seed", range(12))
def test_exact_boosters_equal_separate_fits(seed):
    random = np.random.default_rng(seed)
    n_classes = pick(random, 0, 0, 2, 3)
    X, y = random_table(random, FORMS[seed % 4], n_classes)
    kind = GradientBoostingClassifier if n_classes else GradientBoostingRegressor
    first = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    models = [
        kind(
            **common_settings(random, n_classes),
            n_estimators=3,
            n_iter_no_change=pick(random, None, 1, 2),
            init=first(max_depth=1, random_state=0) if n_classes < 3 and seed % 3 == 0 else None,
        )
        for _ in range(2)
    ]
    check_shared_fits(random, models, [{"n_estimators": n} for n in (9, 1, 12)] + [{}], X, y)


@pytest.mark.parametrize("seed", range(16))
def test_histogram_boosters_equal_separate_fits(seed):
    random = np.random.default_rng(seed)
    n_classes = pick(random, 0, 0, 2, 3)
    X, y = random_table(random, FORMS[seed % 4], n_classes)
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    models = [
        kind(
            **common_settings(random, n_classes),
            **({"class_weight": pick(random, None, "balanced")} if n_classes else {}),
            max_iter=3,
            min_samples_leaf=4,
            max_bins=pick(random, 255, 255, 16),
            categorical_features=pick(random, "from_dtype", "from_dtype", [1, 5], None),
            early_stopping=pick(random, True, False),
            validation_fraction=pick(random, 0.2, 0.2, None),
            n_iter_no_change=2,
            scoring=pick(random, "loss", "loss", "loss", None),
        )
        for _ in range(3)
    ]
    check_shared_fits(random, models, [{"max_iter": n} for n in (9, 1, 12)] + [{}], X, y)


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 3))
    return X, X[:, 0] + random.normal(size=1500), None, random_folds(random, 1500)


def test_sizes_beyond_an_early_stop_share_an_answer(problem):
    model = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
    variants = [{"max_iter": n} for n in (500, 10, 900, 20)]
    answers = check_fold(model._share(*problem), model, variants, *problem, 0)
    assert [answer.variants for answer in answers] == [[1], [3], [0, 2]]


def test_a_fold_is_binned_once_for_its_candidates(problem, monkeypatch):
    calls = []
    monkeypatch.setattr(
        histogram_estimators, "bin_columns", lambda *given: calls.append(1) or bin_columns(*given)
    )
    shared = HistGradientBoostingRegressor()._share(*problem)
    for fold in range(3):
        for rate in (0.1, 0.2, 0.3):
            list(shared.fit(HistGradientBoostingRegressor(learning_rate=rate), fold, [{}]))
    assert len(calls) == 3


@pytest.mark.parametrize("form", ["array", "pandas"])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (GradientBoostingRegressor(n_estimators=5, n_iter_no_change=2, random_state=0), 0),
        (GradientBoostingClassifier(n_estimators=5, random_state=0), 3),
        (HistGradientBoostingRegressor(max_iter=5, max_bins=16, random_state=0), 0),
        (HistGradientBoostingClassifier(max_iter=5, class_weight="balanced", random_state=0), 2),
    ],
)
def test_held_out_rows_do_not_reach_the_model(model, n_classes, form):
    check_held_out_rows_are_unseen(np.random.default_rng(2), model, [{}], form, n_classes)


@pytest.mark.parametrize("size", [0, 2.5, None])
@pytest.mark.parametrize("kind", [GradientBoostingRegressor, HistGradientBoostingRegressor])
def test_an_invalid_variant_raises(problem, kind, size):
    variants = [{kind._n_rounds_parameter: each} for each in (3, size)]
    with pytest.raises(ValueError, match="parameter of"):
        list(kind()._share(*problem).fit(kind(), 0, variants))
