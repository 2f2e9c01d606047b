# %%
# # Overfitting, penalties and transforms
#
# A model can fit its training rows better and better while it predicts new rows worse. We watch
# that happen, split the error into its causes, and rein it in.
#
# This page is also a [script](2_overfitting.py).
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from sapwood import GridSearchCV, Lasso, LinearRegression, Ridge, plot
from sapwood.linear_model import coefficient_table
from sapwood.model_selection import KFold, cross_val_score


def wave(x):
    return np.sin(6 * x)


random = np.random.default_rng(0)
x = random.uniform(0, 1, (40, 1))
y = wave(x[:, 0]) + random.normal(0, 0.25, 40)
folds = KFold(10, shuffle=True, random_state=0)


# %%
# ## Too stiff, and too loose
#
# A linear model can bend if it is given powers of `x` as columns. Cross-validation judges it: the
# rows are dealt into folds, and each fold is predicted by a fit to the others. We shuffle first,
# since a table's order is seldom random.
def polynomial(degree, model):
    return make_pipeline(PolynomialFeatures(degree, include_bias=False), StandardScaler(), model)


fits = {f"degree {each}": polynomial(each, LinearRegression()).fit(x, y) for each in (1, 4, 15)}
plot.fit(fits, x, y, truth=wave, cv=folds)

# %%
# The line misses the shape, and degree 15 follows the noise. More columns never raise the training
# error of least squares, so only held-out rows can tell when to stop.
#
# ## Bias and variance
#
# Imagine fitting the model to many samples. *Bias* is how far the average fit is from the truth,
# and *variance* how far the fits are from each other. The expected squared error on new rows is
# bias² + variance + noise. Flexibility trades the first for the second, and nothing removes the
# third. The right-hand picture fits to random halves of our rows, so it overfits sooner.
model, degree = polynomial(1, LinearRegression()), "polynomialfeatures__degree"
error = "neg_mean_squared_error"
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
plot.validation_curve(model, x, y, degree, range(1, 16), cv=folds, scoring=error, ax=left)
plot.bias_variance(model, x, y, degree, range(1, 10), truth=wave, ax=right)

# %%
# ## Penalties
#
# A wild curve needs huge weights, so we can charge for them. With `SSE` the sum of squared errors
# over `n` rows, the three usual objectives are:
#
# | Model | Minimises |
# |---|---|
# | `Ridge` | `SSE + alpha Σw²` |
# | `Lasso` | `SSE / 2n + alpha Σ\|w\|` |
# | `ElasticNet` | `SSE / 2n + alpha r Σ\|w\| + alpha (1 - r) Σw² / 2`, where `r` is `l1_ratio` |
#
# Ridge uses a sum where the others use a mean, so equal alphas are not equally strong.
fits = {f"alpha {each}": polynomial(15, Ridge(each)).fit(x, y) for each in (1e-12, 0.01, 100)}
plot.fit(fits, x, y, truth=wave, cv=folds)

# %%
# A penalty treats all weights alike, and a weight's size depends on its column's units. So columns
# are standardised first. Only then does a longer bar mean a larger effect.
#
# These are the 442 diabetes patients of Efron, Hastie, Johnstone and Tibshirani (2004). The table
# ships with scikit-learn, already on one scale. `s1` and `s2` are closely correlated, and without a
# penalty they get large weights that cancel.
diabetes = load_diabetes()
patients, progress = pl.DataFrame(diabetes.data, list(diabetes.feature_names)), diabetes.target
plot.coefficients(coefficient_table(Ridge(), patients, progress, [0, 0.1, 1], cv=folds))

# %%
# Ridge shrinks weights towards zero. The lasso sets them to exactly zero, one after another.
alphas = np.geomspace(0.001, 3, 50)
plot.coefficient_path(coefficient_table(Lasso(), patients, progress, alphas, cv=folds))

# %%
# ## Transforms
#
# A linear model does not need its columns to be normally distributed. It needs the target to be
# nearly a weighted sum of them, and a transform can make that so. These invented prices are a
# product of powers, which is a sum in logarithms.
area, distance = random.lognormal(4.3, 0.5, 400), random.lognormal(1.5, 0.8, 400)
homes = pl.DataFrame({"area": area, "distance": distance})
price = 5 * area**1.1 * distance**-0.4 * random.lognormal(0, 0.15, 400)
plot.features(homes, pl.Series("price", price))

# %%
# A transform that learns from the data, as a scaler does, belongs inside the pipeline. It is then
# fitted anew in each fold, and never sees the held-out rows. `TransformedTargetRegressor` maps the
# predictions back, so every error below is in the price's own units.
in_logs = make_pipeline(FunctionTransformer(np.log), LinearRegression())
candidates = {
    "as they are": LinearRegression(),
    "degree 2": polynomial(2, LinearRegression()),
    "log of the columns": in_logs,
    "log of both": TransformedTargetRegressor(in_logs, func=np.log, inverse_func=np.exp),
}
rmse = "neg_root_mean_squared_error"
for name, each in candidates.items():
    print(f"{name:20} {-cross_val_score(each, homes, price, cv=folds, scoring=rmse).mean():6.1f}")

# %%
# ## The winner's score is flattered
#
# A search picks the best of many noisy scores, and some of that lead is luck. To score the choice
# fairly, cross-validate the whole search, so that the rows which judge it had no part in it.
grid = {degree: [1, 3, 5, 9, 15], "ridge__alpha": [1e-6, 1e-4, 0.01, 1]}
search = GridSearchCV(polynomial(1, Ridge()), grid, cv=folds, scoring=error).fit(x, y)
plot.search_scores(search)
outer = KFold(10, shuffle=True, random_state=1)
print(f"the search's own best: {-search.best_score_:.3f}")
print(
    f"on rows it never saw:  {-cross_val_score(search, x, y, cv=outer, scoring=error).mean():.3f}"
)
plt.show()

# %%
# [Next](3_trees.md): models that find the shape for themselves.
