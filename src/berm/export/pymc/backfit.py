"""A rough fit of a Gaussian linear mixed model, and what its data say of each group effect."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from berm.arrays import Array
from berm.model.names import sd_name
from berm.model.spec import ModelSpec
from berm.priors.distributions import Distribution

_OFFSETS = np.concatenate([-np.geomspace(1e-4, 1e3, 120), [0], np.geomspace(1e-4, 1e3, 120)])
_PRIOR_AREAS = np.concatenate([[1e-6, 1e-3], np.linspace(0.02, 0.98, 13), [1 - 1e-3, 1 - 1e-6]])


@dataclass(frozen=True)
class Parent:
    """One effect of a grouping that contains another, whose scores fall as this effect rises above its estimate."""

    grouping: int
    coef: int
    levels: Array  # for each inner level, the one that it lies in
    estimates: Array  # by inner level
    slopes: Array  # (inner level, inner coef)


@dataclass(frozen=True)
class GroupLikelihood:
    """A rough log-likelihood of each effect u: (score - slopes @ (beta - start)) u - information u² / 2."""

    information: Array  # (level, coef)
    score: Array  # (level, coef)
    slopes: Array  # (level, coef, one of the coefficients and then the auxiliaries)
    parents: tuple[Parent, ...] = ()


@dataclass(frozen=True, eq=False)
class Rows:
    """The columns of `x` go with the spec's coefficients and then, if there are more, its auxiliaries."""

    x: Array
    y: Array
    z: Sequence[Array]
    codes: Sequence[Array]
    known_variance: Array  # sigma² is added, if the spec `is_gaussian` and has one


class Backfit:
    """Sets each parameter, unless it is `held`, in turn to its median given the others. Correlations are ignored."""

    def __init__(
        self,
        spec: ModelSpec,
        rows: Rows,
        values: dict[str, float],
        effects: Sequence[Array],
        held: Collection[str] = (),
    ) -> None:
        self.spec, self.values, self.effects, self.held = spec, dict(values), list(effects), held
        self.x, self.z, self.codes, self.known_variance = rows.x, rows.z, rows.codes, rows.known_variance
        self.names = (*spec.coefficients, *spec.auxiliaries)[: self.x.shape[1]]
        self.fits_sigma = spec.is_gaussian and spec.has_sigma
        self.sd_names = [[sd_name(g, k) for k in range(len(g.coefs))] for g in spec.design.groupings]
        self.covariances = [np.zeros((*u.shape, u.shape[1])) for u in effects]
        self.residuals = rows.y - self.x @ np.array([values[name] for name in self.names])
        for z, codes, u in zip(self.z, self.codes, effects, strict=True):
            self.residuals -= np.einsum("ik,ik->i", z, u[codes])

    @property
    def weights(self) -> Array:
        return np.ones(len(self.x)) / (self.known_variance + (self.values["sigma"] ** 2 if self.fits_sigma else 0))

    def sweep(self) -> None:
        for name, column in zip(self.names, self.x.T, strict=True):
            if name not in self.held:
                self._update_coefficient(name, column)
        uncertainty = sum(self._update_grouping(g) for g in range(len(self.effects)))
        if self.fits_sigma:
            self._update_sigma(self.residuals**2 + uncertainty)

    def solve_coefficients(self) -> None:
        """All at once, since one at a time is slow where they are correlated. Each prior counts as a normal one."""
        priors = {i: self.spec.distributions[name] for i, name in enumerate(self.names) if name not in self.held}
        priors = {i: d for i, d in priors.items() if not d.is_constant}
        x, old = self.x[:, list(priors)], np.array([self.values[self.names[i]] for i in priors])
        table = [(d.lower, d.upper, *((d.median, d.spread**-2) if d.is_proper else (0, 0))) for d in priors.values()]
        lower, upper, centres, pulls = np.reshape(table, (-1, 4)).T
        precision = x.T * self.weights @ x + np.diag(pulls)
        score = x.T @ (self.weights * self.residuals) + pulls * (centres - old)
        norms = np.sqrt(np.diag(precision)) + 1e-150
        move = np.linalg.lstsq(precision / np.outer(norms, norms), score / norms)[0] / norms
        move = np.clip(move, (lower - old) / 2, (upper - old) / 2)
        self.residuals -= x @ move
        self.values |= {self.names[i]: float(value) for i, value in zip(priors, old + move, strict=True)}

    def _update_coefficient(self, name: str, column: Array) -> None:
        weighted = self.weights * column
        precision = weighted @ column
        estimate = self.values[name] + (weighted @ self.residuals / precision if precision else 0)
        prior, error = self.spec.distributions[name], reciprocal_root(precision)
        value = grid_median(prior, lambda b: -precision * (b - estimate) ** 2 / 2, estimate, error)
        self.residuals -= column * (value - self.values[name])
        self.values[name] = value

    def _update_sigma(self, squares: Array) -> None:
        rows = 1
        if not self.known_variance.any():
            rows, squares = len(squares), squares.mean(keepdims=True)
        self.values["sigma"] = _sd_median(
            self.spec.distributions["sigma"], squares, self.known_variance, self.values["sigma"], rows
        )

    def _update_grouping(self, g: int) -> Array:
        """Returns the variance that the effects' uncertainty adds to each row."""
        z, codes = self.z[g], self.codes[g]
        precision, score = self._cross_products(g)
        for k, name in enumerate(self.sd_names[g]):
            estimates, noise = self._estimates(g, k, precision, score)
            self.values[name] = _sd_median(self.spec.distributions[name], estimates**2, noise, self.values[name])
        covariance = _covariance(precision, self._sds(g))
        effects = np.einsum("jkm,jm->jk", covariance, score)
        self.residuals -= np.einsum("ik,ik->i", z, (effects - self.effects[g])[codes])
        self.effects[g], self.covariances[g] = effects, covariance
        return np.einsum("ik,ikm,im->i", z, covariance[codes], z).clip(0)

    def _sds(self, g: int) -> Array:
        return np.array([self.values[name] for name in self.sd_names[g]])

    def _level_sums(self, g: int, columns: Array) -> Array:
        """Weighted sums within levels, (level, column)."""
        weights = self.weights
        return np.column_stack([np.bincount(self.codes[g], weights * column) for column in columns.T])

    def _cross_products(self, g: int) -> tuple[Array, Array]:
        """For each level, Z'WZ and Z'Wr, where r is what the other terms leave of the response."""
        z = self.z[g]
        precision = np.stack([self._level_sums(g, z * column[:, None]) for column in z.T], axis=1)
        score = self._level_sums(g, z * self.residuals[:, None]) + np.einsum("jkm,jm->jk", precision, self.effects[g])
        return precision, score

    def _estimates(self, g: int, k: int, precision: Array, score: Array) -> tuple[Array, Array]:
        """Each level's unshrunk effect `k` and its sampling variance, with the level's other effects integrated out."""
        sds = self._sds(g)
        sds[k] = 0
        overlap = np.einsum("jm,jmn->jn", precision[:, k], _covariance(precision, sds))
        information = precision[:, k, k] - (overlap * precision[:, k]).sum(axis=1)
        noise = np.divide(1, information, out=np.full(len(score), np.inf), where=information > 0)
        return (score[:, k] - (overlap * score).sum(axis=1)) * np.where(information > 0, noise, 0), noise

    def likelihoods(self) -> tuple[GroupLikelihood, ...]:
        """A grouping inside one with a known covariance is taken given that one's effects.

        How much of a coefficient such effects absorb changes too much with their sd for fixed slopes to follow it.
        """
        groupings = self.spec.design.groupings
        known = [g for g, grouping in enumerate(groupings) if grouping.cov is not None]
        uptakes: dict[tuple[int, ...], tuple[Array, ...]] = {}
        result = []
        for g in range(len(groupings)):
            given = tuple(outer for outer in known if g not in known and self._parents(g, outer) is not None)
            if given not in uptakes:
                uptakes[given] = self._uptake(given)
            result.append(self._likelihood(g, uptakes[given][g], given))
        return tuple(result)

    def _parents(self, inner: int, outer: int) -> Array | None:
        """The outer level of each inner one, if the groupings are nested."""
        parents = np.zeros(len(self.effects[inner]), int)
        parents[self.codes[inner]] = self.codes[outer]
        return parents if inner != outer and (parents[self.codes[inner]] == self.codes[outer]).all() else None

    def _likelihood(self, g: int, uptake: Array, given: Sequence[int]) -> GroupLikelihood:
        """Takes the prior back out of the fitted effects."""
        precision, score = self._cross_products(g)
        sds = self._sds(g)
        information, posterior = np.zeros_like(score), np.zeros_like(score)
        for k in np.flatnonzero(sds).tolist():
            noise = self._estimates(g, k, precision, score)[1] + self._nested_noise(g, k, precision[:, k, k])
            information[:, k] = 1 / noise
            posterior[:, k] = 1 / noise + 1 / sds[k] ** 2
        whole = np.diagonal(precision, axis1=1, axis2=2)
        share = information / np.where(whole > 0, whole, 1)
        parents = tuple(
            Parent(
                outer, k, levels, self.effects[outer][levels, k], share * self._level_sums(g, self.z[g] * z[:, None])
            )
            for outer in given
            if (levels := self._parents(g, outer)) is not None
            for k, z in enumerate(self.z[outer].T)
        )
        return GroupLikelihood(information, posterior * self.effects[g], posterior[..., None] * uptake, parents)

    def _uptake(self, given: Sequence[int]) -> tuple[Array, ...]:
        """How far each effect falls as each coefficient rises: a ridge regression of X on the effects not `given`."""
        if not (self.effects and self.x.size):
            return tuple(np.zeros((*u.shape, self.x.shape[1])) for u in self.effects)
        sds = [self._sds(g) * (g not in given) for g in range(len(self.effects))]
        root_weights, rows = np.sqrt(self.weights)[:, None], np.arange(len(self.x))[:, None]
        blocks = []
        for z, codes, sd, u in zip(self.z, self.codes, sds, self.effects, strict=True):
            places = np.broadcast_arrays(rows, codes[:, None] * len(sd) + np.arange(len(sd)))
            entries = (root_weights * z * sd).ravel(), tuple(index.ravel() for index in places)
            blocks.append(sparse.csr_array(entries, shape=(len(z), u.size)))
        design = sparse.hstack(blocks)
        precision = design.T @ design + sparse.eye_array(design.shape[1])
        jacobi = sparse.diags_array(1 / precision.diagonal())
        scores = design.T @ (root_weights * self.x)
        slopes = np.column_stack([cg(precision, score, rtol=1e-10, maxiter=500, M=jacobi)[0] for score in scores.T])
        parts = np.split(slopes, np.cumsum([u.size for u in self.effects])[:-1])
        return tuple(
            part.reshape(*u.shape, -1) * sd[:, None] for part, u, sd in zip(parts, self.effects, sds, strict=True)
        )

    def _nested_noise(self, g: int, k: int, information: Array) -> Array:
        """The variance that groupings nested in this one add to the estimates of its effect `k`."""
        noise = np.zeros(len(information))
        for inner in range(len(self.codes)):
            if (parents := self._parents(inner, g)) is not None:
                overlap = self._level_sums(inner, self.z[inner] * self.z[g][:, [k]])
                noise += np.bincount(parents, overlap**2 @ self._sds(inner) ** 2)
        return noise / np.where(information > 0, information, 1) ** 2


def reciprocal_root(precision: float) -> float:
    return float(precision**-0.5) if precision > 0 else 1.0


def _covariance(precision: Array, sds: Array) -> Array:
    """Each level's posterior covariance, in a form that allows an sd of zero."""
    scales = np.outer(sds, sds)
    return scales * np.linalg.inv(np.eye(len(sds)) * (1 + 1e-12 * scales * precision) + scales * precision)


def _sd_median(prior: Distribution, squares: Array, noise: Array, scale: float, rows: int = 1) -> float:
    """The posterior median of sd, where each of `squares` is the mean of `rows` squared N(0, sd² + noise) values."""
    informative = np.flatnonzero(np.isfinite(noise))
    some = informative[:: 1 + len(informative) // 2000]

    def log_likelihood(sd: Array) -> Array:
        variance = sd[:, None] ** 2 + noise[some]
        return -rows * (np.log(variance) + squares[some] / variance).sum(axis=1) / 2

    return grid_median(prior, log_likelihood, 0, scale)


def grid_median(prior: Distribution, log_likelihood: Callable[[Array], Array], centre: float, scale: float) -> float:
    """The median of one parameter's posterior, on a grid that covers both the likelihood and the prior."""
    if prior.is_constant:
        return prior.median
    with np.errstate(all="ignore"):
        edges = np.clip(centre, prior.lower, prior.upper) + scale * _OFFSETS
        if prior.is_proper:
            edges = np.concatenate([edges, prior.quantile(_PRIOR_AREAS)])
        edges = np.unique(np.clip(edges[np.abs(edges) < 1e100], prior.lower, prior.upper))
        middles = (edges[1:] + edges[:-1]) / 2
        log_mass = prior.logpdf(middles) + log_likelihood(middles) + np.log(np.diff(edges))
    log_mass[~np.isfinite(log_mass)] = -1e300
    areas = np.concatenate([[0], np.cumsum(np.exp(log_mass - log_mass.max()))])
    return float(np.interp(areas[-1] / 2, areas, edges))
