"""Draws from the proper priors of a fit made with `sample_prior="yes"`."""

from collections.abc import Sequence

import numpy as np

from berm.arrays import Array
from berm.engines.prior import draw_some
from berm.model.posterior import Posterior
from berm.model.spec import cor_name, cor_pairs, sd_name


def prior_parameters(fit: Posterior) -> dict[str, Array]:
    """Draws, (chain, draw), under the posterior's names. A variable that rests on a flat prior is left out."""
    if fit.sample_prior != "yes":
        return {}
    if "prior draws" not in fit.cache:
        fit.cache["prior draws"] = _draw(fit)
    return fit.cache["prior draws"]


def prior_variables(fit: Posterior) -> dict[str, Array]:
    """The same draws under brms's `prior_` names."""
    return {shown: prior_parameters(fit)[name] for shown, name in prior_names(fit).items()}


def prior_names(fit: Posterior) -> dict[str, str]:
    """The parameter behind each name: `prior_b` for a class with one prior, else `prior_b_x`. Constants have none."""
    if not (draws := prior_parameters(fit)):
        return {}
    spec = fit.spec
    specific = {(prior.class_, prior.group) for prior in spec.priors.stated if prior.coef}
    names = {"Intercept": "Intercept", "sigma": "sigma"}

    def add(members: Sequence[str], shared_name: str, shared: bool) -> None:
        names.update(dict.fromkeys(members[:1], shared_name) if shared else {name: name for name in members})

    add([name for name in spec.coefficients if name != "Intercept"], "b", ("b", "") not in specific)
    for group in spec.design.groupings:
        sds = [sd_name(group, i) for i in range(len(group.coefs))]
        add(sds, f"sd_{group.name}", ("sd", group.name) not in specific)
        # A correlation's prior depends on the size of its block.
        sizes = {len(block) for block in group.blocks} - {1}
        add([cor_name(group, i, j) for i, j in cor_pairs(group)], f"cor_{group.name}", len(sizes) == 1)
    constants = {name for name, prior in spec.distributions.items() if prior.is_constant}
    return {f"prior_{shown}": name for name, shown in names.items() if name in draws and name not in constants}


def _draw(fit: Posterior) -> dict[str, Array]:
    spec = fit.spec
    proper = [name for name, prior in spec.distributions.items() if prior.is_proper] + list(spec.cors)
    drawn = draw_some(spec, proper, fit.ndraws, fit.rng("prior draws"))
    draws = {name: drawn[name].reshape(fit.sampling.chains, -1) for name in proper}
    shifts = {spec.coefficients[i]: spec.design.centres[i] for i in np.flatnonzero(spec.design.centres)}
    if draws.keys() >= {"Intercept", *shifts}:
        draws["b_Intercept"] = draws["Intercept"] - sum(centre * draws[name] for name, centre in shifts.items())
    return draws
