"""Prior distributions, and matching them to parameters."""
