"""Are the Bayes factors calibrated? Data are simulated from H0 and H1 at equal odds. See docs/bayes-factors.md."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import special, stats

from berm import brm, hypothesis, prior
from berm.display.plots import style


def meta_analysis(rng, effect):
    se, tau = rng.uniform(0.1, 0.3, 12), abs(rng.normal(0, 0.2))
    data = {"y": rng.normal(effect * 1.5 * rng.standard_t(3), np.hypot(se, tau)), "se": se, "study": range(12)}
    priors = [prior("student_t(3, 0, 1.5)", "Intercept"), prior("normal(0, 0.2)", "sd")]
    return "y | se(se) ~ 1 + (1 | study)", data, priors, "Intercept = 0"


def mixed_model(rng, effect):
    subj, x = np.repeat(range(20), 10), np.tile([-0.5, 0.5], 100)
    sds, cor, sigma = np.abs(rng.normal(0, 0.5, 2)), 2 * rng.beta(2, 2) - 1, rng.lognormal(0, 0.3)
    u = rng.multivariate_normal([0, 0], [[1, cor], [cor, 1]], 20)[subj] * sds
    y = rng.normal(0, 1) + u[:, 0] + (effect * rng.normal(0, 2.5) + u[:, 1]) * x + rng.normal(0, sigma, 200)
    priors = [prior("normal(0, 1)", "Intercept"), prior("normal(0, 2.5)"), prior("normal(0, 0.5)", "sd")]
    priors += [prior("lkj(2)", "cor"), prior("lognormal(0, 0.3)", "sigma")]
    return "y ~ x + (x | subj)", {"y": y, "x": x, "subj": subj}, priors, "x = 0"


MODELS = {"Meta-analysis": meta_analysis, "Mixed model": mixed_model}


def probability_of_h1(job):
    name, index = job
    formula, data, priors, text = MODELS[name](np.random.default_rng([2027, index]), index % 2)
    warnings.simplefilter("error")
    return special.expit(hypothesis(brm(formula, data, prior=priors, seed=index), text).table["log_BF10"][0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, nargs=2, default=[4000, 1000], help="under each hypothesis, by model")
    parser.add_argument("--figure", default="docs/img/bayes-factor-calibration.png")
    options = parser.parse_args()
    figure, panels = style.panels(2, 2, 3.3, 3.0)
    print("| Model | Mean P(H1 given data) | Range | Goodness of fit |\n|---|---|---|---|")
    for axes, name, count in zip(panels, MODELS, options.datasets, strict=True):
        truth = np.arange(2 * count) % 2
        with ProcessPoolExecutor() as pool:
            p = np.array(list(pool.map(probability_of_h1, [(name, i) for i in range(len(truth))], chunksize=50)))
        bins = np.minimum(p * 10, 9).astype(int)
        counts, stated, actual, variance = (np.bincount(bins, w, 10) for w in (None, p, truth, p * (1 - p)))
        chi2 = np.sum((actual - stated) ** 2 / variance)
        error = np.hypot(p[::2].std(), p[1::2].std()) / 2 / np.sqrt(count)
        fit = f"χ²(10) = {chi2:.1f}, p = {stats.chi2.sf(chi2, 10):.2f}"
        print(f"| {name} | {p.mean():.3f} ± {error:.3f} | {p.min():.2f} to {p.max():.2f} | {fit} |")
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.7)
        axes.errorbar(
            stated / counts, actual / counts, 2 * np.sqrt(variance) / counts, fmt="o", ms=4, color=style.MODEL
        )
        axes.set_title(name, **style.text())
        axes.set_xlabel("Posterior probability of H1", **style.text())
        axes.set_ylabel("Share simulated from H1 (± 2 se)", **style.text())
    figure.savefig(options.figure)


if __name__ == "__main__":
    main()
