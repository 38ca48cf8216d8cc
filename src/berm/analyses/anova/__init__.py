"""ANOVA by default Bayes factors, as in JASP."""
