"""The No-U-Turn sampler on a differentiable density."""
