"""brms-style Bayesian mixed models, meta-analysis and Bayes factors."""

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
from berm.inference.draws import as_draws_df
from berm.priors.prior import prior
