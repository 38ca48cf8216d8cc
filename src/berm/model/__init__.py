"""The resolved model and its posterior draws."""
