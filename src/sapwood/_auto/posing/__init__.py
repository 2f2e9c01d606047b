"""From the user's table and options to numbers. No learner is imported yet."""
