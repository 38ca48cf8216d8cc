"""Whole analyses, built on `brm` and its engines."""
