import os
import signal

# A shell's background job ignores Ctrl-C, and the tests that interrupt an endless fit would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["MPLBACKEND"] = "agg"


def pytest_configure(config):
    # `compare` outlives an error in its report, which must still fail any test that meets one.
    config.addinivalue_line("filterwarnings", "error:The report could not be made")
