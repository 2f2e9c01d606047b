"""Published results, and NIST's certified ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from real_data import boston, path
from sklearn.metrics import mean_squared_error, r2_score, root_mean_squared_error
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PolynomialFeatures,
    StandardScaler,
)

from sapwood.linear_model import LinearRegression, Ridge


def numbers(text):
    return np.array(text.split(), float)


def assert_digits(actual, printed, decimals=6):
    assert_allclose(actual, numbers(printed), rtol=0, atol=0.51 * 10.0**-decimals)


def fold_errors(model, X, y, cv=5):
    return -cross_val_score(model, X, y, cv=cv, scoring="neg_mean_squared_error")


def cv_rmse(model, X, y):
    return np.sqrt(fold_errors(model, X, y)).mean()


def powers(degree):
    return PolynomialFeatures(degree, include_bias=False)


HOUSES = np.column_stack(
    [
        numbers("1 1.5 1.8 5 2 2.5 3 3.5 4 5 6 7 8 8.5 9 10"),
        numbers("5 4.6 4.2 3.9 3.9 3.6 3.5 3.4 2.9 2.8 2.7 2.3 2 1.8 1.5 1"),
        np.repeat([1, 2, 3, 4], 4),
    ]
)
PRICES = numbers("3 3.2 3.6 8 3.4 4.5 5 5.8 6 6.5 9 9 10 12 13 15")


def test_predicting_from_given_coefficients():
    model = LinearRegression().fit(HOUSES, PRICES)
    model.coef_, model.intercept_ = np.array([2, 3, 4]), 1
    expected = "22 21.8 21.2 26.7 24.7 24.8 25.5 26.2 29.7 31.4 33.1 33.9 39 39.4 39.5 40"
    assert_digits(model.predict(HOUSES), expected, 12)


def test_normal_equation_on_houses():
    model = LinearRegression().fit(HOUSES, PRICES)
    expected = "5.24706322 1.30727421 -0.68881811 -0.87094940"
    assert_digits([model.intercept_, *model.coef_], expected, 8)
    assert_digits(mean_squared_error(PRICES, model.predict(HOUSES)), "0.294847")


def test_boston_first_split():
    X, X_test, y, y_test = train_test_split(*boston(), test_size=0.3, random_state=156)
    model = LinearRegression().fit(X, y)
    assert_digits(mean_squared_error(y_test, model.predict(X_test)), "17.296916")
    assert_digits(model.score(X_test, y_test), "0.757226")
    assert_allclose(model.intercept_, 40.995595172164336, rtol=1e-9)
    assert_digits(
        model.coef_,
        """-0.112980 0.065512 0.034437 3.045898 -19.795832 3.354969 0.005937 -1.741854 0.355884
        -0.014295 -0.920180 0.010397 -0.566182""",
    )


def test_boston_second_split_with_a_one_column_target():
    X, y = boston()
    X, X_test, y, y_test = train_test_split(X, y.to_frame(), test_size=0.2, random_state=5)
    model = LinearRegression().fit(X, y)
    assert (model.coef_.shape, model.intercept_.shape) == ((1, 13), (1,))
    error = root_mean_squared_error(y_test, model.predict(X_test))
    assert_allclose(error, 4.5682920423031774, rtol=1e-9)
    assert_digits(model.intercept_, "37.912487")
    assert_digits(
        model.coef_[0],
        """-0.130800 0.049403 0.001095 2.705366 -15.957050 3.413973 0.001119 -1.493081 0.364422
        -0.013172 -0.952370 0.011749 -0.594076""",
    )


def test_diabetes():
    table = pd.read_csv(path("diabetes.csv"))
    X, X_test, y, y_test = train_test_split(
        table.drop(columns="target"), table[["target"]], test_size=0.2, random_state=5
    )
    model = LinearRegression().fit(X, y)
    error = root_mean_squared_error(y_test, model.predict(X_test))
    assert_allclose(error, 54.60391290294691, rtol=1e-9)
    assert_digits(model.intercept_, "152.221902")


def test_polynomial_columns_come_in_the_published_order():
    X = np.random.default_rng(0).normal(size=(30, 2))
    a, b = X.T
    terms = [a, b, a**2, a * b, b**2, a**3, a**2 * b, a * b**2, b**3]
    model = make_pipeline(PolynomialFeatures(3), LinearRegression()).fit(X, np.transpose(terms))
    assert_allclose(model[-1].coef_, np.eye(10)[1:], atol=1e-12)
    assert_digits(model.predict([[4, 5]])[0], "4 5 16 20 25 64 80 100 125", 9)


def test_cubic_through_two_points_has_the_smallest_norm():
    model = make_pipeline(PolynomialFeatures(3), LinearRegression()).fit([[0, 1], [2, 3]], [5, 125])
    assert_allclose(model[-1].coef_, numbers("0 1 1 2 3 4 4 6 9 13") * 20 / 111, atol=1e-13)
    assert_digits(model[-1].intercept_, "1.75675676", 8)


@pytest.mark.parametrize(
    ("degree", "n_columns", "rank", "error"), [(2, 104, 103, 15.555752), (3, 559, 353, 79625.59)]
)
def test_polynomial_blow_up_on_boston(degree, n_columns, rank, error):
    X, X_test, y, y_test = train_test_split(*boston(), test_size=0.3, random_state=156)
    model = make_pipeline(powers(degree), LinearRegression()).fit(X, y)
    assert (model[-1].n_features_in_, model[-1].rank_) == (n_columns, rank)
    assert_allclose(mean_squared_error(y_test, model.predict(X_test)), error, rtol=1e-5)


def cosine():
    random = np.random.RandomState(0)
    x = np.sort(random.rand(30))
    return x[:, None], np.cos(1.5 * np.pi * x) + 0.1 * random.randn(30)


@pytest.mark.parametrize(
    ("degree", "errors", "fit"),
    [
        (1, "0.407729 0.425469", "0.536680 -1.609312"),
        (4, "0.043209 0.070779", "1.031075 0.467541 -17.78954 23.59266 -7.262899"),
    ],
)
def test_low_degrees_on_a_cosine(degree, errors, fit):
    model = make_pipeline(powers(degree), LinearRegression()).fit(*cosine())
    found = fold_errors(model, *cosine(), cv=10)
    assert_digits([found.mean(), found.std()], errors)
    assert_allclose([model[-1].intercept_, *model[-1].coef_], numbers(fit), rtol=2e-6)


def test_degree_15_on_a_cosine():
    model = make_pipeline(powers(15), LinearRegression()).fit(*cosine())
    assert_allclose(fold_errors(model, *cosine(), cv=10).mean(), 181_470_503, rtol=0.02)
    exact = """31.4495 -2.982932e3 1.038994e5 -1.874162e6 2.037163e7 -1.448734e8 7.093160e8
        -2.470660e9 6.245617e9 -1.156766e10 1.568951e10 -1.540062e10 1.064574e10 -4.913783e9
        1.359199e9 -1.703811e8"""
    assert_allclose([model[-1].intercept_, *model[-1].coef_], numbers(exact), rtol=1e-3)


# The cross-validated error, the intercept and the coefficients.
RIDGE_ON_BOSTON = {
    0: """5.828659 36.459488 -0.108011 0.046420 0.020559 2.686734 -17.766611 3.809865 0.000692
        -1.475567 0.306049 -0.012335 -0.952747 0.009312 -0.524758""",
    0.1: """5.788487 35.693654 -0.107474 0.046572 0.015999 2.670019 -16.684645 3.818233 -0.000269
        -1.459626 0.303515 -0.012421 -0.940759 0.009368 -0.525966""",
    1: """5.652571 31.597670 -0.104595 0.047443 -0.008805 2.552393 -10.777015 3.854000 -0.005415
        -1.372654 0.290142 -0.012912 -0.876074 0.009673 -0.533343""",
    10: """5.518166 27.467885 -0.101435 0.049579 -0.042962 1.952021 -2.371619 3.702272 -0.010707
        -1.248808 0.279596 -0.013993 -0.797945 0.010037 -0.559366""",
    100: """5.329590 36.370842 -0.102202 0.054496 -0.052826 0.638335 -0.262847 2.334536 0.001212
        -1.153390 0.315358 -0.015856 -0.829218 0.009393 -0.660764""",
}


@pytest.mark.parametrize("alpha", RIDGE_ON_BOSTON)
def test_ridge_on_boston(alpha):
    model = Ridge(alpha).fit(*boston())
    found = [cv_rmse(model, *boston()), model.intercept_, *model.coef_]
    assert_digits(found, RIDGE_ON_BOSTON[alpha])


def test_ridge_folds_on_boston():
    assert_digits(fold_errors(Ridge(10), *boston()), "11.422 24.294 28.144 74.599 28.517", 3)


@pytest.mark.parametrize(
    ("steps", "before_folds", "inside_folds"),
    [
        (
            [StandardScaler()],
            "5.825993 5.802890 5.636831 5.421375",
            "5.826573 5.808277 5.665091 5.404732",
        ),
        (
            [StandardScaler(), powers(2)],
            "8.827236 6.871288 5.484870 4.634438",
            "8.939779 7.390735 6.413889 4.916828",
        ),
        (
            [MinMaxScaler()],
            "5.763570 5.465045 5.754164 7.634920",
            "5.770877 5.494654 5.734649 7.588867",
        ),
        (
            [MinMaxScaler(), powers(2)],
            "5.297560 4.322660 5.185204 6.537867",
            "5.447324 4.335260 5.199146 6.514828",
        ),
        ([FunctionTransformer(np.log1p)], *["4.770430 4.676227 4.836440 6.240916"] * 2),
    ],
)
def test_transforms_by_penalties(steps, before_folds, inside_folds):
    X, y = (part.to_numpy() for part in boston())
    models, transformed = map(Ridge, [0.1, 1, 10, 100]), make_pipeline(*steps).fit_transform(X)
    errors = [(cv_rmse(m, transformed, y), cv_rmse(make_pipeline(*steps, m), X, y)) for m in models]
    assert_digits(np.transpose(errors).ravel(), f"{before_folds} {inside_folds}")


# The digits are one under the lower of what LAPACK's SVD and QR reach.
@pytest.mark.parametrize(
    ("name", "degree", "digits"),
    [
        ("Norris", 1, 11.1),
        ("Pontius", 2, 11.6),
        ("NoInt1", 1, 13.7),
        ("NoInt2", 1, 14.0),
        ("Longley", 1, 9.9),
        ("Filip", 10, 4.9),
        ("Wampler1", 5, 8.0),
        ("Wampler2", 5, 10.2),
        ("Wampler3", 5, 8.1),
        ("Wampler4", 5, 6.8),
        ("Wampler5", 5, 4.9),
    ],
)
def test_nist_certified_coefficients(name, degree, digits):
    file = path(f"nist/{name}.dat")
    words = [line.split() for line in file.read_text().splitlines()[30:60]]
    certified = [float(line[1]) for line in words if line and line[0].startswith("B")]
    table, has_intercept = np.loadtxt(file, skiprows=60), not name.startswith("NoInt")
    X = np.hstack([table[:, 1:] ** power for power in range(1, degree + 1)])
    model = LinearRegression(fit_intercept=has_intercept).fit(X, table[:, 0])
    found = [model.intercept_, *model.coef_] if has_intercept else model.coef_
    assert_allclose(found, certified, rtol=10**-digits)


def test_mixed_units():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(5e9, 1e9, 300), random.random(300)])
    y = X @ [1e-9, 5]
    model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_, [1e-9, 5], rtol=1e-13)
    assert r2_score(y, model.predict(X)) == pytest.approx(1)
