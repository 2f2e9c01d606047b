"""How `compare` shares its time between machines, with no real cluster to blur the moments."""

from collections import deque

import pytest
from compare_tables import FEW, posed, scores, signal

from sapwood._auto.clock import Clock
from sapwood._auto.run import run_comparison


class TwoMachines:
    """Units end in the order of sending, and `alter(place, finish)` says how."""

    n_machines = threads = 2

    def __init__(self, alter):
        self.alter = alter

    def map(self, work, shared, units, on_done):
        running, n_done = deque(), 0
        while True:
            while len(running) < 2 and (unit := next(units, None)) is not None:
                running.append(unit)
            if not running:
                return
            unit = running.popleft()
            on_done(unit, self.alter(n_done, work(shared, unit)))
            n_done += 1


def test_compiles_side_by_side_cost_no_time_and_earn_none():
    def compile_for_an_hour(place, finish):
        if place == 0:
            clock._start -= 3600
            clock._made_at -= 3600
        return finish._replace(compiling=3600 if place < 2 else 0)

    clock, problem = Clock(600), posed(signal(), models=FEW)
    result = run_comparison(problem, None, clock, TwoMachines(compile_for_an_hour))
    assert set(FEW) <= set(scores(result))
    assert clock.now() > 0


def test_another_model_is_tried_if_the_needed_one_comes_to_nothing():
    def fail_at_first(place, finish):
        return finish if place else finish._replace(entry=None)

    problem = posed(signal(), models=FEW)
    result = run_comparison(problem, None, Clock(1e-6), TwoMachines(fail_at_first))
    assert set(FEW) & set(scores(result))


@pytest.mark.parametrize("failure", [ConnectionError, ChildProcessError])
def test_a_cluster_that_fails_before_any_model_is_an_error(failure):
    def fail(*_):
        raise failure

    with pytest.raises(failure):
        run_comparison(posed(signal(), models=FEW), None, Clock(None), TwoMachines(fail))
