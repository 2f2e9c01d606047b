"""The packed format, and all that reads it. Boosters use it too."""
