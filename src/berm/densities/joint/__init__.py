"""The density of all parameters and effects of any regression model, with its gradient."""
