"""The parts of the bags' docstrings that they share."""

BAGGING = """\
estimator : estimator, default=None
    What each member is a copy of. None is sapwood's decision tree.
n_estimators : int, default=10
max_samples : int or float, default=None
    The rows drawn for each member. A float is a share of the total weight; None is the number
    of rows.
max_features : int or float, default=1.0
    The columns drawn for each member. A float is a share of them.
bootstrap, bootstrap_features : bool, default=True and False
    Whether rows, and columns, are drawn with replacement.
oob_score : bool, default=False
    Score each row by the members that did not see it, with R² or accuracy.
warm_start : bool, default=False
    Keep the members of the last fit, and add more up to `n_estimators`.
n_jobs : int, default=None
    For sapwood's estimators, threads, and None means every usable core. For others, joblib's
    workers, and None means one. The result does not depend on it.
random_state : int, RandomState or None, default=None
    Decides the samples, and replaces each member's own `random_state`.
verbose : int, default=0
    If positive, count the finished members on standard error."""

VOTING = """\
voting : {"soft", "hard"}, default="soft"
    Average the members' probabilities, or count their labels. Members without `predict_proba`
    always give labels. It may be changed after the fit."""

ATTRIBUTES = """\
estimator_ : estimator
estimators_ : sequence of fitted estimators
    Each takes only its own columns, and a classifier predicts a class's place in `classes_`.
estimators_samples_, estimators_features_ : list of ndarray
    The rows and the columns that each member was given.
oob_score_ : float
oob_prediction_, oob_decision_function_ : ndarray
    Of regressors and of classifiers, with `oob_score`. NaN for a row that every member saw.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Only after a fit to a frame whose column names are all text.
n_outputs_ : int
    Of regressors.
classes_, n_classes_
    Of classifiers."""
