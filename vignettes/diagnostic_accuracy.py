# %% [markdown]
# # Meta-analysis of diagnostic test accuracy
#
# How well does a rapid test find an infection, and is a laboratory assay better? Each study compares one test with a
# reference standard, and reports its true and false positives and negatives. **The studies here are simulated**, so
# the truth is known: the rapid test has a sensitivity of 0.75 and a specificity of 0.95, and the assay 0.90 and 0.90.

# %%
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from berm import dta, forest, predictive_values, sroc

figures = Path("figures")
figures.mkdir(exist_ok=True)

rng = np.random.default_rng(1)
count = 28
typical = logit(np.repeat([[0.75, 0.95], [0.90, 0.90]], count // 2, axis=0))
# A study with a lenient threshold gains sensitivity and loses specificity, hence the negative covariance.
truth = expit(typical + rng.multivariate_normal([0, 0], [[0.36, -0.18], [-0.18, 0.36]], count))
ill, well = rng.integers(15, 120, count), rng.integers(40, 400, count)
tp, tn = rng.binomial(ill, truth[:, 0]), rng.binomial(well, truth[:, 1])
studies = pd.DataFrame(
    {
        "study": [f"Study {i + 1}" for i in range(count)],
        "test": np.repeat(["rapid", "assay"], count // 2),
        "TP": tp,
        "FP": well - tn,
        "FN": ill - tp,
        "TN": tn,
    }
)
print(studies.head())

# %% [markdown]
# ## One test
#
# The bivariate model pools sensitivity and specificity together, since they trade off between studies. The counts are
# binomial, so a zero cell needs no correction.

# %%
rapid = dta(studies[studies["test"] == "rapid"], seed=1)
print(rapid)
forest(rapid).savefig(figures / "dta_forest.png")

# %% [markdown]
# The SROC plot shows two kinds of uncertainty. The shaded credible region is for the summary point, and shrinks as
# studies accumulate. The dashed prediction region is for the accuracy in one new setting, and stays wide as long as
# settings differ. The older Moses-Littenberg curve is drawn for comparison.

# %%
sroc(rapid, moses=True).savefig(figures / "dta_sroc.png")

# %% [markdown]
# ## What does a positive result mean?
#
# That depends on how common the infection is. Even a test with 99% sensitivity and 95% specificity is wrong in five
# of six positive results when 1% of people are infected:

# %%
print(predictive_values(prevalence=0.01, sensitivity=0.99, specificity=0.95))

# %% [markdown]
# From a fit, the predictive values have intervals. A clinic is a new setting, so `new_study=True` includes the
# variation between studies.

# %%
clinic = predictive_values(rapid, prevalence=[0.02, 0.2], new_study=True)
print(clinic)
clinic.plot().savefig(figures / "dta_predictive_values.png")

# %% [markdown]
# ## Two tests
#
# `test` gives each test its own summary point, and the summary ends with their differences. No study here has both
# tests, so in real data a difference could also come from the studies' patients or designs.

# %%
both = dta(studies, test="test", seed=1)
print(both)
sroc(both).savefig(figures / "dta_comparison.png")

# %% [markdown]
# Any other question is a calculation on the draws, such as whether the assay finds at least 10 more cases in 100.

# %%
gain = both.draws["sensitivity[assay]"] - both.draws["sensitivity[rapid]"]
print(f"P(the assay's sensitivity is higher by more than 0.1) = {(gain > 0.1).mean():.2f}")
