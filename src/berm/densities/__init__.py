"""Log densities on unconstrained coordinates: all that a sampler or an integral sees of a model."""
