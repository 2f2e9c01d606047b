"""Model to file and back."""
