"""How often the SROC plot's 95% regions hold a truth drawn from the default priors. Takes a few minutes."""

import numpy as np
import pandas as pd
from scipy.special import expit

from berm import dta
from berm.analyses.dta.sroc_geometry import Ellipse
from berm.analyses.dta.sroc_groups import new_study_pairs, summary_pairs

REVIEWS, STUDIES = 100, 8


def one_review(rng, seed):
    means, sds, cor = rng.normal(0, 2, 2), abs(rng.normal(0, 1, 2)), 2 * rng.beta(2, 2) - 1
    covariance = np.outer(sds, sds) * [[1, cor], [cor, 1]]
    truth = expit(rng.multivariate_normal(means, covariance, STUDIES))
    ill, well = rng.integers(10, 100, STUDIES), rng.integers(20, 200, STUDIES)
    tp, tn = rng.binomial(ill, truth[:, 0]), rng.binomial(well, truth[:, 1])
    data = pd.DataFrame({"TP": tp, "FP": well - tn, "FN": ill - tp, "TN": tn})
    draws = dta(data, study=None, seed=seed, cores=1, iter=1000, silent=2).draws
    credible, prediction = (Ellipse.holding(pairs(draws), 0.95) for pairs in (summary_pairs, new_study_pairs))
    new = rng.multivariate_normal(means, covariance, 2000)
    return (credible.distance(means[None]) < 1).mean(), (prediction.distance(new) < 1).mean()


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    held = pd.DataFrame([one_review(rng, seed) for seed in range(REVIEWS)], columns=["credible", "prediction"])
    print(held.agg(["mean", "sem"]).round(3))
