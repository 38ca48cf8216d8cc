"""brms-style Bayesian mixed models, meta-analysis and Bayes factors."""

from berm import datasets
from berm.display.evidence import bayes_factor, prior_sensitivity
from berm.display.hypothesis import hypothesis
from berm.display.plots import forest, mcmc_plot, plot_prior, pp_check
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
from berm.inference.comparison import post_prob
from berm.inference.diagnostics import diagnostics
from berm.inference.draws import as_draws_df
from berm.inference.estimates import VarCorr, coef, fixef, posterior_summary, prior_summary, ranef
from berm.inference.evidence import marginal_likelihood
from berm.inference.hypotheses.verdict import evidence_label
from berm.inference.indices import p_direction, rope
from berm.inference.predict import log_lik, posterior_epred, posterior_linpred, posterior_predict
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
    "bayes_factor",
    "bf",
    "brm",
    "brmsfamily",
    "coef",
    "datasets",
    "diagnostics",
    "evidence_label",
    "fixef",
    "forest",
    "gaussian",
    "get_prior",
    "hypothesis",
    "log_lik",
    "lognormal",
    "marginal_likelihood",
    "mcmc_plot",
    "model_matrix",
    "p_direction",
    "plot_prior",
    "post_prob",
    "posterior_epred",
    "posterior_linpred",
    "posterior_predict",
    "posterior_summary",
    "pp_check",
    "prior",
    "prior_sensitivity",
    "prior_summary",
    "ranef",
    "rope",
    "to_bambi",
    "to_pymc",
]
