"""Every estimator and function beside scikit-learn's, on tables of every shape and form."""
