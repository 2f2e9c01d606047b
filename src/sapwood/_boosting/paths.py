"""The boosters of many sizes from the largest, for a search."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sapwood._core.parameters import check_parameters, integer
from sapwood._data.sharing import Answer, Variant, varied
from sapwood._trees.fitted.prediction import add_values
from sapwood._trees.paths import own_copy
from sapwood._trees.sources import FoldSource


def answer_boosters(
    model: Any, source: FoldSource, variants: Sequence[Variant]
) -> Iterator[Answer]:
    """No round depends on how many are to follow, so a smaller model is a larger one's start."""
    name = model._n_rounds_parameter
    for variant in variants:
        check_parameters(varied(model, variant), {name: integer(1)})
    largest = own_copy(model, max(variants, key=lambda variant: variant[name]))
    largest._fit(source, source.y, source.weights)
    by_size = defaultdict(list)  # if it stopped early, all greater sizes stop there too
    for place, variant in enumerate(variants):
        by_size[min(int(variant[name]), largest._n_rounds_done())].append(place)

    test, width, done = source.read_test(largest), largest.n_trees_per_iteration_, 0
    if test is not None:
        given = source.given_test() if getattr(largest, "_init_model", None) else None
        raw = largest._start(given, test.shape[0], None)
    for size, places in sorted(by_size.items()):
        booster, responses = varied(largest, variants[places[0]]), {}
        booster._trees = largest._trees.part(0, size * width)
        booster._shorten_records(size)
        if test is not None:
            add_values(largest._trees.part(done * width, size * width), test, raw, model.n_jobs)
            responses, done = booster._responses(raw.copy()), size
        yield Answer(places, booster, responses)
