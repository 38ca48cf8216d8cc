"""Blocked Gibbs sampling of a Gaussian mixed model, for designs whose collapsed density is too costly."""
