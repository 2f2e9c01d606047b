"""Sapwood and its peers, side by side: `python -m benchmarks SUITE...`.

A suite is a module of this package with a list `CASES` of `benchmarks.cases.Case`.
"""
