"""Gradient boosting with matched settings, and no early stopping.

Histogram trees have 31 leaves of at least 20 rows, 255 bins and no penalty, at a rate of 0.1. Text
columns are native categories for all. Exact trees have depth 3, on text as ordinal codes.
"""

from functools import partial

from benchmarks import data
from benchmarks.cases import Case, Contender, namesakes

TABLES = data.REGRESSION | data.CLASSIFICATION
_GENERATED = {
    "numbers, 2,000 x 20": partial(data.nonlinear, 2000, 20),
    "classes, 20,000 x 20": partial(data.nonlinear, 20_000, 20, classes=2),
    "numbers, 100,000 x 100": partial(data.nonlinear, 100_000, 100),
    "classes, 200,000 x 28": partial(data.nonlinear, 200_000, 28, classes=2),
    "classes, 2,000,000 x 28": partial(data.nonlinear, 2_000_000, 28, classes=2),
    "numbers, 20,000 x 2,000": partial(data.nonlinear, 20_000, 2000),
}
# With 100 rounds, the peers' fits of these take minutes.
_FEWER_ROUNDS = {"classes, 2,000,000 x 28": 30, "numbers, 20,000 x 2,000": 10}
_EXACT_ROUNDS = {"letter": 4, "nyc_flights": 10}


def _task(table: str) -> str:
    return "Regressor" if table in data.REGRESSION or table.startswith("numbers") else "Classifier"


def histogram_contenders(table: str) -> list[Contender]:
    task, rounds = _task(table), _FEWER_ROUNDS.get(table, 100)
    plain = {"max_iter": rounds, "early_stopping": False}
    like_lightgbm = {"min_hessian_rows": 20, "category_l2": 10.0, "max_category_subset": 32}
    # LightGBM scales a multiclass hessian by K / (K - 1), and XGBoost by 2.
    lightgbm_rate, xgboost_rate = (0.1 * 26 / 25, 0.2) if table == "letter" else (0.1, 0.1)
    lightgbm = {"n_estimators": rounds, "learning_rate": lightgbm_rate, "verbose": -1}
    xgboost = {
        "n_estimators": rounds,
        "learning_rate": xgboost_rate,
        "grow_policy": "lossguide",
        "max_leaves": 31,
        "max_depth": 0,
        "reg_lambda": 0,
        "min_child_weight": 20 if task == "Regressor" else 1,  # it has no limit in rows
        "enable_categorical": True,
    }
    contenders = [
        Contender("sapwood", f"sapwood.HistGradientBoosting{task}", plain | like_lightgbm),
        Contender("LightGBM", f"lightgbm.LGBM{task}", lightgbm),
        Contender("XGBoost", f"xgboost.XGB{task}", xgboost),
        Contender("scikit-learn", f"sklearn.ensemble.HistGradientBoosting{task}", plain),
    ]
    return contenders[:3] if table == "nyc_flights" else contenders  # it takes 255 levels at most


def _exact_contenders(table: str) -> list[Contender]:
    task, rounds = _task(table), _EXACT_ROUNDS.get(table, 30)
    xgboost = {"n_estimators": rounds, "learning_rate": 0.1, "max_depth": 3, "tree_method": "exact"}
    return [
        *namesakes(f"ensemble.GradientBoosting{task}", n_estimators=rounds),
        Contender("XGBoost", f"xgboost.XGB{task}", xgboost),
    ]


CASES = [
    *(
        Case(
            "Histogram, real", name, partial(data.table, name, "frame"), histogram_contenders(name)
        )
        for name in TABLES
    ),
    *(
        Case("Histogram, generated", name, load, histogram_contenders(name))
        for name, load in _GENERATED.items()
    ),
    *(
        Case("Exact", name, partial(data.table, name, fill=-1), _exact_contenders(name))
        for name in TABLES
    ),
]
