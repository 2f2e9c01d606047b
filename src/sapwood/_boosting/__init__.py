"""Gradient boosting: one loop and one set of losses, over exact trees or histogram trees."""
