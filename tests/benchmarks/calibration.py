"""Do default settings give the right posterior, or else a warning? See docs/calibration.md.

Name models or cases, or none for all. The exit status is 1 if any fails.
"""

import argparse
import sys
import warnings

import numpy as np
from calibration_cases import CASES
from calibration_priors import MODELS
from scipy import special, stats

from berm import BermError, BermWarning, diagnostics

THIN = 10
LEVEL = 0.05  # the chance that an exact sampler fails on any of the models
GRID_ERROR = 0.01


def attempt(fit, *arguments):
    """The fit, or None after an error, and whether it warned."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return fit(*arguments), any(issubclass(one.category, BermWarning) for one in caught)
        except BermError:
            return None, False


def used_nuts(fit):
    return "NUTS" in fit.draws.sampler


def ranks(simulated, fit, rng):
    """Each quantity's rank among thinned draws, spread evenly within its cell so that it is uniform on (0, 1)."""
    draws = {name: fit.variables[name].ravel()[::THIN] for name in simulated.truth}
    pairs = {n: (draws[n], truth) for n, truth in simulated.truth.items() if "[" not in n or "[0," in n}
    pairs["log likelihood"] = simulated.log_likelihood(draws), simulated.log_likelihood(simulated.truth)
    return {
        name: (np.sum(drawn < truth) + rng.random() * (1 + np.sum(drawn == truth))) / (len(drawn) + 1)
        for name, (drawn, truth) in pairs.items()
    }


def uniformity(rows):
    """The largest ECDF gap, and the smallest p with Bonferroni's correction, with the name of its quantity."""
    gaps, tests = [], []
    for name in rows[0]:
        values = np.array([row[name] for row in rows])
        distance = stats.kstest(values, "uniform")
        # Kolmogorov's test is weak against a posterior that is too narrow or too wide.
        below = stats.chi2.cdf(np.sum(special.ndtri(values) ** 2), len(values))
        gaps.append(distance.statistic)
        tests += [(distance.pvalue, name), (2 * min(below, 1 - below), name)]
    p, name = min(tests)
    return max(gaps), min(1, p * len(tests)), name


def calibrate(name, count):
    every, quiet, by_nuts = [], [], 0
    count = count or (100 if name.startswith("pymc") else 500)
    for index in range(count):
        rng = np.random.default_rng([index, *name.encode()])
        simulated = MODELS[name](rng)
        fit, warned = attempt(simulated.fit, index)
        if fit:
            every.append(ranks(simulated, fit, rng))
            quiet += every[-1:] * (not warned)
            by_nuts += used_nuts(fit)
    gap, p, worst = uniformity(every) if every else (np.nan, np.nan, "")
    quiet_p = uniformity(quiet)[1] if quiet else np.nan
    shares = [f"{n / count:.1%}" for n in (len(every) - len(quiet), count - len(every), by_nuts)]
    passed = min(p, quiet_p) > LEVEL / len(MODELS) / 2
    return [count, *shares, f"{gap:.3f}", f"{p:.2g} (`{worst}`)", f"{quiet_p:.2g}"], passed


def compare(label, count):
    name, count = label.removeprefix("pymc-"), count or 10
    case, gaps, wrong, warnings_given, errors, by_nuts = CASES[name], [], 0, 0, 0, 0
    for index in range(count):
        data = case.data(np.random.default_rng([index, *name.encode()]))
        fit, warned = attempt(case.fit, data, index, "auto" if label == name else "pymc")
        errors, warnings_given = errors + (not fit), warnings_given + warned
        by_nuts += bool(fit) and used_nuts(fit)
        if fit and not warned:
            gaps.append(max(case.gaps(data, fit).values()))
            wrong += not gaps[-1] < GRID_ERROR + 2.5 / np.sqrt(diagnostics(fit)["Bulk_ESS"].min())
    return [count, warnings_given, errors, by_nuts, f"{max(gaps, default=np.nan):.3f}", wrong], not wrong


def main():
    cases = [*CASES, *(f"pymc-{name}" for name in CASES)]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Names: {', '.join([*MODELS, *cases])}")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--datasets", type=int, help="for each name")
    options = parser.parse_args()
    if unknown := set(options.names) - {*MODELS, *cases}:
        parser.error(f"unknown names: {', '.join(sorted(unknown))}")
    tables = [
        (MODELS, calibrate, "Model | Data sets | Warned | Erred | NUTS | ECDF gap | Smallest p | Without a warning"),
        (cases, compare, "Case | Data sets | Warned | Erred | NUTS | Largest gap | Silently wrong"),
    ]
    failed = False
    for known, run, header in tables:
        if names := [name for name in options.names or known if name in known]:
            print(f"\n| {header} | Result |\n{'|---' * (header.count('|') + 2)}|")
        for name in names:
            cells, passed = run(name, options.datasets)
            print(f"| `{name}`", *cells, f"{'pass' if passed else '**fail**'} |", sep=" | ", flush=True)
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
