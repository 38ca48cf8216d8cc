"""Default Bayes factors for one effect: t-tests and correlations."""
