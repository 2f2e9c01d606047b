# %%
# # How a tree finds its split, and on to forests and boosting
#
# A tree asks one question after another, and predicts the mean of the training rows that gave the
# same answers. We find one such question by hand, and then put many trees to work.
#
# This page is also a [script](3_trees.py). Its data are invented: a lido's visitors on 150 days.
import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from sapwood import (
    DecisionTreeRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
    plot,
)
from sapwood.model_selection import train_test_split
from sapwood.tree import plot_tree, split_curve

random = np.random.default_rng(3)


def crowd(temperature):
    return 40 + 300 / (1 + np.exp((24 - temperature) / 3))


def season(n_days):
    warmth, day = random.uniform(10, 35, n_days).round(1), random.choice(DAYS, n_days)
    visitors = crowd(warmth) * np.where(np.isin(day, DAYS[5:]), 1.3, 0.88)
    columns = {"temperature": warmth, "day": day, "lottery": random.random(n_days)}
    return pl.DataFrame(columns), pl.Series("visitors", visitors + random.normal(0, 20, n_days))


DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
days, visitors = season(150)
temperature = days.select("temperature")

# %%
# ## One cut
#
# A cut at `c` sends the rows with `temperature ≤ c` left and the others right. Each side predicts
# its own mean, which is the constant with the least squared error. The cut's R² is the share of the
# squared error that this removes.
t, y = days["temperature"].to_numpy(), visitors.to_numpy()
predicted = np.where(t <= 15, y[t <= 15].mean(), y[t > 15].mean())
print(f"R² of a cut at 15: {1 - ((y - predicted) ** 2).sum() / ((y - y.mean()) ** 2).sum():.4f}")

curve = split_curve(temperature, visitors)
plot.split_fit(curve, [15, curve.best.cut])

# %%
# ## Every cut
#
# All cuts between the same two neighbouring values part the rows alike. So the tree tries one for
# each gap, at its middle, and keeps the one with the **largest** R². Trees for classes do the same
# with the Gini impurity or the entropy in place of the squared error.
#
# In a notebook, `plot.explore_split(curve)` lets you drag the cut yourself.
plot.animate_split(curve, n_frames=24).save("sweep.gif")
print(curve)

# %%
# With several columns, each gets the same search. A category's levels are first put in the order
# of their means. Even the lottery's numbers gain a little, by chance.
plot.split_curve(split_curve(days, visitors))

# %%
# ## And again, on each side
#
# The tree repeats the search within each side, never going back on an earlier cut. On the warm
# side, the day now matters more than the temperature.
tree = DecisionTreeRegressor(max_depth=2).fit(days, visitors)
plot_tree(tree, precision=1, node_ids=True)
plot.split_curve(split_curve(days, visitors, tree=tree, node=tree.tree_.children_right[0]))

# %%
# ## Forests
#
# A shallow tree is too coarse, and a deep one follows the noise. But deep trees that were grown on
# different samples err in different ways, and their mean is steadier. A random forest grows each
# tree on rows drawn with replacement, and can also limit **each split** to a random few of the
# columns. For classes it averages the trees' probabilities.
models = {
    "a tree of depth 2": DecisionTreeRegressor(max_depth=2),
    "a tree grown in full": DecisionTreeRegressor(),
    "a forest": RandomForestRegressor(300, min_samples_leaf=8, random_state=0),
}
fits = {title: model.fit(temperature, visitors) for title, model in models.items()}
plot.fit(fits, temperature, visitors, truth=crowd, cv=5)

# %%
# ## Boosting
#
# Boosting starts from the mean. It fits a small tree to what is still wrong, adds a fraction of
# that tree, and repeats. A forest's trees lower variance side by side, and these lower bias one
# after another.
fits = {
    f"{rounds} rounds": GradientBoostingRegressor(n_estimators=rounds, max_depth=1)
    for rounds in (3, 10, 60)
}
fits = {title: model.fit(temperature, visitors) for title, model in fits.items()}
plot.fit(fits, temperature, visitors, truth=crowd)

# %%
# More trees do not make a forest overfit. They do make a booster, so its rounds are chosen on
# held-out rows.
sizes, options = [5, 10, 30, 100, 300, 1000], {"scoring": "neg_root_mean_squared_error"}
_, axes = plt.subplots(1, 2, figsize=(9.5, 3.6), layout="constrained", sharey=True)
for kind, ax in zip((RandomForestRegressor, GradientBoostingRegressor), axes, strict=True):
    model = kind(random_state=0)
    plot.validation_curve(model, days, visitors, "n_estimators", sizes, ax=ax, **options)
    ax.set_title(kind.__name__)

# %%
# ## What did it learn?
#
# `feature_importances_` adds up what each column's splits gained in training, and so gives some
# credit to noise. Shuffling a column in held-out rows shows what the model really needs.
train, test, y_train, y_test = train_test_split(*season(600), random_state=0)
forest = RandomForestRegressor(300, random_state=0).fit(train, y_train)
for name, gain in zip(test.columns, forest.feature_importances_, strict=True):
    shuffled = test.with_columns(test[name].shuffle(0))
    loss = forest.score(test, y_test) - forest.score(shuffled, y_test)
    print(f"{name:12} {gain:.3f} of the training gain; shuffled, R² falls by {loss:.3f}")

# %%
# For a single row, `predict_contributions` splits the prediction among the columns. These are its
# SHAP values, and with the mean prediction they add up exactly.
*effects, mean = forest.predict_contributions(test[:1])[0]
print(test.row(0, named=True))
print(f"{mean:.1f} + {np.round(effects, 1)} = {forest.predict(test[:1])[0]:.1f}")
plot.importances(dict(zip(test.columns, effects, strict=True))).set_xlabel("visitors")
plt.show()

# %%
# [Next](4_ensembles.md): tuning a model, and combining different ones.
