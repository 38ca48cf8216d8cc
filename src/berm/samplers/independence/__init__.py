"""Independence sampling from a proposal that is adapted by importance sampling."""
