"""What a model says about a grid of predictor values: marginal means, slopes and conditional effects."""
