"""Meta-analysis of diagnostic test accuracy."""
