"""The same model on fewer rows, for cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

from berm.arrays import Array
from berm.design.design import column_centres
from berm.design.replay import subset
from berm.inference.diagnostics import warn_if_unconverged
from berm.inference.fitting import run
from berm.model.checks import check_identified
from berm.model.posterior import Posterior


def refit(fit: Posterior, rows: Sequence[int] | Array) -> Posterior:
    """Fit these positions of the fitted rows, with priors, codings and transforms as they are."""
    fit.check_one_data_set("A refit")
    design = subset(fit.spec.design, rows)
    spec = replace(fit.spec, design=replace(design, centres=column_centres(design.x, design.predictors)))
    check_identified(spec)
    backend, draws = run(spec, fit.sampling, fit.requested_backend)
    refitted = replace(fit, spec=spec, backend=backend, sampled=draws)
    warn_if_unconverged(refitted)
    return refitted
