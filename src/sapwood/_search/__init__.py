"""Many fits that share their work: cross-validation and searches."""
