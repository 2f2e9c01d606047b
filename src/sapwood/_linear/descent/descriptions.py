"""The docstrings of the stochastic models, which have most of their parameters in common."""

_SHARED = """penalty : {"l2", "l1", "elasticnet"} or None, default="l2"
    It acts on the coefficients in the columns' own units, and never on the intercept.
alpha : float, default=0.0001
    The penalty's strength against the mean loss. The "optimal" schedule also uses it.
l1_ratio : float or None, default=0.15
    The L1 share of "elasticnet".
fit_intercept : bool, default=True
max_iter : int, default=1000
    The most epochs that `fit` may take.
shuffle : bool, default=True
    Whether each epoch takes the rows in a new order.
verbose : int, default=0
    If not 0, print each epoch's objective.
epsilon : float, default=0.1
    Where "huber" turns linear, or the error that the insensitive losses ignore.
n_jobs : int, default=None
    Threads for classes, for measuring the columns and for predicting. None means every usable
    core. It never changes the result.
random_state : int or RandomState, default=None
eta0 : float, default=0.01
    The first rate, on standardised columns. It is lowered if most steps would overshoot. For
    "pa1" and "pa2" it is the aggressiveness C.
early_stopping : bool, default=False
    Whether to stop by the score on held-out rows, and not by the objective.
validation_fraction : float, default=0.1
    The share of the rows to hold out.
n_iter_no_change : int, default=5
    How many epochs in a row must miss `tol`.
warm_start : bool, default=False
    Whether `fit` starts from the last fit's coefficients.
average : bool or int, default=False
    Whether `coef_` is the mean over all steps. An integer is the step to average from."""

_SCHEDULES = """\
    "constant" is `eta0`, and "invscaling" is `eta0 / t**power_t`. "optimal" falls as
    `1 / sqrt(t)` and then as `1 / (alpha * t)`. "adaptive" divides `eta0` by 5 at each standstill.
    "pa1" and "pa2" are the passive-aggressive rules, for the loss"""

_ATTRIBUTES = """n_iter_ : int
    The epochs of the last call.
t_ : float
    One more than the rows times the epochs, over every call since the last `fit`.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Only after a fit to a frame whose columns have text names."""

REGRESSOR = f"""Linear regression by stochastic gradient descent, one row at a time.

Neither the columns nor the target need scaling.

Parameters
----------
loss : str, default="squared_error"
    Or "huber", "epsilon_insensitive" or "squared_epsilon_insensitive".
learning_rate : str, default="invscaling"
{_SCHEDULES} "epsilon_insensitive".
power_t : float, default=0.25
tol : float or None, default=0.001
    The least improvement that counts, as a share of the objective, or in held-out R².
    None runs every epoch.
{_SHARED}

Attributes
----------
coef_ : ndarray of shape (n_features,)
intercept_ : ndarray of shape (1,)
{_ATTRIBUTES}
"""

CLASSIFIER = f"""A linear classifier by stochastic gradient descent, each class against the rest.

The columns need no scaling.

Parameters
----------
loss : str, default="hinge"
    Or "log_loss", "modified_huber", "squared_hinge", "perceptron", or a loss of `SGDRegressor`.
learning_rate : str, default="optimal"
{_SCHEDULES} "hinge".
power_t : float, default=0.5
tol : float or None, default=0.001
    The least improvement that counts, in the objective or in held-out accuracy.
    None runs every epoch.
class_weight : dict or "balanced", default=None
    A factor on the weights of each class's rows.
{_SHARED}

Attributes
----------
classes_ : ndarray of shape (n_classes,)
coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
intercept_ : ndarray of shape (1,) or (n_classes,)
{_ATTRIBUTES}
"""
