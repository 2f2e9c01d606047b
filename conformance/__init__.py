"""scikit-learn's own tests, with sapwood's classes in place of its own: `python -m conformance`."""
