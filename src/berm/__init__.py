"""brms-style Bayesian mixed models, meta-analysis and Bayes factors."""

from berm import datasets
from berm.display.hypothesis import hypothesis
from berm.display.plots import forest, mcmc_plot, pp_check
from berm.engines.export import to_bambi, to_pymc
from berm.errors import (
    BermError,
    BermWarning,
    ConvergenceWarning,
    DataError,
    FormulaError,
    PriorError,
    UnsupportedError,
)
from berm.families import brmsfamily, gaussian, lognormal
from berm.fit import Fit, brm, get_prior, model_matrix
from berm.formula.model import bf
from berm.inference.diagnostics import diagnostics
from berm.inference.draws import as_draws_df
from berm.inference.estimates import VarCorr, coef, fixef, posterior_summary, prior_summary, ranef
from berm.inference.evidence import marginal_likelihood
from berm.inference.predict import posterior_predict
from berm.priors.prior import prior

__all__ = [
    "BermError",
    "BermWarning",
    "ConvergenceWarning",
    "DataError",
    "Fit",
    "FormulaError",
    "PriorError",
    "UnsupportedError",
    "VarCorr",
    "as_draws_df",
    "bf",
    "brm",
    "brmsfamily",
    "coef",
    "datasets",
    "diagnostics",
    "fixef",
    "forest",
    "gaussian",
    "get_prior",
    "hypothesis",
    "lognormal",
    "marginal_likelihood",
    "mcmc_plot",
    "model_matrix",
    "posterior_predict",
    "posterior_summary",
    "pp_check",
    "prior",
    "prior_summary",
    "ranef",
    "to_bambi",
    "to_pymc",
]
