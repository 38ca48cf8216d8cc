"""The posterior density with the latent variables integrated out, on unbounded coordinates."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy import optimize

from berm.analyses.sem.spec import SemSpec
from berm.analyses.sem.starts import by_parameter, row_units, starting_values
from berm.arrays import Array, chunks
from berm.densities.intervals import Interval
from berm.model.constraints import Constraint, Unknown
from berm.samplers.independence.proposal import MOST_PARTS

_STEP = 1e-7
_NEGLIGIBLE = 14.0  # log density below the highest peak


class SemDensity:
    """A `Target` whose integral is that of likelihood times prior under simplified constraints.

    A point on one parameter that has its own prior replaces that; any other enters as a delta function.
    With `only`, it is the prior alone of those parameters, which must hold all of any block that they touch.
    """

    noise_dims, noise_efficiency = 0, 1.0

    def __init__(
        self, spec: SemSpec, constraints: Sequence[Constraint] = (), only: Collection[str] | None = None
    ) -> None:
        self.spec, self.has_data, ram = spec, only is None, spec.ram
        self.index = {name: i for i, name in enumerate(spec.names)}
        active = [name for name in spec.names if only is None or name in only]
        self.blocks = [block for block in spec.blocks if only is None or {*block.cors, *block.sds} & set(active)]
        self.guess, self.units = spec.from_theta(starting_values(ram)[None])[0], by_parameter(ram, row_units(ram))
        priors = {name: spec.distributions[name] for name in active if name in spec.distributions}
        fixed = {name: prior.lower for name, prior in priors.items() if prior.is_constant}
        fixed |= {str(row.pivot): row.lower for row in constraints if row.is_point and len(row.weights) == 1}
        self.guess[[self.index[name] for name in fixed]] = list(fixed.values())
        # A constrained parameter depends on those before it in the order of `simplify`.
        self.ruled = {
            name: rows
            for name in (*spec.sds, *spec.cors, *spec.coefficients)
            if name not in fixed and (rows := [row for row in constraints if row.pivot == name])
        }
        points = {name for name, rows in self.ruled.items() if rows[0].is_point}
        self.coordinates = tuple(name for name in active if name not in fixed and name not in points)
        self.bounds = np.array(
            [(p.lower, p.upper) if (p := spec.distributions.get(name)) else (-1, 1) for name in spec.names], float
        )
        self._group([name for name in self.coordinates if name not in self.ruled])
        priors = {name: prior for name, prior in priors.items() if name not in fixed}
        normal = {name: prior for name, prior in priors.items() if prior.name == "normal"}
        self.normal = np.array([self.index[name] for name in normal], int)
        self.means, self.sds = np.array([prior.parameters for prior in normal.values()]).reshape(-1, 2).T
        self.constant = -sum(math.log(p.parameters[1] * p.mass * math.sqrt(2 * math.pi)) for p in normal.values())
        self.others = {self.index[name]: prior for name, prior in priors.items() if name not in normal}
        self.scale_axes = [axis for axis, name in enumerate(self.coordinates) if name in spec.sds]
        size, patterns = ram.moments.size, len(ram.moments.counts)
        self.cost = 1e-9 * (1000 + self.has_data * (patterns * (40 * size**2 + 0.4 * size**3) + 15 * ram.size**2))
        with np.errstate(all="ignore"):
            self.starts = self._peaks()

    def _group(self, names: list[str]) -> None:
        """Parameters that are bounded alike are mapped at once."""
        self.groups = []
        at = np.array([self.index[name] for name in names], int)
        axes = np.array([self.coordinates.index(name) for name in names], int)
        kinds = np.isfinite(self.bounds[at]) @ [1, 2]
        for kind in np.unique(kinds):
            own = at[kinds == kind]
            self.groups.append((own, axes[kinds == kind], Interval(*self.bounds[own].T) if kind else None))

    def _interval(self, name: str, values: Array) -> Interval:
        i = self.index[name]
        lower, upper = self.bounds[i]
        for row in self.ruled[name]:
            rest = sum(weight * values[:, self.index[str(key)]] for key, weight in row.weights.items() if key != name)
            lower, upper = np.maximum(lower, row.lower - rest), np.minimum(upper, row.upper - rest)
        return Interval(lower, upper)

    def decode(self, x: Array) -> tuple[Array, Array, Array]:
        """The values of `spec.names`, lavaan's parameters, and the log prior with the Jacobian."""
        values, log_density = np.tile(self.guess, (len(x), 1)), np.full(len(x), self.constant, float)
        for at, axes, interval in self.groups:
            if interval is None:
                values[:, at], jacobian = self.guess[at] + self.units[at] * x[:, axes], np.log(self.units[at])
            else:
                values[:, at], jacobian = interval.decode(x[:, axes])
            log_density += jacobian.sum(axis=-1)
        for name, rows in self.ruled.items():
            interval = self._interval(name, values)
            if rows[0].is_point:
                value, jacobian = interval.lower, np.where(interval.lower <= interval.upper, 0, -np.inf)
            else:
                value, jacobian = interval.decode(x[:, self.coordinates.index(name)])
            values[:, self.index[name]] = value
            log_density += jacobian
        log_density -= np.square((values[:, self.normal] - self.means) / self.sds).sum(axis=1) / 2
        for i, prior in self.others.items():
            log_density += prior.logpdf(values[:, i])
        theta = self.spec.theta(values)
        return values, theta, log_density + self.spec.log_correlation_prior(values, theta, self.blocks)

    def _peaks(self) -> Array:
        """The one above the rough values, and those of its mirror images that are not far lower."""
        peaks = [self._climbed(self.guess)]
        for signs in self.spec.mirrors(self.decode(peaks[0])[1]).values() if self.has_data else ():
            values, flips = self.decode(peaks[0])[0][0], signs < 0
            if (np.abs(values / self.units)[flips] < 1e-3).all():  # it may be the saddle between two mirror images
                peaks.append(self._climbed(values + self.units * flips))
            peaks += [self._climbed(self.decode(peak)[0][0] * signs) for peak in peaks]
            peaks = [one for i, one in enumerate(peaks) if not any(np.allclose(one, p, 0, 0.05) for p in peaks[:i])]
            heights = self.smooth(np.vstack(peaks))
            peaks = [peaks[i] for i in np.argsort(-heights)[:MOST_PARTS] if heights[i] >= heights.max() - _NEGLIGIBLE]
        return np.vstack(peaks)

    def _climbed(self, values: Array) -> Array:
        """The peak above these values, (1, dims)."""
        x = np.zeros((1, len(self.coordinates)))
        for at, axes, interval in self.groups:
            unit = self.units[at]
            x[0, axes] = interval.encode(values[at], 0.1 * unit) if interval else (values[at] - self.guess[at]) / unit
        for name in (name for name in self.ruled if name in self.coordinates):
            i, interval = self.index[name], self._interval(name, self.decode(x)[0])
            x[:, self.coordinates.index(name)] = interval.encode(values[[i]], 0.1 * self.units[i])
        x = np.nan_to_num(x)
        if not (self.has_data and x.size and np.isfinite(self.smooth(x)[0])):
            return x
        count = self.spec.ram.moments.count

        def loss(point: Array) -> tuple[float, Array]:
            height, gradient = self.with_gradient(point)
            return (-height / count, -gradient / count) if np.isfinite(height) else (1e10, 0 * point)

        return optimize.minimize(loss, x[0], jac=True, method="L-BFGS-B", options={"ftol": 1e-12}).x[None]

    def _log_likelihood(self, theta: Array, gradient: bool) -> tuple[Array, Array]:
        ram = self.spec.ram
        implied = ram.implied(theta)
        covariance, mean = ram.of_observed(implied)
        found = ram.moments.evaluate(covariance, mean, gradient, means_integrated=mean is None)
        return found.log_likelihood, ram.pulled_back(implied, *found[1:]) if gradient else np.empty(0)

    def smooth(self, x: Array) -> Array:
        ram = self.spec.ram
        with np.errstate(all="ignore"):
            _, theta, log_density = self.decode(x)
            if self.has_data:
                usable = np.flatnonzero(np.isfinite(log_density))
                for part in chunks(len(usable), ram.moments.scatters.size + 2 * ram.size**2, 200_000):
                    log_density[usable[part]] += self._log_likelihood(theta[usable[part]], False)[0]
        return np.where(log_density < np.inf, log_density, -np.inf)

    def with_gradient(self, x: Array) -> tuple[float, Array]:
        """At one point. The likelihood's part is analytic, and that of the cheap maps and priors by differences."""
        with np.errstate(all="ignore"):
            _, theta, log_prior = self.decode(x + _STEP * np.eye(len(x) + 1, len(x), -1))
            if not np.isfinite(log_prior).all():
                return -math.inf, np.zeros(len(x))
            (log_likelihood,), (by_theta,) = self._log_likelihood(theta[:1], True)
            gradient = ((theta[1:] - theta[0]) @ by_theta + log_prior[1:] - log_prior[0]) / _STEP
        return float(np.nan_to_num(log_prior[0] + log_likelihood, nan=-np.inf, neginf=-np.inf)), gradient

    def estimate(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.smooth(x), np.empty((len(x), 0))

    def complete(
        self, x: Array, noise: Array, rng: np.random.Generator, effects: Sequence[Array] = ()
    ) -> dict[Unknown, Array]:
        with np.errstate(all="ignore"):
            return dict(zip(self.spec.names, self.decode(x)[0].T, strict=True))
