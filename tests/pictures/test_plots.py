"""Each picture draws the right data."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import font_manager, pyplot
from numpy.testing import assert_allclose, assert_array_equal
from real_data import boston
from scipy import stats
from sklearn import model_selection
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import sapwood
from sapwood import plot
from sapwood._pictures import style
from sapwood.linear_model import coefficient_table


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_xydata()


def bars(ax):
    """From the top."""
    labels = [label.get_text() for label in ax.get_yticklabels()]
    return list(zip(labels, [bar.get_width() for bar in ax.patches], strict=True))[::-1]


def cosine(x):
    return np.cos(1.5 * np.pi * x)


@pytest.fixture
def wave():
    random = np.random.RandomState(0)
    x = np.sort(random.rand(30))
    return x[:, None], cosine(x) + 0.1 * random.randn(30)


def polynomial(degree=1):
    return make_pipeline(PolynomialFeatures(degree, include_bias=False), sapwood.LinearRegression())


def test_three_degrees_over_their_points_with_the_truth_and_their_errors(wave):
    models = {f"degree {d}": polynomial(d).fit(*wave) for d in (1, 4, 15)}
    axes = plot.fit(models, *wave, truth=cosine, cv=10)
    assert axes[0].get_title() == "degree 1\nCV MSE 0.4077 ± 0.4255"
    assert axes[1].get_title() == "degree 4\nCV MSE 0.04321 ± 0.07078"
    for ax, model in zip(axes, models.values(), strict=True):
        assert_allclose(ax.collections[0].get_offsets(), np.column_stack(wave))
        x, y = line(ax, "model").T
        assert_allclose(y, model.predict(x[:, None]))
        assert_allclose(line(ax, "truth")[:, 1], cosine(x))
        assert -2 < ax.get_ylim()[0] < wave[1].min() < wave[1].max() < ax.get_ylim()[1] < 2


@pytest.mark.parametrize("library", [pd, pl])
def test_steps_are_drawn_for_a_frame_or_a_series(library):
    X, y = boston()
    rows = np.random.RandomState(0).permutation(506)[:100]
    rooms, price = library.DataFrame({"RM": X.RM[rows].to_numpy()}), y[rows]
    tree = sapwood.DecisionTreeRegressor(max_depth=2).fit(rooms, price)
    for given in (rooms, rooms["RM"]):
        ax = plot.fit(tree, given, price)
        assert_allclose(np.unique(line(ax, "model")[:, 1]), [18.555556, 23.297436, 33.3, 45.766667])
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("RM", "MEDV")


def test_dates_stay_dates_and_two_classes_give_a_probability():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40)})
    labels = np.where(np.arange(40) < 10, "early", "late")
    x, y = (
        plot.fit(sapwood.DecisionTreeClassifier().fit(days, labels), days, labels)
        .lines[0]
        .get_data()
    )
    assert_array_equal(y, x > np.datetime64("2024-01-10T12"))


def test_features_have_the_least_squares_line_and_its_band():
    X, y = boston()
    names = ["RM", "ZN", "INDUS", "NOX", "AGE", "PTRATIO", "LSTAT", "RAD"]
    axes = plot.features(X, y, columns=names)
    assert axes[0].get_gridspec().get_geometry() == (2, 4)
    for ax, name in zip(axes, names, strict=True):
        fit, (x, height) = stats.linregress(X[name], y), ax.lines[0].get_xydata().T
        assert_allclose(height, fit.intercept + fit.slope * x)
        band = ax.collections[1].get_paths()[0].vertices
        doubt = np.hypot(fit.stderr * X[name].std(ddof=0), fit.stderr * (x[0] - X[name].mean()))
        assert np.ptp(band[band[:, 0] == x[0], 1]) == pytest.approx(
            2 * stats.t.ppf(0.975, 504) * doubt
        )


def test_a_category_gets_its_means():
    ax = plot.features(pd.DataFrame({"c": list("aabbb")}), [1, 3, 4, 5, 9])
    assert ax.lines[0].get_ydata().tolist() == [2, 6]


def test_the_target_s_distribution():
    counts = [bar.get_height() for bar in plot.target(boston()[1], bins=10).patches]
    assert counts == [21, 55, 82, 154, 84, 41, 30, 8, 10, 21]
    assert bars(plot.target(list("abbcbc"))) == [("b", 3), ("c", 2), ("a", 1)]


def test_a_large_table_is_sampled_and_says_so():
    x = np.arange(20_000.0)
    ax = plot.scatter(x, 2 * x)
    points = ax.collections[0].get_offsets()
    assert_array_equal(points[:, 1], 2 * points[:, 0])
    assert (len(points), ax.texts[0].get_text()) == (5000, "5,000 of 20,000 rows")


@pytest.mark.parametrize("n_classes", [2, 3, 8])
def test_the_boundary_has_the_predicted_class_in_its_points_colour(n_classes):
    X, y = make_blobs(200, centers=n_classes, random_state=1)
    model = sapwood.LogisticRegression().fit(X, y := np.array(list("hgfedcba"))[y])
    mesh, *dots = plot.decision_boundary(model, X, y).collections
    corners = mesh.get_coordinates()
    centres = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)
    assert_array_equal(model.classes_[mesh.get_array().ravel()], model.predict(np.array(centres)))
    for at, each in enumerate(dots):
        assert_array_equal(each.get_offsets(), X[y == model.classes_[at]])
        assert_allclose(each.get_facecolor()[0, :3], mesh.to_rgba(at)[:3])


def test_the_loss_and_the_path_of_a_descent(wave):
    model = sapwood.GradientDescentRegressor(learning_rate=0.3, max_iter=50).fit(*wave)
    assert_array_equal(plot.loss_curve(model).lines[0].get_ydata(), model.loss_curve_)
    ax, exact = plot.loss_surface(model, *wave), sapwood.LinearRegression().fit(*wave)
    assert_array_equal(line(ax, "path"), np.c_[model.coef_path_, model.intercept_path_])
    assert_allclose(line(ax, "least squares"), [[exact.coef_[0], exact.intercept_]])
    contours = ax.collections[1]
    slopes, intercepts = contours.get_paths()[5].vertices[:5].T
    losses = ((wave[0] * slopes + intercepts - wave[1][:, None]) ** 2).mean(axis=0)
    assert_allclose(losses, contours.levels[5], rtol=1e-3)


def test_descent_ends_in_the_valley_where_it_starts():
    ax = plot.descent(lambda w: (w**2 - 1) ** 2, [-0.3, 0.3], n_steps=100)
    assert_allclose(line(ax, "from -0.3")[[1, -1], 0], [-0.3 - 0.1 * 4 * 0.3 * 0.91, -1], atol=1e-7)
    assert_allclose(line(ax, "from 0.3")[-1], [1, 0], atol=1e-7)
    ax = plot.descent(lambda a, b: a**2 + 20 * b**2, [(1, 1)])
    assert_allclose(line(ax, "from 1, 1")[2], [0.64, 9], atol=1e-6)


def test_the_validation_curve_is_scikit_learn_s(wave):
    name, options = "polynomialfeatures__degree", {"scoring": "neg_mean_squared_error", "cv": 10}
    ax = plot.validation_curve(polynomial(), *wave, name, [1, 4, 2], **options)
    expected = model_selection.validation_curve(
        polynomial(), *wave, param_name=name, param_range=[1, 2, 4], **options
    )
    for label, scores in zip(("training", "held out"), expected, strict=True):
        assert_allclose(line(ax, label), np.c_[[1, 2, 4], -scores.mean(axis=1)])
    assert ax.lines[-1].get_xdata() == 4


def test_bias_and_variance_are_those_of_theory():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4000, 1))
    y, name = x[:, 0] ** 2 + random.normal(size=4000), "polynomialfeatures__degree"
    ax = plot.bias_variance(polynomial(), x, y, name, [1, 9], truth=np.square, n_samples=100)
    assert_allclose(line(ax, "bias²")[:, 1], [4 / 45, 0], atol=0.01)
    assert_allclose(line(ax, "noise")[:, 1], 1, atol=0.05)
    # Least squares has a variance of (weights x noise / rows), here for 2,000 rows.
    total = line(ax, "bias²")[1, 1] + line(ax, "variance")[1, 1]
    assert total == pytest.approx(10 / 2000, rel=0.5)
    assert line(ax, "variance")[1, 1] == pytest.approx(10 / 2000, rel=0.6)


def test_coefficient_bars_are_sorted_on_an_axis_that_hides_none():
    table = coefficient_table(sapwood.Ridge(), *boston(), [0, 0.1, 1, 10, 100])
    axes = plot.coefficients(table)
    assert [ax.get_title() for ax in axes] == [f"alpha = {a}" for a in (0, 0.1, 1, 10, 100)]
    assert bars(axes[0])[0] == ("RM", pytest.approx(3.809865))
    assert bars(axes[0])[-1] == ("NOX", pytest.approx(-17.766611))
    assert {ax.get_xlim() for ax in axes} == {axes[0].get_xlim()}
    assert axes[0].get_xlim()[0] < -17.8
    assert_array_equal(line(plot.coefficient_path(table), "NOX"), table["alpha", "NOX"])


def test_a_pipeline_names_its_own_terms(wave):
    model = polynomial(2).fit(*wave)
    assert dict(bars(plot.coefficients(model))) == dict(
        zip(["x0", "x0^2"], model[-1].coef_, strict=True)
    )


@pytest.mark.parametrize("library", [sapwood, model_selection])
def test_a_search_as_a_heat_map_and_as_a_curve(wave, library):
    grid = {"max_depth": [3, 1, None], "min_samples_leaf": [5, 1]}
    tree, error = sapwood.DecisionTreeRegressor(random_state=0), "neg_mean_absolute_error"
    search = library.GridSearchCV(tree, grid, scoring=error).fit(*wave)
    errors = -search.cv_results_["mean_test_score"].reshape(3, 2)
    assert_allclose(plot.search_scores(search).images[0].get_array(), errors.T[::-1])
    curve = plot.search_scores(search, "min_samples_leaf").lines[0].get_xydata()
    assert_allclose(curve, np.c_[[1, 5], errors.min(axis=0)[::-1]])


def test_importances_as_bars_and_as_pixels():
    X, y = boston()
    forest = sapwood.RandomForestRegressor(20, random_state=0).fit(X.iloc[:, 1:], y)
    expected = pd.Series(forest.feature_importances_, X.columns[1:])
    assert bars(plot.importances(forest, most=5)) == [*expected.nlargest(5).items()]
    image = plot.pixel_importances(forest, (3, 4)).images[0].get_array()
    assert_array_equal(image, expected.to_numpy().reshape(3, 4))


def test_diagnostics():
    actual, predicted = np.array([1.0, 4, 9]), np.array([2.0, 3, 5])
    drawn = plot.predicted_against_actual(actual, predicted).collections[0].get_offsets()
    assert_array_equal(drawn, np.c_[predicted, actual])
    drawn = plot.residuals(actual, predicted).collections[0].get_offsets()
    assert_array_equal(drawn, np.c_[predicted, actual - predicted])
    ax = plot.confusion(list("aabbb"), list("acbba"))
    assert ax.images[0].get_array().tolist() == [[1, 0, 1], [1, 2, 0], [0, 0, 0]]
    assert [label.get_text() for label in ax.get_xticklabels()] == list("abc")
    ax = plot.agreement({"tree": [0, 0, 1, 1], "svm": [0, 1, 1, 1]})
    assert ax.images[0].get_array().tolist() == [[1, 0.75], [0.75, 1]]


def test_calibration_of_either_class():
    chances, luck = np.random.default_rng(0).random((2, 500))
    labels = np.where(luck < chances, "a", "b")
    ax = plot.calibration(labels, np.c_[chances, 1 - chances], pos_label="a")
    expected = calibration_curve(labels == "a", chances, n_bins=10, strategy="quantile")
    assert_allclose(line(ax, "model"), np.column_stack(expected[::-1]))


def test_users_text_is_no_formula_and_is_never_hidden():
    name = r"$\nonsense^$ a_b"
    X, y = pd.DataFrame({name: [name, "$1 to $2"] * 5}), pd.Series(range(10), name=name)
    figures = [
        plot.features(X, y).figure,
        plot.confusion(X[name], X[name]).figure,
        plot.importances({name: 1}).figure,
        plot.plot_tree(sapwood.DecisionTreeRegressor().fit(X, y))[0].figure,
        plot.split_curve(sapwood.tree.split_curve(X, y)).figure,
        plot.loss_curve({name: [2, 1], "_private": [3, 1]}).figure,
    ]
    for figure in figures:
        with pyplot.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg")
        assert name in svg.getvalue()
    assert ">_private<" in svg.getvalue()


def test_korean_labels_find_a_font():
    if not set(style._KOREAN_FONTS) & set(font_manager.get_font_names()):
        pytest.skip("no Korean font is installed")
    X = pd.DataFrame({"지역": ["서울", "부산"] * 5, "면적": range(10)})
    y = pd.Series(range(10), name="가격")
    # A missing glyph is a warning, which fails the test when its figures are drawn.
    assert plot.features(X, y)[0].get_xlabel() == "지역"
    plot.scatter(X["면적"], y, ax=pyplot.subplots()[1])
    plot.plot_tree(sapwood.DecisionTreeRegressor(max_depth=2).fit(X, y))


def test_given_axes_are_used_and_too_few_are_refused(wave):
    _, axes = pyplot.subplots(1, 2)
    models = [polynomial(degree).fit(*wave) for degree in (1, 2)]
    assert list(plot.fit(models, *wave, ax=axes)) == list(axes)
    assert len(pyplot.get_fignums()) == 1
    with pytest.raises(ValueError, match="needs 2 axes"):
        plot.fit(models, *wave, ax=axes[0])


def test_two_categories_are_jittered_apart_from_each_other():
    points = plot.scatter(["p"] * 200, ["q"] * 200).collections[0].get_offsets()
    assert abs(np.corrcoef(points.T)[0, 1]) < 0.3


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("no", "yes")])
def test_a_probability_runs_between_the_classes_whatever_their_labels(wave, labels):
    X, y = pd.DataFrame({"dose": wave[0][:, 0]}), np.array(labels)[(wave[1] > 0) * 1]
    ax = plot.fit(sapwood.LogisticRegression().fit(X, y), X.dose.rename(None), y, cv=3)
    assert_array_equal(ax.collections[0].get_offsets()[:, 1].round(), wave[1] > 0)
    assert [label.get_text() for label in ax.get_yticklabels()] == [*map(str, labels)]
    assert "CV accuracy 0." in ax.get_title()


def test_a_pipeline_s_title_leaves_room_for_its_score(wave):
    axes = plot.fit([polynomial(degree).fit(*wave) for degree in (1, 4, 15)], *wave, cv=3)
    assert axes[2].get_title().startswith("PolynomialFeatures(degree=15")
    assert "CV MSE" in axes[2].get_title()


def test_dates_are_legible_in_small_panels_and_on_a_boundary():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=90, freq="10D"), "n": range(90)})
    y = np.arange(90) // 9
    boundary = plot.decision_boundary(sapwood.DecisionTreeClassifier().fit(X, y), X, y)
    assert len(set(boundary.collections[0].cmap.colors)) == 10
    for ax in (boundary, plot.features(X, y)[0]):
        ax.figure.canvas.draw()
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert "2021" in [label.get_text() for label in ax.get_xticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_search_over_separate_grids_gets_a_curve(wave):
    grids = [{"max_depth": [1, 2, 3]}, {"min_samples_leaf": [1, 5]}]
    search = sapwood.GridSearchCV(sapwood.DecisionTreeRegressor(), grids).fit(*wave)
    assert plot.search_scores(search).get_xlabel() == "max_depth"
    with pytest.raises(ValueError, match="No candidate sets both"):
        plot.search_scores(search, "max_depth", "min_samples_leaf")


def test_penalties_that_start_at_zero_are_spread_out(wave):
    ax = plot.validation_curve(sapwood.Ridge(), *wave, "alpha", [0, 0.1, 1, 10, 100])
    assert ax.get_xscale() == "symlog"


def test_diagnostics_skip_gaps_and_shade_from_zero():
    ax = plot.predicted_against_actual([1, None, 3], [1, 2, 4])
    assert ax.texts[0].get_text() == "2 of 3 rows"
    assert plot.confusion([0, 0, 1, 1], [0, 1, 0, 1]).images[0].norm.vmin == 0
    with pytest.raises(ValueError, match="2 predictions for 4 values"):
        plot.confusion([0, 0, 1, 1], [0, 1])


@pytest.mark.parametrize(
    ("loss", "starts"), [(lambda a, b: a * b, (3, 1)), (abs, [(3, 1)]), (lambda w: w[0], (3, 1))]
)
def test_starts_that_do_not_suit_the_loss_are_refused_in_words(loss, starts):
    with pytest.raises(ValueError, match=r"list of pairs, such as \[\(3, 1\)\]"):
        plot.descent(loss, starts)
