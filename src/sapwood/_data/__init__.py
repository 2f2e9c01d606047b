"""Prepared data: what learners take in place of the user's table."""
