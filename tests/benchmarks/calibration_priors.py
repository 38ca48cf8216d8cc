"""Models whose parameters are drawn from their priors, simulated and scored with NumPy and SciPy alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from berm import brm, cfa, prior
from berm.samplers.gibbs import sampler as gibbs


class Simulated(NamedTuple):
    fit: Callable  # takes a seed
    truth: dict  # by berm's names
    log_likelihood: Callable  # of such a dictionary, whose values have an axis of draws or none


def _rows(family, eta, values, se):
    match family:
        case "bernoulli":
            return stats.bernoulli(special.expit(eta))
        case "poisson":
            return stats.poisson(np.exp(eta))
    return stats.norm(eta, np.asarray(values["sigma"])[..., None] if se is None else se)


@dataclass(frozen=True)
class Mixed:
    """`y ~ x + (1 | g)`. Each number from `b` to `sd` is the scale of a normal prior, in multiples of `unit`."""

    levels: int
    rows: int  # in a level
    family: str = "gaussian"
    b: float = 1.0  # 0 leaves x out
    intercept: float = 1.0
    sd: float = 1.0
    lkj: float = 0.0  # other than 0, for `(x | g)`
    items: bool = False  # for a crossed `(1 | h)`
    known_se: bool = False
    unit: float = 1.0
    backend: str = "auto"

    def __call__(self, rng):
        unit, count = self.unit, self.levels * self.rows
        g, h, x = np.arange(count) // self.rows, np.arange(count) % self.rows, rng.normal(size=count)
        x -= x.mean()  # the intercept's prior is on its value at the mean
        se = unit * rng.uniform(0.1, 0.4, count) if self.known_se else None
        truth = {"b_Intercept": rng.normal(0, self.intercept * unit)}
        priors = [
            prior(f"normal(0, {self.intercept * unit})", "Intercept"),
            prior(f"normal(0, {self.sd * unit})", "sd"),
        ]
        if self.b:
            truth["b_x"] = rng.normal(0, self.b * unit)
            priors.append(prior(f"normal(0, {self.b * unit})"))
        if self.family == "gaussian" and se is None:
            truth["sigma"] = abs(rng.normal(0, unit))
            priors.append(prior(f"normal(0, {unit})", "sigma"))
        terms = [("g", "Intercept", g, 1.0, first := rng.normal(size=self.levels))]
        if self.lkj:
            cor = truth["cor_g__Intercept__x"] = 2 * rng.beta(self.lkj, self.lkj) - 1
            terms.append(("g", "x", g, x, cor * first + np.sqrt(1 - cor**2) * rng.normal(size=self.levels)))
            priors.append(prior(f"lkj({self.lkj})", "cor"))
        if self.items:
            terms.append(("h", "Intercept", h, 1.0, rng.normal(size=self.rows)))
        for group, coef, _, _, standard in terms:
            sd = truth[f"sd_{group}__{coef}"] = abs(rng.normal(0, self.sd * unit))
            truth |= {f"r_{group}[{level},{coef}]": sd * z for level, z in enumerate(standard)}

        def rows(values):
            eta = np.multiply.outer(values["b_Intercept"], np.ones(count)) + np.multiply.outer(values.get("b_x", 0), x)
            for group, coef, codes, column, _ in terms:
                eta += np.stack([values[f"r_{group}[{level},{coef}]"] for level in codes], axis=-1) * column
            return _rows(self.family, eta, values, se)

        def log_likelihood(values):
            return (rows(values).logpdf if self.family == "gaussian" else rows(values).logpmf)(y).sum(axis=-1)

        y = rows(truth).rvs(count, random_state=rng)
        data = {"y": y, "x": x, "g": g, "h": h} | ({"se": se} if self.known_se else {})
        formula = f"y{' | se(se)' * self.known_se} ~ {'x' if self.b else 1} + ({'x' if self.lkj else 1} | g)"
        formula += " + (1 | h)" * self.items

        def fit(seed):
            if self.backend == "gibbs":
                return _by_gibbs(brm(formula, data, prior=priors, seed=seed, iter=500, empty=True))
            return brm(formula, data, self.family, priors, seed=seed, silent=2, cores=1, backend=self.backend)

        return Simulated(fit, truth, log_likelihood)


def _by_gibbs(model):
    """`brm` takes this sampler only for models too large to fit 500 times."""
    rng = np.random.default_rng(model.sampling.seed)
    return replace(model, sampled=gibbs.sample(model.spec, model.sampling, rng, lambda done: None))


def one_factor(rng, count=100, indicators=("x1", "x2", "x3", "x4")):
    """With the first loading fixed at 1, and with intercepts."""
    truth = {f"f=~{name}": rng.normal(1, 0.3) for name in indicators[1:]}
    truth |= {f"{name}~1": rng.normal() for name in indicators}
    truth |= {f"{name}~~{name}": rng.lognormal(-0.3, 0.3) ** 2 for name in ("f", *indicators)}
    priors = [prior("normal(1, 0.3)", "loading"), prior("normal(0, 1)", "Intercept")]
    priors.append(prior("lognormal(-0.3, 0.3)", "sd"))

    def moments(values):
        def stacked(pattern):
            return np.stack(np.broadcast_arrays(*(values.get(pattern.format(n), 1.0) for n in indicators)), axis=-1)

        scaled = stacked("f=~{0}") * np.sqrt(values["f~~f"])[..., None]
        unique = stacked("{0}~~{0}")[..., None] * np.eye(len(indicators))
        return stacked("{0}~1"), scaled[..., None] * scaled[..., None, :] + unique

    def log_likelihood(values):
        mean, covariance = moments(values)
        residuals = y - mean[..., None, :]
        squares = np.sum(residuals @ np.linalg.inv(covariance) * residuals, axis=(-2, -1))
        return -(squares + count * np.linalg.slogdet(covariance)[1]) / 2

    y = rng.multivariate_normal(*moments(truth), count)
    model, data = f"f =~ {' + '.join(indicators)}", dict(zip(indicators, y.T, strict=True))
    return Simulated(
        lambda seed: cfa(model, data, meanstructure=True, prior=priors, seed=seed, silent=2), truth, log_likelihood
    )


_META = {"rows": 1, "b": 0, "sd": 0.5, "known_se": True}
MODELS = {
    "two-studies": Mixed(2, **_META),
    "three-studies": Mixed(3, **_META),
    "sd-near-zero": Mixed(10, 4, sd=1e-3),
    "one-row-a-group": Mixed(20, 1),
    "cor-near-one": Mixed(10, 5, lkj=0.3),
    "times-1e-6": Mixed(6, 4, unit=1e-6),
    "times-1e6": Mixed(6, 4, unit=1e6),
    "bernoulli": Mixed(8, 4, "bernoulli", b=3),
    "poisson-one-row": Mixed(12, 1, "poisson", b=0),
    "cfa": one_factor,
    "gibbs": Mixed(12, 10, lkj=1, items=True, backend="gibbs"),
    "pymc-three-studies": Mixed(3, **_META, backend="pymc"),
    "pymc-slopes-1e6": Mixed(10, 5, lkj=0.3, unit=1e6, backend="pymc"),
    "pymc-bernoulli": Mixed(8, 4, "bernoulli", b=3, backend="pymc"),
}
