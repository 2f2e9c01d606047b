"""The portfolio, fitted on shared folds for as long as the time allows."""
