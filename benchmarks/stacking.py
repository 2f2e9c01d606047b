"""A stack of four models on raw MNIST pixels, each library's over its own models.

Both get the same parameters, but not the same work. At `tol=20` scikit-learn's SVM stops after one
pass over the rows, where sapwood's takes three Newton steps, and sapwood's network improves for
about twice as many epochs. So read the times beside the scores. On several threads
scikit-learn works in other processes, whose memory is not counted.
"""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks import data
from benchmarks.cases import Case, Contender


@dataclass(frozen=True)
class _Stack(Contender):
    """Its `path` is the library. The threads go to the stack, whose fits then run side by side."""

    def build(self, threads: int) -> Any:
        ensemble, svm, networks = (
            import_module(f"{self.path}.{name}") for name in ("ensemble", "svm", "neural_network")
        )
        members = [
            ("forest", ensemble.RandomForestClassifier(20, random_state=42)),
            ("extra", ensemble.ExtraTreesClassifier(20, random_state=42)),
            ("svm", svm.LinearSVC(max_iter=20, tol=20, dual=True, random_state=42)),
            ("network", networks.MLPClassifier(random_state=42)),
        ]
        return ensemble.StackingClassifier(members, n_jobs=threads)


def _images(*, every: bool) -> data.Split:
    with np.load(data.FOLDER / "mnist.npz") as file:
        X, y = file["X"], file["y"].astype(np.int64)
    set_aside = partial(train_test_split, test_size=10_000, random_state=42)
    train, test = set_aside(np.arange(len(y)))
    if not every:
        _, train = set_aside(set_aside(train)[0])
    return data.Split(X[train].astype(float), y[train], X[test].astype(float), y[test])


_CONTENDERS = [_Stack("sapwood", "sapwood"), _Stack("scikit-learn", "sklearn")]

CASES = [
    Case("stack of four", "mnist, 10,000 images", partial(_images, every=False), _CONTENDERS),
    Case("stack of four", "mnist, 60,000 images", partial(_images, every=True), _CONTENDERS),
]
