"""File to typed columns."""
