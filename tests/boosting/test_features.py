"""What the histogram boosters add to scikit-learn's, and what both kinds of booster share."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import answers, standard_problem
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score

import sapwood
from sapwood import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

X, signal = standard_problem(2000)
y = signal + np.random.default_rng(1).normal(size=2000) / 2
classes = np.digitize(y, [0, 1.5])


def huber(errors, delta):
    return np.where(abs(errors) <= delta, errors**2 / 2, delta * (abs(errors) - delta / 2))


@pytest.mark.parametrize(
    ("settings", "loss"),
    [
        ({"loss": "huber", "huber_delta": 0.4}, lambda y, mean: huber(y - mean, 0.4)),
        (
            {"loss": "tweedie", "tweedie_power": 1.3},
            lambda y, mean: mean**0.7 / 0.7 + y * mean**-0.3 / 0.3,
        ),
        ({"loss": "absolute_error"}, lambda y, mean: abs(y - mean)),
        ({"loss": "quantile", "quantile": 0.9}, lambda y, mean: (y - mean) * (0.9 - (y < mean))),
    ],
)
def test_each_group_ends_near_its_best_constant(settings, loss):
    group, target, weights = X[:, :1] > 0, np.exp(y) * (X[:, 2] > -1), np.exp(X[:, 1])
    model = HistGradientBoostingRegressor(
        early_stopping=True, validation_fraction=None, tol=0.0, **settings
    )
    predicted = model.fit(group, target, weights).predict(group)
    reached = np.average(loss(target, predicted), weights=weights)
    best = sum(
        minimize_scalar(
            lambda mean, s=side: weights[s] @ loss(target[s], mean), bounds=(1e-3, 99)
        ).fun
        for side in (group[:, 0], ~group[:, 0])
    )
    assert reached == pytest.approx(best / weights.sum(), rel=2e-3)
    assert model.train_score_[-1] == pytest.approx(-reached)


def test_huber_adapts_to_the_targets_units_and_ignores_outliers():
    spoilt = np.where(np.arange(2000) % 50, y, 1e4)
    for scale in (1e-6, 1e6):
        model = HistGradientBoostingRegressor("huber").fit(X, scale * spoilt)
        assert model.score(X, scale * signal) > 0.85


def squared(y, raw):
    return raw - y, 1.0, (raw - y) ** 2 / 2


def multinomial(y, raw):
    shares = softmax(raw, axis=1)
    return shares - np.eye(3)[y.astype(int)], shares * (1 - shares)


def test_a_loss_function_equals_its_built_in_twin():
    weights, settings = np.exp(X[:, 2]), {"early_stopping": True, "random_state": 0}
    own, twin = (
        HistGradientBoostingRegressor(loss, **settings).fit(X, y + 1e4, weights)
        for loss in (squared, "squared_error")
    )
    assert_allclose(own.predict(X), twin.predict(X), atol=1e-6, rtol=0)
    assert_allclose(own.validation_score_, twin.validation_score_, rtol=1e-6)

    own, twin = (
        HistGradientBoostingClassifier(loss, max_iter=5).fit(X, classes, offset=0)
        for loss in (multinomial, "log_loss")
    )
    assert_allclose(own.predict_proba(X, offset=0), twin.predict_proba(X, offset=0), atol=1e-9)


def test_a_model_with_a_loss_function_is_saved_without_it(tmp_path):
    model = HistGradientBoostingRegressor(squared, max_iter=5).fit(X, y)
    sapwood.save(model, tmp_path / "model")
    assert_array_equal(sapwood.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, raw: raw - y, "must return"),
        (lambda y, raw: (raw[:5], 1.0), "shapes"),
        (lambda y, raw: (raw * np.nan, 1.0), "no longer finite"),
        (lambda y, raw: (raw - y, 1.0), "third"),
    ],
)
def test_a_faulty_loss_function_is_explained(loss, message):
    with pytest.raises(ValueError, match=message):
        HistGradientBoostingRegressor(loss, early_stopping=message == "third").fit(X, y)


def test_an_offset_of_log_exposure_equals_weighted_rates():
    rng = np.random.default_rng(0)
    exposure, table = rng.uniform(0.5, 3, 2000), X.round(1)
    counts = rng.poisson(exposure * np.exp(signal / 2))
    model = HistGradientBoostingRegressor("poisson", max_iter=10)
    rates = model.fit(table, counts / exposure, exposure, offset=0).predict(table, offset=0)
    model.fit(table, counts, offset=np.log(exposure))
    assert_allclose(model.predict(table, offset=np.log(exposure)), exposure * rates, rtol=1e-7)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(table)


def test_validation_rows_follow_every_split_and_teach_nothing():
    frame = pd.DataFrame(
        {
            "x": np.where(X[:, 1] > 1, np.nan, X[:, 0]),
            "z": X[:, 2],
            "level": (X[:, 1] * 5).round().astype(str),
        }
    )
    new = frame[1500:].assign(z=lambda rows: rows["z"].where(rows["z"] < 1))
    settings = {
        "max_iter": 20,
        "subsample": 0.7,
        "colsample_bytree": 0.7,
        "random_state": 0,
        "n_iter_no_change": 99,
    }
    model = HistGradientBoostingRegressor(**settings).fit(
        frame[:1500], y[:1500], X_val=new, y_val=y[1500:]
    )
    for score, rows, truth in (
        (model.validation_score_, new, y[1500:]),
        (model.train_score_, frame[:1500], y[:1500]),
    ):
        assert_allclose(
            score[1:], [-np.mean((p - truth) ** 2) / 2 for p in model.staged_predict(rows)]
        )
    assert_array_equal(clone(model).fit(frame[:1500], y[:1500]).predict(new), model.predict(new))


def test_early_stopping_does_not_depend_on_the_targets_units():
    big, signal = standard_problem(12_000)
    models = [
        HistGradientBoostingRegressor(random_state=0).fit(big, signal * scale)
        for scale in (1, 1e-9)
    ]
    assert models[0].do_early_stopping_
    assert models[1].score(big, signal * 1e-9) > 0.999


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(early_stopping=True),
        GradientBoostingClassifier(n_iter_no_change=3),
    ],
)
def test_a_class_of_one_row_does_not_break_the_inner_split(model):
    labels = np.r_[7, classes[1:]]
    assert model.fit(X, labels).predict_proba(X).shape == (2000, 4)


def test_tiny_tables_and_a_single_class():
    for labels in [0, 1, 2, 3, 3], [3, 3, 0, 1, 2], [5] * 5:
        model = HistGradientBoostingClassifier(early_stopping=True).fit(X[:5], labels)
        assert_allclose(model.predict_proba(X[:1]).sum(), 1)
        assert model.predict(X[:1]) in labels
    model = HistGradientBoostingClassifier(max_iter=1).fit(X[:5], [5] * 5, offset=3)
    assert model.predict(X[:1], offset=3) == 5


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_init_when_a_class_has_no_weight(n_classes):
    labels = np.digitize(y, [0, 1, 2][: n_classes - 1])
    weights, prior = 1.0 * (labels != 0), DummyClassifier()
    model = GradientBoostingClassifier(init=prior, n_estimators=1, learning_rate=0)
    assert_allclose(
        model.fit(X, labels, weights).predict_proba(X[:1]),
        prior.fit(X, labels, weights).predict_proba(X[:1]),
        atol=1e-12,
    )


def test_rows_are_sampled_afresh_for_each_round():
    trees = (
        HistGradientBoostingRegressor(subsample=0.3, max_iter=40, random_state=0).fit(X, y)._trees
    )
    sizes = trees.counts[trees.node_starts[:-1]]
    assert sizes.mean() == pytest.approx(600, abs=12)
    assert len(set(sizes)) > 15


@pytest.mark.parametrize(
    ("settings", "most_in_a_tree"), [({"colsample_bytree": 0.25}, 3), ({"max_features": 0.01}, 12)]
)
def test_columns_are_sampled_evenly(settings, most_in_a_tree):
    copies = np.repeat(X[:, :1].round(), 12, axis=1) + np.random.default_rng(0).integers(
        2, size=(2000, 12)
    )
    trees = (
        HistGradientBoostingRegressor(max_iter=240, learning_rate=1e-6, random_state=0, **settings)
        .fit(copies, y)
        ._trees
    )
    used = [set(trees.tree(index).splits["column"]) for index in range(240)]
    assert max(map(len, used)) == most_in_a_tree
    assert np.bincount([column for columns in used for column in columns], minlength=12).min() > 35


def test_random_cuts_cover_the_bins_and_still_fit():
    x = (np.arange(2000) % 10)[:, None]
    stumps = HistGradientBoostingRegressor(
        splitter="random", max_leaf_nodes=2, max_iter=450, learning_rate=1e-6, random_state=0
    )
    cuts, counts = np.unique(stumps.fit(x, x[:, 0])._trees.splits["threshold"], return_counts=True)
    assert (cuts.tolist(), counts.min() > 28) == ([cut + 0.5 for cut in range(9)], True)
    assert HistGradientBoostingRegressor(splitter="random").fit(X, y).score(X, signal) > 0.97


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_monotonic_by_name_under_every_kind_of_leaf(loss):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = HistGradientBoostingRegressor(loss, monotonic_cst={"a": 1, "c": -1}).fit(
        frame, y + np.sin(5 * X[:, 0])
    )
    for name, direction in ("a", 1), ("c", -1):
        grid = frame.loc[np.repeat(range(30), 50)].assign(
            **{name: np.tile(np.linspace(-3, 3, 50), 30)}
        )
        assert (direction * np.diff(model.predict(grid).reshape(30, 50))).min() >= 0


@pytest.mark.parametrize("unit", [2.0**-14, 2.0**14])
@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "huber"])
def test_a_true_constraint_costs_nothing_in_any_unit_of_the_target(loss, unit):
    truth = 2 * X[:, 0] - X[:, 1] ** 3 / 4
    target = truth + y - signal
    free = HistGradientBoostingRegressor(loss, quantile=0.5, max_iter=60)
    bound = clone(free).set_params(monotonic_cst=[1, -1, 0])
    found = bound.fit(X, unit * target).predict(X) / unit
    assert abs(found - truth).mean() < 1.1 * abs(free.fit(X, target).predict(X) - truth).mean()
    assert_allclose(found, bound.fit(X, target).predict(X))


@pytest.mark.parametrize(
    ("model", "rounds"),
    [
        (
            HistGradientBoostingClassifier(
                subsample=0.6, max_features=0.5, early_stopping=True, n_iter_no_change=50
            ),
            "max_iter",
        ),
        (HistGradientBoostingRegressor("huber"), "max_iter"),
        (GradientBoostingClassifier(subsample=0.6, max_features=2), "n_estimators"),
        (GradientBoostingRegressor(init=sapwood.Ridge()), "n_estimators"),
    ],
)
def test_a_warm_start_gives_the_model_of_one_fit(model, rounds, tmp_path):
    whole = clone(model).set_params(random_state=0, **{rounds: 12}).fit(X, classes)
    sapwood.save(
        clone(whole).set_params(warm_start=True, **{rounds: 5}).fit(X, classes), tmp_path / "m"
    )
    grown = sapwood.load(tmp_path / "m").set_params(**{rounds: 12}).fit(X, classes)
    assert_array_equal(answers(grown, X), answers(whole, X))
    assert_array_equal(grown.train_score_, whole.train_score_)
    with pytest.raises(ValueError, match="larger or equal"):
        grown.set_params(**{rounds: 3}).fit(X, classes)


def test_callbacks_see_a_working_model_and_can_stop_it():
    seen = []

    def watch(model):
        seen.append(model.predict(X))
        return len(seen) % 4 == 0

    histogram = HistGradientBoostingRegressor().fit(X, y, callback=watch)
    exact = GradientBoostingRegressor().fit(X, y, monitor=lambda index, model, _: watch(model))
    assert (histogram.n_iter_, exact.n_estimators_) == (4, 4)
    assert_array_equal(seen, [*histogram.staged_predict(X), *exact.staged_predict(X)])


@pytest.mark.parametrize(
    ("settings", "fit", "message"),
    [
        ({"loss": "gamma"}, {}, "strictly positive"),
        ({"loss": "poisson"}, {}, "non-negative"),
        ({"loss": "quantile"}, {}, "needs the parameter"),
        ({"categorical_features": [3]}, {}, "categorical_features"),
        ({"categorical_features": ["a"]}, {}, "no column names"),
        ({"interaction_cst": [[0, 9]]}, {}, "interaction_cst"),
        ({"max_bins": 256}, {}, "at most 255"),
        ({}, {"callback": [print]}, "one function"),
        ({}, {"X_val": X}, "both X_val and y_val"),
        ({"early_stopping": False}, {"X_val": X, "y_val": y}, "early_stopping is False"),
        ({}, {"offset": y[:5]}, "offset has shape"),
        ({}, {"offset": y, "X_val": X, "y_val": y}, "offset_val"),
    ],
)
def test_refusals(settings, fit, message):
    with pytest.raises(ValueError, match=message):
        HistGradientBoostingRegressor(**settings).fit(X, y, **fit)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor("absolute_error"),
        HistGradientBoostingRegressor("quantile", quantile=0.5),
        GradientBoostingRegressor(loss="absolute_error"),
    ],
)
def test_a_mostly_zero_target_is_learnt_in_either_direction(model, sign):
    target = sign * np.where(X[:, 0] > 0.5, 10 + X[:, 1], 0)
    assert model.fit(X, target).score(X, target) > 0.97


def test_light_levels_with_many_rows_are_learnt():
    codes = np.arange(8000) % 40
    frame, light = pd.DataFrame({"level": pd.Categorical(codes)}), codes >= 20
    model = HistGradientBoostingRegressor().fit(frame, codes % 3, np.where(light, 0.01, 1))
    assert model.score(frame[light], codes[light] % 3) > 0.99


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingRegressor(n_iter_no_change=5, random_state=0),
        HistGradientBoostingRegressor(early_stopping=True, scoring="neg_mean_squared_error"),
    ],
)
def test_no_kind_of_stopping_depends_on_the_targets_units(model):
    assert model.fit(X, signal * 1e-9).score(X, signal * 1e-9) > 0.99


# Powers of two round nothing, so ties fall the same way at every scale.
@pytest.mark.parametrize(("scale", "weight"), [(2.0**365, 2.0**150), (2.0**-365, 2.0**-150)])
def test_gains_hold_at_the_limits_of_targets_and_weights(scale, weight):
    model = HistGradientBoostingRegressor(monotonic_cst=[1, 0, 0])
    expected = model.fit(X, signal).predict(X)
    assert_allclose(
        model.fit(X, signal * scale, np.full(2000, weight)).predict(X) / scale, expected, atol=1e-9
    )


def test_a_warm_start_on_a_new_target_is_judged_afresh():
    model = HistGradientBoostingRegressor(warm_start=True, max_iter=30).fit(
        X, signal, X_val=X, y_val=signal
    )
    harder = signal + 3 * X[:, 2]
    assert model.set_params(max_iter=70).fit(X, harder, X_val=X, y_val=harder).n_iter_ == 70
    with pytest.raises(ValueError, match="offset"):
        model.fit(X, harder, offset=signal)
    with pytest.raises(ValueError, match="categorical_features"):
        model.set_params(categorical_features=[0]).fit(X, harder)


def test_an_offset_is_routed_through_cross_validation():
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            HistGradientBoostingRegressor()
            .set_fit_request(offset=True)
            .set_score_request(offset=True)
        )
        offset = np.random.default_rng(0).normal(size=2000) * 50
        assert cross_val_score(model, X, y + offset, params={"offset": offset}).min() > 0.999


def test_a_fitted_model_does_not_heed_new_parameters():
    model = GradientBoostingClassifier(init=sapwood.DecisionTreeClassifier(max_depth=1)).fit(
        X, y > 0
    )
    expected = model.predict_proba(X)
    assert_array_equal(
        model.set_params(loss="exponential", learning_rate=1).predict_proba(X), expected
    )


def test_groups_of_any_kind_are_saved(tmp_path):
    model = HistGradientBoostingRegressor(interaction_cst=[{0, 1}, range(1, 3)], max_iter=2).fit(
        X, y
    )
    sapwood.save(model, tmp_path / "model")
    assert sapwood.load(tmp_path / "model").interaction_cst == [[0, 1], [1, 2]]


def test_trees_of_the_wrong_width_are_never_walked():
    model = HistGradientBoostingRegressor(max_iter=2).fit(X, y)
    model._trees = dataclasses.replace(
        model._trees, values=np.ones((len(model._trees.values), 5000))
    )
    with pytest.raises(ValueError, match="malformed"):
        model.predict(X)
