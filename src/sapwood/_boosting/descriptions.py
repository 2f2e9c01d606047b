"""The parts of the boosters' docstrings that they share."""

_COMMON = """\
learning_rate : float, default=0.1
subsample : float, default=1.0
    The share of the rows that each round draws, without replacement.
warm_start : bool, default=False
    Keep the trees of the last fit, and add more.
random_state : int, RandomState or None, default=None
n_jobs : int, default=None
    Threads; None means every usable core. The result does not depend on it.
verbose : int, default=0
    If positive, print the progress of the rounds."""

HISTOGRAM_NUMBERS = """\
loss : str or callable, default="squared_error"
    "squared_error", "absolute_error", "quantile" or "huber"; or with a log link "poisson", "gamma"
    or "tweedie". A function `loss(y, raw)` returns each row's gradient and hessian, and may add
    its loss.
quantile : float, default=None
    Which quantile "quantile" predicts.
huber_delta : float, default=None
    The error beyond which "huber" grows linearly. None takes each round's 90th percentile.
tweedie_power : float, default=1.5
    From 1 (Poisson) to 2 (gamma)."""

HISTOGRAM_CLASSES = """\
loss : "log_loss" or callable, default="log_loss"
    A function `loss(y, raw)` gets the classes' places in `classes_` and the log odds. It returns
    gradients and hessians shaped like `raw`, and may add each row's loss.
class_weight : dict or "balanced", default=None"""

HISTOGRAM = f"""\
max_iter : int, default=100
    The number of rounds. With over two classes, a round has a tree for each.
max_leaf_nodes, max_depth : int or None, default=31 and None
grow_policy : {{"leafwise", "depthwise"}}, default="leafwise"
    Whether the next split is the one that gains most, or the shallowest.
min_samples_leaf : int, default=20
min_hessian_leaf : float, default=0.001
min_hessian_rows : float, default=0.0
    A leaf needs as much hessian as this many of its parent's average rows. It keeps rows that are
    already predicted with confidence from being split off, which often lowers a log loss.
min_split_gain : float, default=0.0
    A split must raise the sum of gradient² / (hessian + L2) by more than this.
l1_regularization, l2_regularization : float, default=0.0
    Penalties on the leaves' values.
colsample_bytree, max_features : float, default=1.0
    The share of the columns that each tree draws, and of those the share that each node draws.
splitter : {{"best", "random"}}, default="best"
    Whether a column offers its best cut or a random one.
max_bins : int, default=255
    For a numeric column. Missing values have one more, and a category has one for each level.
categorical_features : "from_dtype", None or array-like, default="from_dtype"
    The columns that are categories, by name, position or mask. Text always is.
category_smoothing : float, default=10.0
    A level with fewer rows than this in a node is not placed by its own mean, and the means of
    others are drawn toward zero as if by this many rows.
category_l2 : float, default=0.0
    Added to `l2_regularization` where a split of a category is scored.
max_category_subset : int, None or "auto", default="auto"
    The most levels that one split sets apart. "auto" is 32 in a column of over 255 levels.
monotonic_cst : array-like or dict, default=None
    1 or -1 where the prediction may only rise or fall, by position or by name.
interaction_cst : "pairwise", "no_interactions" or sequence of groups, default=None
    The columns of one branch must all be in one group. Columns in no group make one more.
early_stopping : bool or "auto", default="auto"
    "auto" stops early with `X_val`, or with over 10,000 rows.
scoring : str, callable or None, default="loss"
    What early stopping watches: the loss, a scorer, or with None the model's `score`.
validation_fraction : float, int or None, default=0.1
    The rows held out for that. With None it watches the training rows.
n_iter_no_change, tol : default=10 and 1e-7
    Stop when so many rounds have not raised the score by `tol`.
{_COMMON}"""

EXACT_NUMBERS = """\
loss : {"squared_error", "absolute_error", "huber", "quantile"}, default="squared_error"
alpha : float, default=0.9
    The quantile to predict, or for "huber" the quantile of the errors where it turns linear."""

EXACT_CLASSES = """\
loss : {"log_loss", "exponential"}, default="log_loss\""""

EXACT = f"""\
n_estimators : int, default=100
    The number of rounds. With over two classes, a round has a tree for each.
max_depth : int or None, default=3
min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_features, max_leaf_nodes, \\
min_impurity_decrease, ccp_alpha
    As for `DecisionTreeRegressor`.
criterion : str
    Moot: every choice splits by squared error.
init : estimator, "zero" or None, default=None
    What the trees correct: its `predict`, or for a classifier its `predict_proba`. None is the
    best constant. `sapwood.save` takes only sapwood's own.
n_iter_no_change : int, default=None
    If set, hold out `validation_fraction` of the rows. Stop when their loss is not `tol` below
    that of one of so many earlier rounds.
validation_fraction, tol : float, default=0.1 and 1e-4
{_COMMON}"""

_ATTRIBUTES = """\
n_trees_per_iteration_ : int
feature_importances_ : ndarray of shape (n_features,)
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Only after a fit to a frame whose column names are all text.
classes_, n_classes_
    Of classifiers."""

HISTOGRAM_ATTRIBUTES = f"""\
n_iter_ : int
do_early_stopping_ : bool
train_score_, validation_score_ : ndarray
    With early stopping, the score before any tree and after each round. A loss is negated.
is_categorical_ : ndarray of shape (n_features,) or None
{_ATTRIBUTES}"""

EXACT_ATTRIBUTES = f"""\
n_estimators_, max_features_ : int
estimators_ : ndarray of DecisionTreeRegressor, of shape (n_estimators_, n_trees_per_iteration_)
init_ : estimator or "zero"
train_score_ : ndarray of shape (n_estimators_,)
    The loss on each round's sample.
oob_scores_, oob_improvement_, oob_score_
    With `subsample` under 1: the loss on the other rows, its fall, and its last value.
{_ATTRIBUTES}"""
