"""The parts of the docstrings that the penalised models share."""

THREADS = """\
n_jobs : int, default=None
    The number of threads. None means every usable core. It does not change the result."""

COLUMNS = """\
n_features_in_ : int
    The number of columns in the fit.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if they all had text names."""

ELASTIC = f"""\
fit_intercept : bool, default=True
    Whether to fit an intercept, which is not penalised.
positive : bool, default=False
    Whether to keep every coefficient at zero or above.
tol : float, default=1e-4
    The duality gap to reach, as a share of the loss with no coefficients. Over 0.01 counts as 0.01.
max_iter : int, default=1000
    The most sweeps over the columns. A sweep over some of them counts as that share of one.
{THREADS}
precompute, copy_X, selection, random_state
    Have no effect: the data decides the route, `X` is never changed, and nothing is random."""

ELASTIC_FITTED = f"""\
coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
intercept_ : float or ndarray of shape (n_targets,)
dual_gap_ : float or ndarray of shape (n_targets,)
    The most by which the objective can exceed its minimum.
n_iter_ : int or list of int
    The sweeps taken, as `max_iter` counts them.
{COLUMNS}"""

WARM_START = """\
warm_start : bool, default=False
    Whether to start from the last fit's coefficients."""

ELASTIC_GRID = """\
alphas : int or array-like, default=100
    The penalties to try, or how many: they then fall by equal factors from the least that leaves
    every coefficient at zero.
eps : float, default=1e-3
    The last of those as a share of the first."""

ELASTIC_CV = f"""\
{ELASTIC_GRID}
cv : int, splitter or iterable of (train, test), default=None
    The folds. None means 5, in the order of the rows.
verbose : int, default=0
    Has no effect."""

ELASTIC_CV_FITTED = """\
alpha_ : float
    The penalty with the least mean of the folds' errors. The largest of equals wins.
alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
    The penalties that were tried, from the largest down.
mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_l1_ratios, n_alphas, n_folds)
    Each fold's weighted mean squared error."""

PATH = f"""\
X : array, data frame or sparse matrix of shape (n_samples, n_features)
    Finite numbers. No intercept is fitted, so centre `X` and `y` if there should be one.
y : array-like of shape (n_samples,) or (n_samples, n_targets)
    Several targets are penalised together, so that they all use the same columns.
{ELASTIC_GRID}
n_alphas : int
    An older name for an integer `alphas`.
coef_init : array-like of shape (n_features,) or (n_targets, n_features), default=None
    Where the first fit starts.
return_n_iter : bool, default=False
positive : bool, default=False
    Whether to keep every coefficient at zero or above. Only for one target.
precompute, Xy, copy_X, verbose, check_input
    Have no effect.
**params
    `sample_weight`, and `tol`, `max_iter` and `n_jobs` as in `ElasticNet`."""

PATH_RETURNS = """\
alphas : ndarray of shape (n_alphas,)
    From the largest down.
coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
dual_gaps : ndarray of shape (n_alphas,)
n_iters : list of int
    Only with `return_n_iter`."""

CLASSES = f"""\
fit_intercept : bool, default=True
class_weight : dict or "balanced", default=None
    Multiplies each row's weight. "balanced" gives every class the same total.
tol : float, default=1e-4
    How far above its minimum the objective may end, as a share of it. Over 0.01 counts as 0.01,
    but from 1 up a large problem gets only three steps.
{THREADS}
dual, random_state, verbose
    Have no effect: the route is chosen from the data, and nothing is random."""

LOGISTIC_SOLVER = """\
penalty : {"l2", "l1", "elasticnet"} or None, default="deprecated"
    The older way to choose the penalty. "l2" and "l1" overrule the L1 ratio, and None `C`.
solver : str, default="lbfgs"
    Any of scikit-learn's names, with any penalty. All reach the same optimum, except that
    "liblinear" penalises the intercept, and takes only two classes.
intercept_scaling : float, default=1
    With "liblinear", the intercept is divided by this before it is penalised.
max_iter : int, default=100
    The most Newton steps."""

CLASSES_FITTED = f"""\
classes_ : ndarray of shape (n_classes,)
coef_ : ndarray of shape (n_classes, n_features)
    With two classes it has one row, for the second.
intercept_ : ndarray of shape (n_classes,)
    Likewise.
{COLUMNS}"""
