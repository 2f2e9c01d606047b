# %%
# # Gallery
#
# Every picture of `sapwood.plot`. Each function takes `ax=`, and returns the axes that it drew on.
# [Plots and explanations](plots.md) has the rules that they share. This page is also a
# [script](gallery.py).
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from sklearn.datasets import load_diabetes, load_digits, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import sapwood
from sapwood import plot
from sapwood.linear_model import coefficient_table
from sapwood.model_selection import cross_val_predict
from sapwood.tree import plot_tree, split_curve

diabetes = load_diabetes()
patients, progress = pl.DataFrame(diabetes.data, list(diabetes.feature_names)), diabetes.target
random = np.random.default_rng(0)

# %%
# ## The data
#
# `scatter` and `target`.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
plot.scatter(patients["bmi"], progress, ax=left)
plot.target(progress, bins=10, ax=right)

# %%
# `features` adds to each column its least-squares line, with a 95% band.
plot.features(patients, progress, columns=["age", "bmi", "bp", "s1", "s3", "s4", "s5", "s6"])

# %%
# ## Fits
#
# `fit` draws a curve or steps, for one model or several.
bmi = patients.select("bmi")
models = {
    "a line": sapwood.LinearRegression(),
    "a tree of depth 2": sapwood.DecisionTreeRegressor(max_depth=2),
    "a tree of depth 7": sapwood.DecisionTreeRegressor(max_depth=7),
}
plot.fit({title: model.fit(bmi, progress) for title, model in models.items()}, bmi, progress)


# %%
# It can add the true curve, and each model's cross-validated error.
def wave(x):
    return np.sin(6 * x)


def polynomial(degree=1):
    return make_pipeline(PolynomialFeatures(degree, include_bias=False), sapwood.LinearRegression())


x = random.uniform(0, 1, (40, 1))
y = wave(x[:, 0]) + random.normal(0, 0.25, 40)
fits = {f"degree {degree}": polynomial(degree).fit(x, y) for degree in (1, 4, 15)}
plot.fit(fits, x, y, truth=wave, cv=10)

# %%
# `decision_boundary`
points, side = make_moons(400, noise=0.3, random_state=0)
voters = {
    "logistic": sapwood.LogisticRegression(),
    "tree": sapwood.DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": sapwood.RandomForestClassifier(min_samples_leaf=3, random_state=0),
}
plot.decision_boundary(
    {name: each.fit(points, side) for name, each in voters.items()}, points, side
)

# %%
# ## Gradient descent
#
# `loss_curve` and `loss_surface`, for a fitted model.
descended = sapwood.GradientDescentRegressor(learning_rate=0.6, max_iter=40).fit(x, y)
_, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.6), layout="constrained")
plot.loss_curve(descended, ax=left)
plot.loss_surface(descended, x, y, ax=right)

# %%
# `descent`, on any function of one or two numbers.
_, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
plot.descent(lambda w: w**2, 3, ax=axes[0])
plot.descent(lambda w: w**4 - 4 * w**2 + w, [-2.2, 2.2], learning_rate=0.01, ax=axes[1])
plot.descent(lambda a, b: (a**2 - 1) ** 2 + b**2, [(-0.1, 1.5), (0.2, -1.5)], ax=axes[2])

# %%
# ## Under- and overfitting
#
# `validation_curve` and `bias_variance`, by any parameter.
degree, degrees = "polynomialfeatures__degree", range(1, 11)
_, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.6), layout="constrained")
plot.validation_curve(
    polynomial(), x, y, degree, degrees, scoring="neg_mean_squared_error", ax=left
)
plot.bias_variance(polynomial(), x, y, degree, degrees, truth=wave, ax=right)

# %%
# `coefficients` takes models, or a table with a panel for each penalty.
plot.coefficients(coefficient_table(sapwood.Ridge(), patients, progress, [0, 0.01, 0.1, 1, 10]))

# %%
# `coefficient_path`
alphas = np.geomspace(0.001, 3, 50)
plot.coefficient_path(coefficient_table(sapwood.Lasso(), patients, progress, alphas))

# %%
# `search_scores`, as a curve or a heat map.
grid = {"max_depth": [1, 2, 3, 4, 6, 8], "min_samples_leaf": [1, 5, 20, 50]}
search = sapwood.GridSearchCV(sapwood.DecisionTreeRegressor(random_state=0), grid)
search.fit(patients, progress)
_, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.6), layout="constrained")
plot.search_scores(search, "max_depth", ax=left)
plot.search_scores(search, ax=right)

# %%
# ## Importances
#
# `importances` and `pixel_importances`.
forest = sapwood.RandomForestRegressor(random_state=0).fit(patients, progress)
images, digits = load_digits(return_X_y=True)
reader = sapwood.ExtraTreesClassifier(random_state=0).fit(images, digits)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
plot.importances(forest, ax=left)
plot.pixel_importances(reader, ax=right)

# %%
# ## Diagnostics
#
# `predicted_against_actual` and `residuals`.
predicted = cross_val_predict(forest, patients, progress)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
plot.predicted_against_actual(progress, predicted, ax=left)
plot.residuals(progress, predicted, ax=right)

# %%
# `confusion`, `calibration` and `agreement`.
chances = {
    name: cross_val_predict(each, points, side, method="predict_proba")
    for name, each in voters.items()
}
_, axes = plt.subplots(1, 3, figsize=(12.5, 4), layout="constrained")
plot.confusion(digits, cross_val_predict(reader, images, digits), ax=axes[0])
plot.calibration(side, chances, n_bins=8, ax=axes[1])
plot.agreement({name: each.argmax(axis=1) for name, each in chances.items()}, ax=axes[2])

# %%
# ## Trees and their splits
#
# `plot_tree`, here with a category, missing values and a long name.
warmth = np.sort(random.normal(18, 7, 120).round(1))
day = random.choice(["Mon", "Wed", "Fri", "Sat", "Sun"], 120)
sales = 20 + 2.5 * warmth + 20 * np.isin(day, ["Sat", "Sun"]) + random.normal(0, 4, 120)
unread = np.where((warmth > 25) & (random.random(120) < 0.4), np.nan, warmth)
kiosk = pl.DataFrame({"highest temperature of the afternoon": unread, "day": day})
tree = sapwood.DecisionTreeRegressor(max_depth=2).fit(kiosk, sales)
plot_tree(tree, precision=1)

# %%
# `split_curve` draws the score of each cut, at the root or at any other node.
plot.split_curve(split_curve(kiosk, sales))

# %%
_, axes = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained", sharey=True)
for node, ax in zip((1, 2), axes, strict=True):
    plot.split_curve(split_curve(kiosk, sales, tree=tree, node=node, columns=0), ax=ax)

# %%
# `split_fit` shows what a cut predicts.
curve = split_curve(pl.Series("temperature", warmth), pl.Series("sales", sales))
plot.split_fit(curve, [8, curve.best.cut])

# %%
# `animate_split` plays in a notebook, and saves as a GIF or a page.
plot.animate_split(curve, n_frames=24).save("sweep.gif")

# %%
# `explore_split` makes a page on which the cut is dragged. It also shows in a notebook.
#
# ![The split explorer](figures/explorer.png)
plot.explore_split(curve).save("explorer.html")
plt.show()
