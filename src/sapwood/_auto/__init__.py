"""The `compare` workflow: a table in, the best model and its score out."""
