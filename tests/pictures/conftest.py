import warnings

import pytest
from matplotlib import pyplot, rcParams


@pytest.fixture(autouse=True)
def every_figure_draws_cleanly_and_leaves_the_settings_alone():
    pyplot.figure()  # picks the backend, which is a setting
    pyplot.close("all")
    before = dict(rcParams)
    yield
    with warnings.catch_warnings(action="error"):
        for number in pyplot.get_fignums():
            pyplot.figure(number).canvas.draw()
    pyplot.close("all")
    assert dict(rcParams) == before
