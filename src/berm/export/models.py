"""A fit's model in PyMC or Bambi."""

from typing import TYPE_CHECKING

from berm.errors import BermError
from berm.export.pymc.quiet import quiet
from berm.model.posterior import Posterior
from berm.model.spec import ModelSpec

if TYPE_CHECKING:
    import bambi
    import pymc


def to_pymc(fit: Posterior) -> "pymc.Model":
    """The fit's model as a `pymc.Model`, with brms's variable names and the response observed as `y`.

    `brm(..., empty=True)` gives a fit to export without sampling first.
    """
    spec = _spec(fit)
    with quiet():
        from berm.export.pymc.model import model_to_export

        return model_to_export(spec)


def to_bambi(fit: Posterior) -> "bambi.Model":
    """The fit's model as a built `bambi.Model` with the same posterior, on berm's numeric design columns.

    Variables have brms's names, except that the effects of each varying coefficient are `r_<group>__<coef>`.
    """
    spec = _spec(fit)
    with quiet():
        from berm.export.bambi.model import model_to_export

        return model_to_export(spec)


def _spec(fit: Posterior) -> ModelSpec:
    if not isinstance(fit, Posterior):
        raise BermError(
            f"Expected a fit from brm(), not {type(fit).__name__}. brm(..., empty=True) skips the sampling."
        )
    fit.check_one_data_set("An exported model")
    return fit.spec
