"""The exact minimum over the coefficients that are not zero, keeping their signs.

Coordinate descent soon finds roughly which those are, but can crawl for ever among correlated
ones. Their Cholesky factor is updated as they come and go, so a path of penalties pays for it once.
"""

import math
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.borrowing import is_raised, tail
from sapwood._core.compile import inline, step
from sapwood._core.vectors import add_scaled, dot
from sapwood._linear.convex.penalty import Penalty
from sapwood._linear.convex.quadratic import Quadratic, change_by, move

# Added to the diagonal, so that dependent columns give a long step which zeroes one of them.
_JITTER = 1e-13
# A large factor made under a heavier L2 term still gives a step downhill, only a shorter one.
_STALEST, _ALWAYS_FRESH = 1.5, 50
_STATE = np.dtype([("count", np.int64), ("l2", np.float64)])


class Face(NamedTuple):
    upper: Floats
    """The factor, with the stride of the quadratic's `gram`."""
    members: Integers
    """The coefficient of each of the factor's rows."""
    is_member: Integers
    state: Array
    work: Floats
    """Three vectors: what is being solved, and by coefficient the pulls and the destinations."""

    @classmethod
    def empty(cls, size: int) -> "Face":
        members, is_member = np.zeros((2, size), np.int64)
        return cls(
            np.empty((size, size)), members, is_member, np.zeros(1, _STATE), np.empty(3 * size)
        )

    def widened(self, size: int) -> "Face":
        wide, count = Face.empty(size), self.state["count"][0]
        wide.upper[:count, :count] = self.upper[:count, :count]
        wide.members[:count], wide.is_member[self.members[:count]] = self.members[:count], 1
        return wide._replace(state=self.state.copy())


@inline
def _belongs(quadratic: Quadratic, j: int) -> bool:
    return quadratic.coef[j] != 0 or (quadratic.factors[j] == 0 and quadratic.diagonal[j] > 0)


@step
def face_cost(quadratic: Quadratic, face: Face, penalty: Penalty) -> tuple[float, bool]:
    """About the cells that `solve_face` would take, and whether it would factor from the start."""
    size = joining = 0
    for j in range(len(quadratic.coef)):
        size += _belongs(quadratic, j)
        joining += _belongs(quadratic, j) and not face.is_member[j]
    state = face.state[0]
    updating = (joining / 2 + state.count + joining - size) * size * size
    is_usable = penalty.l2 <= state.l2 <= penalty.l2 * (_STALEST if size > _ALWAYS_FRESH else 1)
    afresh = not is_usable or updating > size**3 / 6
    return (size**3 / 6 if afresh else updating) + size * (size + len(quadratic.coef)), afresh


@step
def solve_face(
    quadratic: Quadratic, face: Face, penalty: Penalty, stop: Integers
) -> tuple[float, float]:
    """Go to the minimum, leaving at zero whatever reaches it on the way.

    Returns the change in the quadratic, and the cells that it took.
    """
    cost, afresh = face_cost(quadratic, face, penalty)
    state, members, coef, stride = face.state[0], face.members, quadratic.coef, quadratic.stride
    for place in range(state.count - 1, -1, -1):
        if afresh:
            face.is_member[members[place]], state.count = 0, place
        elif not _belongs(quadratic, members[place]):
            _remove(face, stride, place)
    if afresh:
        state.l2 = penalty.l2
    direction, pulls, ends = face.work, tail(face.work, stride), tail(face.work, 2 * stride)
    for j in range(len(coef)):
        ends[j], factor = coef[j], quadratic.factors[j]
        if _belongs(quadratic, j) and not is_raised(stop):
            pull = math.copysign(penalty.l1, coef[j]) + penalty.l2 * factor * coef[j]
            pulls[j] = -quadratic.slopes[j] - factor * pull
            if not face.is_member[j]:
                _append(quadratic, face, j)
    while not is_raised(stop):
        for place in range(state.count):
            direction[place] = pulls[members[place]]
        _forward(face, stride, direction)
        _backward(face, stride, direction)
        length, blocking = 1.0, -1
        for place in range(state.count if penalty.l1 or penalty.positive else 0):
            j = members[place]
            if quadratic.factors[j] and direction[place] * coef[j] < 0:
                room = max(-ends[j] / direction[place], 0.0)
                if room < length:
                    length, blocking = room, place
        for place in range(state.count):
            ends[members[place]] += length * direction[place]
            pulls[members[place]] *= 1 - length
        if blocking < 0:
            break
        ends[members[blocking]] = 0.0
        _remove(face, stride, blocking)
        cost += 2 * state.count**2
    change = 0.0
    for j in range(len(coef)):
        if ends[j] != coef[j]:
            change += change_by(quadratic, j, quadratic.slopes[j], ends[j])
            move(quadratic, j, ends[j])
    return change, cost


@step
def _append(quadratic: Quadratic, face: Face, j: int) -> None:
    state, stride, column = face.state[0], quadratic.stride, face.work
    count, row = state.count, tail(quadratic.gram, j * stride)
    for place in range(count):
        column[place] = row[face.members[place]]
    _forward(face, stride, column)
    own = quadratic.diagonal[j] + state.l2 * quadratic.factors[j] ** 2
    rest = max(own - dot(column, column, count), 0.0)
    column[count] = math.sqrt(rest + _JITTER * own + 1e-300)
    for place in range(count + 1):
        face.upper[place * stride + count] = column[place]
    face.members[count], face.is_member[j], state.count = j, 1, count + 1


@step
def _remove(face: Face, stride: int, place: int) -> None:
    """Close the gap that its column leaves, and rotate the rows below back into a triangle."""
    state = face.state[0]
    face.is_member[face.members[place]], state.count = 0, state.count - 1
    for i in range(state.count + 1):
        row = tail(face.upper, i * stride)
        for at in range(max(place, i - 1), state.count):
            row[at] = row[at + 1]
        if i <= place:
            continue
        above, below = tail(face.upper, (i - 1) * (stride + 1)), tail(row, i - 1)
        length = math.hypot(above[0], below[0])
        cosine, sine = above[0] / length, below[0] / length
        for at in range(state.count - i + 1):
            first, second = above[at], below[at]
            above[at], below[at] = cosine * first + sine * second, cosine * second - sine * first
        face.members[i - 1] = face.members[i]


@step
def _forward(face: Face, stride: int, vector: Floats) -> None:
    count = face.state[0].count
    for i in range(count):
        row = tail(face.upper, i * (stride + 1))
        vector[i] /= row[0]
        add_scaled(tail(vector, i + 1), -vector[i], tail(row, 1), count - i - 1)


@step
def _backward(face: Face, stride: int, vector: Floats) -> None:
    count = face.state[0].count
    for i in range(count - 1, -1, -1):
        row = tail(face.upper, i * (stride + 1))
        vector[i] = (vector[i] - dot(tail(row, 1), tail(vector, i + 1), count - i - 1)) / row[0]
