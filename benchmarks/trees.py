"""Trees and forests with default settings.

The peers take no text, and intelex no missing values, so the tables are arrays with text as ordinal
codes and -1 for missing.
"""

from functools import partial

from benchmarks import data
from benchmarks.cases import Case, namesakes

_REAL = {name: partial(data.table, name, fill=-1) for name in data.REGRESSION | data.CLASSIFICATION}
_REAL |= {"mnist": data.mnist, "sms_spam": data.sms_spam}
_GENERATED = {
    "numbers, 1,000 x 10": partial(data.nonlinear, 1000, 10),
    "numbers, 50,000 x 20": partial(data.nonlinear, 50_000, 20),
    "classes, 20,000 x 200": partial(data.nonlinear, 20_000, 200, classes=3),
    "classes, 500,000 x 20": partial(data.nonlinear, 500_000, 20, classes=2),
}
# With 100 trees, the peers' fits of these take minutes. Fewer count against us, as we rank once.
_FEWER_TREES = {"protein": 30, "diamonds": 30, "mnist": 30, "nyc_flights": 5} | dict.fromkeys(
    list(_GENERATED)[1:], 5
)


def _contenders(model: str, table: str) -> list:
    task = "Regressor" if table in data.REGRESSION or table.startswith("numbers") else "Classifier"
    if model == "DecisionTree":
        return namesakes(f"tree.{model}{task}", random_state=0)
    n_trees, peers = _FEWER_TREES.get(table, 100), ("scikit-learn", "intelex")
    return namesakes(f"ensemble.{model}{task}", peers, n_estimators=n_trees, random_state=0)


CASES = [
    Case(f"{model}, {kind}", table, load, _contenders(model, table))
    for kind, tables in (("real", _REAL), ("generated", _GENERATED))
    for model in ("RandomForest", "ExtraTrees", "DecisionTree")
    for table, load in tables.items()
]
