import os
import signal

# A shell's background job ignores Ctrl-C, and the tests that interrupt an endless fit would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["MPLBACKEND"] = "agg"
