"""Minimising a convex loss of a linear prediction, plus a penalty."""
