"""Data files in, and fits in and out."""
