"""Many copies of one model, each on a sample of the rows and columns."""
