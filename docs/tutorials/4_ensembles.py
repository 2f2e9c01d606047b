# %%
# # Tuning, pasting, voting, blending and stacking
#
# We tune one tree, beat it with a crowd of worse ones, and then teach a model whom to believe. Test
# rows are set aside first, and nothing is fitted to them or chosen by them.
#
# This page is also a [script](4_ensembles.py).
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import sapwood
from sapwood import plot
from sapwood.model_selection import train_test_split

points, side = make_moons(6000, noise=0.35, random_state=0)
X, X_test, y, y_test = train_test_split(points, side, test_size=3000, random_state=0)

# %%
# ## Tuning
#
# A grid search cross-validates every combination of the settings, and refits the best to all
# training rows. Neighbouring settings often differ by less than the folds do, so the exact winner
# matters less than the region that it lies in.
grid = {"max_leaf_nodes": [2, 4, 8, 16, 32, 64, 128, 256], "min_samples_leaf": [1, 5, 20, 80]}
search = sapwood.GridSearchCV(sapwood.DecisionTreeClassifier(random_state=0), grid).fit(X, y)
_, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained", width_ratios=[2, 3])
plot.search_scores(search, "max_leaf_nodes", ax=left)
plot.search_scores(search, ax=right)
print(search.best_params_, f"test accuracy {search.score(X_test, y_test):.3f}")

# %%
# ## Pasting
#
# Now we grow 500 trees, each on only 100 rows. Drawing those rows without replacement is called
# *pasting*, and with replacement *bagging*. A random forest is bagging that also draws columns at
# each split. Each small tree is poor, but their mistakes differ, and so tend to cancel.
small = sapwood.DecisionTreeClassifier(max_leaf_nodes=16)
pasted = sapwood.BaggingClassifier(small, 500, max_samples=100, bootstrap=False, random_state=0)
pasted.fit(X, y)
alone = [tree.score(X_test, y_test) for tree in pasted.estimators_]
print(f"one small tree {np.mean(alone):.3f} on average, and all {pasted.score(X_test, y_test):.3f}")
shown = {"the tuned tree": search, "one small tree": pasted.estimators_[0], "all 500": pasted}
plot.decision_boundary(shown, X[:600], y[:600])

# %%
# ## Voting
#
# Models of different kinds differ more. Our data are now the 1,797 small images of digits by
# Alpaydin and Kaynak (1998), which ship with scikit-learn. Trees do not care about scale. The
# linear model and the network get pixels scaled to 0 to 1, inside their pipelines.
images, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(
    images, digits, test_size=0.5, stratify=digits, random_state=0
)
network = sapwood.MLPClassifier(max_iter=1000, random_state=0)
members = [
    ("forest", sapwood.RandomForestClassifier(random_state=0)),
    ("boosting", sapwood.HistGradientBoostingClassifier(random_state=0)),
    ("logistic", make_pipeline(MinMaxScaler(), sapwood.LogisticRegression(C=10))),
    ("network", make_pipeline(MinMaxScaler(), network)),
]
answers = {name: model.fit(X, y).predict(X_test) for name, model in members}
_, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.6), layout="constrained")
plot.agreement(answers, ax=left)
plot.pixel_importances(members[0][1], ax=right)

# %%
# Only the rows on which members disagree can be improved by combining them. A *hard* vote counts
# their labels. A *soft* vote averages their probabilities, so that a sure member counts for more.
#
# ## Blending and stacking
#
# A second model can learn how to combine the members. It must learn from predictions of rows that
# they were not fitted to, or it would trust whichever memorised the most.
#
# - *Blending* sets some training rows aside for that.
# - *Stacking* predicts every training row by cross-validation. It costs fits, and saves rows.
#
# Both give the second model probabilities. Labels would lose how sure each member was, and would
# suggest that a 4 lies between a 3 and a 5. All are given the same labelled rows.
ensembles = {
    "hard vote": sapwood.VotingClassifier(members),
    "soft vote": sapwood.VotingClassifier(members, voting="soft"),
    "blend": sapwood.BlendingClassifier(members, random_state=0),
    "stack": sapwood.StackingClassifier(members),
}
answers |= {name: model.fit(X, y).predict(X_test) for name, model in ensembles.items()}
for name, predicted in answers.items():
    accuracy = np.mean(predicted == y_test)
    doubt = np.sqrt(accuracy * (1 - accuracy) / len(y_test))
    print(f"{name:10} {accuracy:.3f} ± {doubt:.3f}")
plot.confusion(y_test, answers["stack"])
plt.show()

# %%
# The `±` is one standard error. With 899 test rows, a gap of 0.005 is four or five images, so this
# table cannot rank its leaders. Ensembles usually gain a little, and are seldom far from the best
# member, which is worth having when you cannot tell which member that is.
#
# [`sapwood compare`](../compare.md) does all this for a table: it fits many models on the same
# folds, blends them, and scores the result on rows that had no part in any choice.
