"""Many fits at once: over subsets, outcomes, models, imputed data sets and simulated studies."""
