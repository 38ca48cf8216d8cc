# %% [markdown]
# # Reaction times
#
# Reaction times are skewed, and none is shorter than the time that it takes to see and to press. A Gaussian model knows
# neither. This compares it with two families that were made for the purpose.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

from berm import brm, conditional_effects, emmeans, hypothesis, loo_compare, posterior_epred, pp_check, prior

figures = Path("figures")
figures.mkdir(exist_ok=True)

# %% [markdown]
# ## The data
#
# We simulate a Stroop task with 16 people and 40 trials each. A response takes 0.25 s plus a lognormal decision time,
# which is 22% longer (0.2 on the log scale) where the word and its colour conflict.

# %%
rng = np.random.default_rng(1)
cells = [[f"s{i:02d}" for i in range(1, 17)], ["congruent", "incongruent"], range(20)]
trials = pd.MultiIndex.from_product(cells, names=["subj", "cond", "trial"]).to_frame(index=False)
mu = rng.normal(-1.2, 0.2, 16)[pd.factorize(trials.subj)[0]] + 0.2 * (trials.cond == "incongruent")
trials["rt"] = 0.25 + rng.lognormal(mu, 0.55)

# %% [markdown]
# ## Three models
#
# The families put their coefficients on different scales, so each needs its own prior.
#
# | Family | Coefficients | Other parameters |
# |---|---|---|
# | `gaussian` | Seconds | `sigma` |
# | `exgaussian` | Seconds: mu is the mean of the whole response | `sigma`, and `beta`, the exponential part's mean |
# | `shifted_lognormal` | The log of the time beyond the shift | `sigma`, and `ndt`, the shift in seconds |
#
# The simulated effect is the same for everyone. With real data, let it vary too: `(cond | subj)`.

# %%
formula = "rt ~ cond + (1 | subj)"
fits = {
    "gaussian": brm(formula, trials, "gaussian", prior("normal(0, 0.1)"), seed=1),
    "exgaussian": brm(formula, trials, "exgaussian", prior("normal(0, 0.1)"), seed=1),
    "shifted_lognormal": brm(formula, trials, "shifted_lognormal", prior("normal(0, 0.3)"), seed=1),
}
fit = fits["shifted_lognormal"]
print(fit)

# %% [markdown]
# ## Which describes the data?
#
# The Gaussian model misses the skew, and predicts responses faster than any that people give. `loo_compare` puts the
# best model first; a difference counts if it is several times `se_diff`. All three model `rt` itself, so they can be
# compared. A model of `log(rt)` could not.

# %%
for name in ("gaussian", "shifted_lognormal"):
    pp_check(fits[name], ndraws=30).savefig(figures / f"reaction_times_{name}.png")
print(loo_compare(*fits.values(), model_names=list(fits))[["elpd_diff", "se_diff", "elpd_loo", "p_loo"]].round(1))

# %% [markdown]
# ## The effect, in seconds
#
# The Bayes factor is for the coefficient on the log scale. For a typical person, `emmeans` with `type="response"` gives
# the median time, and `posterior_epred` and `conditional_effects` the mean, which the skew makes longer.

# %%
print(hypothesis(fit, "condincongruent = 0"))
print(emmeans(fit, "cond", type="response").estimates.round(3))

congruent, incongruent = posterior_epred(fit, {"cond": ["congruent", "incongruent"]}, re_formula="NA").T
low, median, high = np.quantile(1000 * (incongruent - congruent), [0.025, 0.5, 0.975])
print(f"Stroop effect on the mean: {median:.0f} ms [{low:.0f}, {high:.0f}]")
conditional_effects(fit).plot().savefig(figures / "reaction_times_means.png")
