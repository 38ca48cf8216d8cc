"""Meta-analysis of effect sizes."""
