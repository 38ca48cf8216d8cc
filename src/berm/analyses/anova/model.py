"""One model of the default ANOVA (Rouder, Morey, Speckman and Province 2012), as a density over each term's log g."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from berm.analyses.anova.design import AnovaDesign
from berm.analyses.anova.terms import Term, Terms, term_name
from berm.analyses.simple.inputs import read_number, read_width
from berm.arrays import Array, chunks
from berm.densities import linalg
from berm.densities.base import LogDensity, finite_or_zero
from berm.densities.collapsed.elimination import Covariance, Elimination, Factorisation
from berm.densities.collapsed.products import Factor
from berm.errors import DataError, listed
from berm.evidence.estimates import LogEstimate
from berm.evidence.quasi import Quadrature


@dataclass(frozen=True)
class Scales:
    """The Cauchy priors' scales, in residual sds."""

    fixed: float = 0.5
    random: float = 1.0
    covariates: float = 0.354
    terms: Mapping[Term, float] = field(default_factory=dict)  # in place of `fixed`

    def __post_init__(self) -> None:
        scales = {"r_fixed": self.fixed, "r_random": self.random, "r_covariates": self.covariates}
        scales |= {f"r_terms['{term_name(term)}']": scale for term, scale in self.terms.items()}
        for argument, scale in scales.items():
            read_width(argument, read_number(argument, scale), {})


class ModelDraws(NamedTuple):
    """In the outcome's units, with the draws on the last axis."""

    intercept: Array
    coefficients: dict[Term, Array]  # on `design.columns(term)`; a covariate's is its slope
    sigma: Array
    fitted: Array | None  # (rows, draws), the subjects' effects included


class GModel(LogDensity):
    """Its integral is the marginal likelihood, up to a factor that all models of the data share."""

    def __init__(self, design: AnovaDesign, terms: Terms, scales: Scales) -> None:
        self.design, rows = design, len(design.y)
        self.factor_terms = [term for term in terms if term[0] not in design.covariates]
        self.covariates = [term[0] for term in terms if term[0] in design.covariates]
        fixed = [design.columns(term) for term in self.factor_terms]
        random = [design.columns(term) for term in design.subject_terms]
        widths = [scales.random] * len(random) + [scales.terms.get(term, scales.fixed) for term in self.factor_terms]
        if self.covariates:  # Zellner's prior is a plain one on orthonormal columns
            x = design.frame[self.covariates].to_numpy(float)
            orthonormal, self.triangle = np.linalg.qr((x - x.mean(axis=0)) / math.sqrt(rows))
            fixed.append(orthonormal * math.sqrt(rows))
            widths.append(scales.covariates)
        self.rates = np.square(widths) / 2
        owners = np.repeat(np.arange(len(widths)), [block.shape[1] for block in (*random, *fixed)])
        self.random_owners, self.fixed_owners = owners[owners < len(random)], owners[owners >= len(random)]
        self.columns = np.column_stack([np.ones(rows), *fixed, (design.y - design.y.mean()) / design.y.std()])
        subjects = design.participants
        self.factors = [Factor(subjects, np.hstack(random), subjects.max() + 1, independent=True)] if random else []
        self.elimination = Elimination(self.factors, self.columns)
        self._check_residuals(terms)
        # Either the residual or the terms can take up the variation, and each can make a mode.
        self.starts = np.log(2 * self.rates) + np.array([[0.0], [6.0]])
        self.scale_axes = list(range(len(widths)))
        # The subjects' effects can take up a fixed effect of any size.
        self.optional = self.scale_axes[len(random) :] if random else []
        self.cost = self.elimination.cost + 1e-7 * len(widths)

    def _check_residuals(self, terms: Terms) -> None:
        """An exact fit with degrees of freedom to spare has an infinite marginal likelihood."""
        products, size, rows = self.elimination.products, self.elimination.columns, len(self.columns)
        within = products.within.reshape(size, size)
        within = within + np.triu(within, 1).T
        values, vectors = np.linalg.eigh(within[:-1, :-1])
        kept = values > 1e-10 * rows
        residual = within[-1, -1] - np.sum((within[-1, :-1] @ vectors[:, kept]) ** 2 / values[kept])
        used = kept.sum() + self.elimination.counts @ np.count_nonzero(np.diagonal(products.roots, 0, 1, 2), axis=1)
        if used < rows and residual <= 1e-12 * within[-1, -1] + 1e-26 * rows:
            sources = [*map(term_name, terms), *[str(self.design.subject)] * bool(self.factors)]
            raise DataError(
                f"'{self.design.dv}' is an exact function of {listed(sources)}, so there is no residual variation and "
                "no Bayes factor. Check for repeated rows, or for a column of means in place of the observations."
            )

    def _factorise(self, x: Array) -> Factorisation:
        size = self.elimination.columns
        prior, fixed = np.zeros((len(x), size, size)), np.arange(1, size - 1)
        prior[:, fixed, fixed] = np.exp(-x[:, self.fixed_owners])
        covariance = Covariance.diagonal(np.exp(x.T[self.random_owners] / 2))
        return self.elimination.factorise([covariance] * len(self.factors), prior)

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            # An inverse gamma prior with shape 1/2 on each g
            result = np.sum(np.log(self.rates / np.pi) / 2 - x / 2 - self.rates * np.exp(-x), axis=1)
            result -= x[:, self.fixed_owners].sum(axis=1) / 2
            for part in chunks(len(x), self.elimination.cells, 400_000):
                factorised = self._factorise(x[part])
                logs = np.log(np.diagonal(factorised.dense, 0, 1, 2))
                result[part] -= (
                    factorised.log_det / 2 + logs[:, :-1].sum(axis=1) + (len(self.columns) - 1) * logs[:, -1]
                )
        return finite_or_zero(result)

    def evidence(self, error: float, rng: np.random.Generator) -> LogEstimate:
        return Quadrature(self, rng, self.optional).integral(error)

    def draws(self, count: int, rng: np.random.Generator, fitted: bool = False) -> ModelDraws:
        """From the posterior. `fitted` costs memory in proportion to rows times draws."""
        design, unit = self.design, self.design.y.std()
        factorised = self._factorise(Quadrature(self, rng, self.optional).resampled(count))
        u = factorised.dense
        sigma = u[:, -1, -1] / np.sqrt(rng.chisquare(len(design.y) - 1, count))
        beta = linalg.solve(u[:, :-1, :-1], u[:, :-1, -1].T + sigma * rng.standard_normal((u.shape[1] - 1, count)))
        means = None
        if fitted:
            means = self.columns[:, :-1] @ beta
            white = np.vstack([beta, -np.ones(count)]) / sigma
            for i, effects in self.elimination.draw_effects(factorised, white, rng.standard_normal).items():
                means += self.factors[i].matrix() @ effects.reshape(-1, count) * sigma
            means = design.y.mean() + unit * means
        blocks = [unit * beta[1:][self.fixed_owners == owner] for owner in np.unique(self.fixed_owners)]
        coefficients = dict(zip(self.factor_terms, blocks, strict=False))
        if self.covariates:
            slopes = np.linalg.solve(self.triangle, blocks[-1])
            coefficients |= {(name,): slope[None] for name, slope in zip(self.covariates, slopes, strict=True)}
        return ModelDraws(design.y.mean() + unit * beta[0], coefficients, unit * sigma, means)
