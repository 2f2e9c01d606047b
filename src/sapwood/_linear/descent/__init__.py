"""Gradient descent: stochastic, and as the textbook has it."""
