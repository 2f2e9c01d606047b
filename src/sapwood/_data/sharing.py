"""What a learner may offer a search, so that many fits cost less than each alone.

It is an offer of speed only. The models must be those that separate fits would give, and if
anything raises, the search fits whatever is still unanswered in the plain way.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from sapwood._core.arrays import Array
from sapwood._data.folds import Fold

Model = TypeVar("Model")
Variant = Mapping[str, Any]
"""Values for some of a model's `_path_parameters`. The others keep the model's own."""


class Answer(NamedTuple):
    variants: Sequence[int]
    """The places of the variants that all give this model."""
    model: Any
    """Fitted, with the parameters of the first of them. It is not changed afterwards."""
    responses: Mapping[str, Array] = {}
    """What its methods give on the fold's test rows, by name, where that is cheaply known."""


class Shared(Protocol):
    """A table, prepared once for all its folds. Several threads may use it at once."""

    def fit(self, model: Any, fold: int, variants: Sequence[Variant]) -> Iterator[Answer]:
        """Answer each variant once, in any order, making each model only when it is asked for.

        `model` is unfitted, and is the caller's to keep. It is of the class that made this, but
        any of its parameters may differ. Nothing learnt from the test rows may reach a model.
        """


class Sharing:
    """A base for the estimators that make the offer."""

    _path_parameters: ClassVar[frozenset[str]] = frozenset()
    """One fit can serve any mix of values of these."""

    def _share(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Shared:
        """The arguments are those of `fit`, for all rows. It leaves this estimator as it is.

        A fold's rows come in any order, and may repeat. It may have no test rows.
        """
        raise NotImplementedError


def varied(model: Model, variant: Variant) -> Model:
    """A shallow copy with other parameters. `clone` and `set_params` cost more than a small fit."""
    other = copy(model)
    vars(other).update(variant)
    return other
