"""Any file or frame as a `Sheet`: names, and cells in batches."""
