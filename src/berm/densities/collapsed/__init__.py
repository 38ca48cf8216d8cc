"""Gaussian linear mixed models with coefficients and group effects integrated out."""
