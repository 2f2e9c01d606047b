"""Boosting with exact trees."""
