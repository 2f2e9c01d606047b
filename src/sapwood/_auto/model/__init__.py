"""The model that is saved: plain arrays, from raw rows to predictions and reasons."""
