"""Boosting with trees on binned columns."""
