"""The parts of the docstrings that cross-validation and the searches share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any, TypeVar

Described = TypeVar("Described", bound=Callable[..., Any])

_PARTS = {
    "DATA": """\
estimator : estimator
    sapwood's, or any other with scikit-learn's interface. It is not changed.
X : array, data frame, sparse matrix or list of shape (n_samples, n_features)
y : array-like of shape (n_samples,) or (n_samples, n_outputs)
groups : array-like of shape (n_samples,), default=None
    For a splitter that takes them.
params : dict, default=None
    Arguments for `fit`, such as `sample_weight`. Those with an entry for each row are cut to the
    fold. Under scikit-learn's metadata routing, they go to whatever requests them.""",
    "FOLDS": """\
cv : int, splitter or iterable of (train, test), default=None
    None means 5 folds in the order of the rows, stratified for a classifier.
n_jobs : int, default=None
    For sapwood's models, the threads: None means every usable core. For others, joblib's
    workers: None means one.
verbose : int, default=0
    1 counts the fits on standard error, even when that is not a terminal. From 2, each fit
    that is scored prints a line instead.
pre_dispatch : int or str
    How many tasks joblib queues ahead.
client : distributed.Client or str, default=None
    A Dask cluster for the fits, or its scheduler's address. The results are the same.""",
    "SCORING": """\
scoring : str, callable, list or dict, default=None
    A scikit-learn scorer or its name, or several. None is the estimator's `score`.
error_score : float or "raise", default=nan
    The score of a fit that fails.""",
    "SEARCH": """\
refit : bool, str or callable, default=True
    Whether to fit the best candidate to all rows. With several metrics, the name of the one that
    decides. A function takes `cv_results_` and returns the index of the best.
return_train_score : bool, default=False

Attributes
----------
cv_results_ : dict of arrays
    Parameters, scores, ranks and times, with an entry for each candidate. The time of work that
    served several candidates is split evenly among them.
best_params_, best_score_, best_index_
    The first of equals wins. Having been picked as the best, that score flatters the model.
best_estimator_ : estimator
    Fitted to all rows. The search's `predict` and its other methods call it.
scorer_, multimetric_, n_splits_, refit_time_, classes_, n_features_in_, feature_names_in_
    As in scikit-learn.""",
}


def described(item: Described) -> Described:
    """Fill in the parts that a docstring names in braces."""
    item.__doc__ = cleandoc(item.__doc__ or "").format_map(_PARTS)
    return item
