"""Marginal likelihoods, and the mass of point nulls and regions."""
