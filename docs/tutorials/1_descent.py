# %%
# # From gradient descent to the normal equation
#
# A linear model predicts a weighted sum of the columns, plus a constant. Fitting it means finding
# the weights with the least mean squared error. We find them three ways: by walking downhill, by
# walking downhill on a few rows at a time, and by solving for the bottom.
#
# This page is also a [script](1_descent.py). Its data are invented: a taxi charges 3 to start and
# 1.5 a kilometre, and traffic adds noise.
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sapwood import GradientDescentRegressor, LinearRegression, plot

random = np.random.default_rng(1)
trips = pl.DataFrame({"km": random.uniform(0.2, 4, 120)})
fare = pl.Series("fare", 3 + 1.5 * trips["km"].to_numpy() + random.normal(0, 0.6, 120))
plot.scatter(trips, fare)

# %%
# ## Walking downhill
#
# Put the columns and a column of ones into a matrix `A`, with one row for each of the `n` trips.
# For weights `w`, the predictions are `A @ w`, and the loss is the mean of `(A @ w - y)²`. Its
# gradient, `(2 / n) Aᵀ (A w - y)`, points uphill. So we step the other way, by a small multiple
# that is called the learning rate, until the gradient has all but vanished.
A, y = np.column_stack([trips["km"], np.ones(120)]), fare.to_numpy()
w, n_steps = np.zeros(2), 0
while np.abs(gradient := 2 / len(y) * A.T @ (A @ w - y)).max() > 1e-4:
    w, n_steps = w - 0.1 * gradient, n_steps + 1
print(f"slope {w[0]:.3f} and intercept {w[1]:.3f}, after {n_steps} steps")

# %%
# Some books halve the loss so that the 2 cancels. Their learning rate is then twice ours for the
# same path. This page keeps to the plain mean.
#
# `GradientDescentRegressor` takes the same steps and records them. Seen from above, the loss is a
# bowl. The path drops quickly into its valley, and then crawls along the floor.
model = GradientDescentRegressor(learning_rate=0.1, max_iter=n_steps).fit(trips, fare)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
plot.fit({"The fitted line": model}, trips, fare, ax=left)
plot.loss_surface(model, trips, fare, ax=right)

# %%
# ## The learning rate
#
# A small rate wastes steps. A large one overshoots the valley, and past a limit each step lands
# higher than the last. A loss curve that is still falling at its end has not converged.
rates = {
    f"rate {rate}": GradientDescentRegressor(learning_rate=rate, max_iter=80).fit(trips, fare)
    for rate in (0.003, 0.03, 0.14)
}
plot.loss_curve(rates)
try:
    GradientDescentRegressor(learning_rate=0.3).fit(trips, fare)
except ValueError as error:
    print(str(error).replace(". ", ".\n"))

# %%
# The valley is narrow because distances are all positive, so that slope and intercept can stand in
# for each other. Standardising the column makes the bowl round, and a few steps do.
scaled = make_pipeline(StandardScaler(), GradientDescentRegressor(learning_rate=0.3, max_iter=10))
scaled.fit(trips, fare)
print(f"loss {scaled[-1].loss_curve_[-1]:.4f} in 10 steps, against {model.loss_curve_[-1]:.4f}")

# %%
# ## A few rows at a time
#
# On a large table, each step over all rows is costly. A random mini-batch gives a noisy gradient
# that is right on average. The path wanders, and never quite settles unless the rate shrinks, as
# it does in `SGDRegressor`.
batched = GradientDescentRegressor(learning_rate=0.1, max_iter=150, batch_size=5, random_state=0)
plot.loss_surface(batched.fit(trips, fare), trips, fare)

# %%
# ## When there is more than one valley
#
# The squared error of a linear model is convex: any way down leads to the lowest loss. A neural
# network's loss is not, and where descent ends depends on where it starts.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
plot.descent(lambda w: (w - 1) ** 2, [-2, 3.5], ax=left)
plot.descent(lambda w: w**4 - 4 * w**2 + w, [-2.2, 2.2], learning_rate=0.01, ax=right)

# %%
# ## Solving for the bottom
#
# At the bottom the gradient is zero, so `Aᵀ A w = Aᵀ y`. This is the normal equation, and it needs
# no rate and no steps. `LinearRegression` gives its solution.
exact = LinearRegression().fit(trips, fare)
print(f"slope {exact.coef_[0]:.3f} and intercept {exact.intercept_:.3f}")

# %%
# It is often written `w = (AᵀA)⁻¹ Aᵀ y`, but should not be computed so. Forming `AᵀA` squares the
# matrix's condition number, and so doubles the digits that rounding destroys. Here are eleven
# powers of a column, whose true weights are all 1:
powers = np.linspace(0, 1, 50)[:, None] ** np.arange(1, 12)
total, B = 1 + powers.sum(axis=1), np.column_stack([powers, np.ones(50)])
inverted = np.linalg.inv(B.T @ B) @ B.T @ total
solved = LinearRegression().fit(powers, total).coef_
print(f"the worst weight is off by {np.abs(inverted - 1).max():.0e} with the inverse")
print(f"and by {np.abs(solved - 1).max():.0e} with LinearRegression")

# %%
# ## How good is the line?
#
# R² is `1 - SSE / SST`: one minus the model's squared errors over those of always guessing the
# mean. It is 1 for a perfect fit, 0 for that guess, and negative for anything worse.
errors = y - exact.predict(trips)
print(f"{1 - (errors**2).sum() / ((y - y.mean()) ** 2).sum():.3f}, {exact.score(trips, fare):.3f}")
plt.show()

# %%
# That is the score on the rows that the line was fitted to, which flatters it. The
# [next tutorial](2_overfitting.md) shows by how much.
