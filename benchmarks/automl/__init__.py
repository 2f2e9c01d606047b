"""`compare` beside AutoGluon, FLAML and CatBoost: the error on held-out rows of real tables."""
