"""The parts of the docstrings that voting, stacking and blending share."""

MEMBERS = """\
estimators : list of (str, estimator)
    The members, from any library with scikit-learn's interface. "drop" leaves one out. Each gets
    `X` as it is given. `set_params` reaches a member as ``name``, and into it as
    ``name__parameter``."""

RUNNING = """\
n_jobs : int, default=None
    For sapwood's models, the threads: None means every usable core. For others, joblib's
    workers: None means one.
verbose : int or bool
    If set, report progress on standard error even when that is not a terminal."""

STACK_METHOD = """\
stack_method : {"auto", "predict_proba", "decision_function", "predict"}, default="auto"
    What the final model sees of each member. "auto" is the first of the three that it has. Of two
    classes' probabilities only the second is kept. "predict" gives places in `classes_`."""

PASSTHROUGH = """\
passthrough : bool, default=False
    Whether the final model also sees `X`. A frame with more than numbers reaches it as a frame."""

FITTED = """\
estimators_ : list of estimators
    The fitted members, without the dropped.
named_estimators_ : Bunch
    The same by name.
n_features_in_ : int
feature_names_in_ : ndarray of str
    If `X` had names."""

LAYERS_FITTED = f"""\
{FITTED}
final_estimator_ : estimator
stack_method_ : list of str
    The method that is called on each of `estimators_`."""

FIT = """{summary}

Parameters
----------
X : array, data frame, sparse matrix or list of shape (n_samples, n_features)
    Whatever all members take.
y : array-like of shape (n_samples,)
sample_weight : array-like of shape (n_samples,), default=None
    For every model, or under metadata routing for the members that request it.{more}
**params
    Under scikit-learn's metadata routing, arguments for whatever requests them.

Returns
-------
self
"""
