"""The parts of the estimators' docstrings that they share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

Class = TypeVar("Class", bound=type)

NUMBERS = """\
criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
    The loss that splits reduce. "friedman_mse" is another name for "squared_error"."""

CLASSES = """\
criterion : {"gini", "entropy", "log_loss"}, default="gini"
    The impurity that splits reduce.
class_weight : dict, list of dict or "balanced", default=None
    Multiplies each row's weight by that of its class. A forest also takes "balanced_subsample",
    which balances each tree's own sample."""

SPLITTER = """\
splitter : {"best", "random"}
    Whether a column offers its best cut, or one drawn between its least and greatest value."""

GROWTH = """\
max_depth : int, default=None
min_samples_split, min_samples_leaf : int or float, default=2 and 1
    The fewest rows in a node that is split, and in a leaf. A float is a share of the rows.
min_weight_fraction_leaf : float, default=0.0
    The least share of the total weight in a leaf.
max_features : int, float, {"sqrt", "log2"} or None
    How many columns a node tries. It tries more if none of them varies.
max_leaf_nodes : int, default=None
    Stop at this many leaves, always taking the split that gains most.
min_impurity_decrease : float, default=0.0
    The least fall in the whole tree's impurity that a split must bring.
ccp_alpha : float, default=0.0
    Prune the branches that lower the impurity by no more than this for each leaf they add.
monotonic_cst : array-like of shape (n_features,), default=None
    1 or -1 where the prediction, or the second class's probability, may only rise or fall.
categorical_features : array-like, "from_dtype" or None, default=None
    The columns that are categories, by name, position or mask. Text always is. With None or
    "from_dtype", so is any column of a category type.
random_state : int, RandomState or None, default=None
    Decides every random choice, and ties between columns."""

FOREST = """\
n_estimators : int, default=100
bootstrap : bool
    Whether each tree gets its own sample, drawn with replacement in proportion to the weights.
max_samples : int or float, default=None
    The size of that sample. A float is a share of the total weight; None is the number of rows.
oob_score : bool or callable, default=False
    Score each row by the trees that did not see it, with R², accuracy or `metric(y, predicted)`.
warm_start : bool, default=False
    Keep the trees of the last fit, and add more up to `n_estimators`.
n_jobs : int, default=None
    Threads; None means every usable core. The result does not depend on it.
verbose : int, default=0
    If positive, report each finished tree on standard error."""

_ATTRIBUTES = """\
feature_importances_ : ndarray of shape (n_features,)
is_categorical_ : ndarray of shape (n_features,) or None
    Which columns are categories. None if there are none.
n_features_in_, n_outputs_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Only after a fit to a frame whose column names are all text.
classes_, n_classes_
    Of classifiers. For several outputs, one entry for each."""

TREE_ATTRIBUTES = f"""\
tree_ : TreeView
    The nodes, as arrays.
max_features_ : int
{_ATTRIBUTES}"""

FOREST_ATTRIBUTES = f"""\
estimators_ : sequence of fitted trees
estimators_samples_ : list of ndarray
    The rows that each tree was given.
oob_score_ : float
oob_prediction_, oob_decision_function_ : ndarray
    Of regressors and of classifiers, with `oob_score`. NaN for a row that every tree saw.
{_ATTRIBUTES}"""


def described(*parameters: str, attributes: str) -> Callable[[Class], Class]:
    """Complete a class's docstring."""

    def complete(cls: Class) -> Class:
        sections = "Parameters\n----------", *parameters, "\nAttributes\n----------", attributes
        cls.__doc__ = "\n".join([cleandoc(cls.__doc__ or ""), "", *sections])
        return cls

    return complete
