"""Data to matrices, contrasts and group indices, replayed unchanged on new data."""
