"""A network's weights: drawn at random, and taken between the user's units and standard ones.

In standard units a layer is one matrix, whose last row holds the biases.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats
from sapwood._core.keys import generator
from sapwood._neural.scaling import Scaling

_DRAW = 3


def draw(sizes: Sequence[int], activation: str, seed: int) -> list[Array]:
    """Glorot and Bengio's uniform start, as scikit-learn has it."""
    random, layers = generator(seed, _DRAW), []
    for fan_in, fan_out in pairwise(sizes):
        layer = random.random((fan_in + 1, fan_out), np.float32)
        layer -= 0.5
        layer *= 2 * ((2 if activation == "logistic" else 6) / (fan_in + fan_out)) ** 0.5
        layers.append(layer)
    return layers


class Units(NamedTuple):
    """How the network sees a problem. `function` is that of its last layer."""

    inputs: Scaling
    targets: Scaling | None
    function: str

    @property
    def outputs(self) -> Scaling | None:
        """Of the last layer's sums. For counts, the targets' scale shifts their logarithm."""
        if self.targets is None or self.function != "exp":
            return self.targets
        shift = np.log(np.where(self.targets.scale > 0, self.targets.scale, 1))
        return Scaling(shift, np.ones_like(shift), self.targets.support)

    @property
    def has_constant_targets(self) -> bool:
        return self.targets is not None and not self.targets.scale.any()

    def standard_targets(self, Y: Array) -> Array:
        return Y if self.targets is None else (Y - self.targets.origin) * self.targets.inverse

    def silence_constants(self, layers: list[Array]) -> None:
        """Random weights would give a say to what has had none."""
        layers[0][:-1][self.inputs.scale == 0] = 0
        if (outputs := self.outputs) is not None:
            layers[-1][:, outputs.scale == 0] = 0

    def to_users(self, layers: list[Array]) -> tuple[list[Floats], list[Floats]]:
        coefs = [layer[:-1].astype(np.float64, order="C") for layer in layers]
        intercepts = [layer[-1].astype(np.float64) for layer in layers]
        coefs[0] *= self.inputs.inverse[:, None]
        intercepts[0] -= _sums_at_origin(self.inputs, coefs[0])
        if (outputs := self.outputs) is not None:
            coefs[-1] *= outputs.scale
            intercepts[-1] = intercepts[-1] * outputs.scale + outputs.origin
        return coefs, intercepts

    def to_standard(self, coefs: list[Floats], intercepts: list[Floats]) -> list[Array]:
        layers = [np.vstack(pair) for pair in zip(coefs, intercepts, strict=True)]
        if (outputs := self.outputs) is not None:
            layers[-1][-1] -= outputs.origin
            layers[-1] *= outputs.inverse
        layers[0][-1] += _sums_at_origin(self.inputs, layers[0][:-1])
        layers[0][:-1] *= self.inputs.scale[:, None]
        return layers


def _sums_at_origin(inputs: Scaling, coef: Floats) -> Floats:
    """Not by BLAS, whose bits depend on its threads."""
    shifted = np.flatnonzero(inputs.origin)
    return np.einsum("i,ij->j", inputs.origin[shifted], coef[shifted])


def checked(coefs: Any, intercepts: Any, n_features: int) -> tuple[list[Floats], list[Floats]]:
    """`coefs_` and `intercepts_` as kernels need them. Users set them by hand."""
    coefs = [np.ascontiguousarray(coef, np.float64) for coef in coefs]
    intercepts = [np.ascontiguousarray(intercept, np.float64) for intercept in intercepts]
    sizes = [n_features, *(intercept.size for intercept in intercepts)]
    shapes = [coef.shape for coef in coefs]
    if not coefs or shapes != list(pairwise(sizes)) or not all(sizes):
        raise ValueError(
            f"coefs_ has the shapes {shapes}, but X and intercepts_ have the sizes {sizes}."
        )
    return coefs, [intercept.reshape(-1) for intercept in intercepts]
