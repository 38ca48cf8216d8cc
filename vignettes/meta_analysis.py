# %% [markdown]
# # A random-effects meta-analysis
#
# Does the BCG vaccine prevent tuberculosis? Colditz et al. (1994) collected 13 trials. Each gives a log risk ratio
# `yi`, negative where the vaccine protects, and its sampling variance `vi`.

# %%
from pathlib import Path

import numpy as np

from berm import as_draws_df, brm, datasets, forest, hypothesis, mcmc_plot, pp_check, prior, ranef

figures = Path("figures")
figures.mkdir(exist_ok=True)

trials = datasets.bcg()
print(trials[["study", "ablat", "yi", "vi"]].round(3))

# %% [markdown]
# ## The model
#
# Each trial estimates its own true effect with a known standard error. `se()` takes that standard error, so the
# variance needs a square root. The true effects are normal around the pooled effect, `Intercept`, with the
# between-study standard deviation τ, `sd(Intercept)`.
#
# The normal(0, 1) prior expects a pooled risk ratio between 1/7 and 7. The Cauchy prior on τ is cut at zero, and half
# of it lies below 0.5.

# %%
fit = brm(
    "yi | se(sqrt(vi)) ~ 1 + (1 | study)",
    data=trials,
    prior=[prior("normal(0, 1)", class_="Intercept"), prior("cauchy(0, 0.5)", class_="sd")],
    iter=4000,
    seed=1,
)
print(fit)

# %% [markdown]
# `Rhat` should be close to 1, and both effective sample sizes well above 400; `brm` warns if they are not.
#
# ## Does the model describe the data?
#
# Data sets simulated from the fit should resemble the observed effects.

# %%
pp_check(fit, ndraws=50).savefig(figures / "meta_pp_check.png")

# %% [markdown]
# ## The pooled effect and the heterogeneity
#
# Draws can be transformed directly. Their exponential is the pooled risk ratio.

# %%
draws = as_draws_df(fit, variable=["b_Intercept", "sd_study__Intercept"])
low, median, high = np.exp(draws["b_Intercept"]).quantile([0.025, 0.5, 0.975])
print(f"Pooled risk ratio: {median:.2f} [{low:.2f}, {high:.2f}]")

densities = mcmc_plot(fit, type="dens", variable=["b_Intercept", "sd_study__Intercept"])
densities.axes[0].set_xlabel("Pooled log risk ratio")
densities.axes[1].set_xlabel("Between-study sd, τ")
densities.savefig(figures / "meta_densities.png")

# %% [markdown]
# ## Is the effect large enough to matter?
#
# Suppose that a vaccination programme needs a log risk ratio below -0.3, a quarter fewer cases. The probability of that
# is the height of the posterior's cumulative distribution at -0.3. `hypothesis` gives it as `Post.Prob`, along with the
# Bayes factor.

# %%
mcmc_plot(fit, type="ecdf", variable="b_Intercept", threshold=-0.3).savefig(figures / "meta_ecdf.png")
print(hypothesis(fit, "Intercept < -0.3"))

# %% [markdown]
# ## The single trials
#
# `ranef` gives each trial's deviation from the pooled effect. The forest plot adds the two, and sets the result beside
# the observed effect. Small trials are drawn far towards the pooled effect, and large ones hardly move.

# %%
print(ranef(fit)["study"]["Intercept"].round(2))
forest(fit, xlabel="Log risk ratio").savefig(figures / "meta_forest.png")
