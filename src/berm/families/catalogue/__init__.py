"""One module a family, with the parameterisation that it has in brms."""
