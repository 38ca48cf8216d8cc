"""A model in PyMC, Bambi or NumPyro, and sampling it there."""
