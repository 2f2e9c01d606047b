"""The networks, for a fixed number of epochs. The time of a fit includes our scaling.

Both libraries get standardised columns and targets. Pixels, bits and TF-IDF also come in the form
in which scikit-learn scores best, which is from 0 to 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks import data
from benchmarks.cases import Case, namesakes

Load = Callable[[], data.Split]


def _standardised(load: Load) -> data.Split:
    return data.standardised(load())


def _with_standard_target(load: Load) -> data.Split:
    split = _standardised(load)
    mean, deviation = split.y.mean(), split.y.std()
    return split._replace(y=(split.y - mean) / deviation, y_test=(split.y_test - mean) / deviation)


def _mnist_to_one() -> data.Split:
    split = data.mnist(12_500)
    return split._replace(X=split.X / 255, X_test=split.X_test / 255)


def _case(job: str, table: str, load: Load, kind: str = "Classifier", **given: Any) -> Case:
    settings = {"max_iter": 10, "random_state": 0} | given
    return Case(job, table, load, namesakes(f"neural_network.MLP{kind}", **settings))


_JOB = "MLP, 10 epochs"
_letter, _hiva = partial(data.table, "letter"), partial(data.table, "hiva")
_CLASSES: dict[str, Load] = {
    "letter": _letter,
    "adult, one-hot": partial(data.table, "adult", "one-hot", fill=0),
    "hiva": _hiva,
    "mnist": partial(data.mnist, 12_500),
    "sms_spam": data.sms_spam,
}
_UP_TO_ONE: dict[str, Load] = {"hiva": _hiva, "mnist": _mnist_to_one, "sms_spam": data.sms_spam}
_protein = partial(_with_standard_target, partial(data.table, "protein"))
_standard_letter = partial(_standardised, _letter)

CASES = [
    _case(_JOB, "protein", _protein, "Regressor"),
    *(_case(_JOB, name, partial(_standardised, load)) for name, load in _CLASSES.items()),
    *(_case(f"{_JOB}, columns from 0 to 1", name, load) for name, load in _UP_TO_ONE.items()),
    _case("MLP, 256 x 256", "letter", _standard_letter, hidden_layer_sizes=(256, 256), max_iter=4),
    _case("MLP, lbfgs", "letter", _standard_letter, solver="lbfgs", max_iter=30),
]
