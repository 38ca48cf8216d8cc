"""Text to syntax trees, for model formulas, priors and hypotheses. Nothing is passed to `eval`."""
