# %% [markdown]
# # A 2×2 mixed design, from a plain regression to Bayes factors
#
# In this simulated EEG experiment, 40 people with depression and 40 controls each see 30 neutral and 30 positive
# pictures. The response is the late positive potential (LPP) of each trial, in µV. In truth positive pictures raise it
# by 2.5 µV, the groups do not differ on average, and the rise is 1 µV smaller in depression.

# %%
from pathlib import Path

from berm import (
    brm,
    datasets,
    fixef,
    get_prior,
    hypothesis,
    mcmc_plot,
    plot_ranef,
    pp_check,
    prior,
    prior_summary,
    report,
)

figures = Path("figures")
figures.mkdir(exist_ok=True)

erp = datasets.simulate_erp(seed=1)
print(erp.groupby(["group", "type"], observed=True)["LPP"].agg(["mean", "std", "count"]).round(2))

# %% [markdown]
# ## Coding the factors
#
# With successive differences, the intercept is the grand mean and each slope is the second level minus the first,
# averaged over the other factor. So `type2M1` is positive minus neutral, and `group2M1` is depression minus control.

# %%
contrasts = {"group": "contr.sdif", "type": "contr.sdif"}

# %% [markdown]
# ## Three models
#
# A plain regression treats the 4,800 trials as independent, and is far too sure of the difference between the groups.

# %%
plain = brm("LPP ~ group * type", data=erp, contrasts=contrasts, seed=1)
print(fixef(plain).round(2))

# %% [markdown]
# An intercept for each person mends that: the error of `group2M1` grows about threefold.

# %%
intercepts = brm("LPP ~ group * type + (1 | subj)", data=erp, contrasts=contrasts, seed=1)
print(fixef(intercepts).round(2))

# %% [markdown]
# People also differ in how they respond to the pictures. A slope for each, correlated with the intercept, widens the
# intervals of `type2M1` and of the interaction. In the traces, the four chains should cover one band, with no drift.

# %%
formula = "LPP ~ group * type + (type | subj)"
slopes = brm(formula, data=erp, contrasts=contrasts, seed=1)
print(slopes)
slopes.plot().savefig(figures / "erp_traces.png")

# %% [markdown]
# ## Priors
#
# `get_prior` lists what can take a prior. The slopes are flat by default, which serves for estimates, but a Bayes
# factor needs a proper prior. Here each class gets one on the scale of ERP amplitudes; `lkj(2)` leans away from
# correlations near ±1.

# %%
print(get_prior(formula, data=erp, contrasts=contrasts)[["prior", "class", "coef", "group", "lb"]])

priors = [
    prior("normal(0, 10)", class_="Intercept"),
    prior("normal(0, 5)", class_="b"),
    prior("normal(0, 5)", class_="sd"),
    prior("normal(0, 10)", class_="sigma"),
    prior("lkj(2)", class_="cor"),
]

# %% [markdown]
# ## What do the priors expect?
#
# `sample_prior="only"` ignores the response. The smallest, mean and largest amplitudes of data sets simulated from the
# priors should cover what is plausible, tens of µV, without running into the thousands.

# %%
before = brm(formula, data=erp, contrasts=contrasts, prior=priors, sample_prior="only", seed=1)
for stat in ("min", "mean", "max"):
    pp_check(before, type="stat", stat=stat, ndraws=1000).savefig(figures / f"erp_prior_{stat}.png")

# %% [markdown]
# ## The fit
#
# `sample_prior="yes"` keeps draws of the priors beside those of the posterior, to show how much the data have taught.
# The Bayes factors below do not need them.

# %%
fit = brm(formula, data=erp, contrasts=contrasts, prior=priors, sample_prior="yes", seed=1)
print(fit)
print(prior_summary(fit)[["prior", "class", "coef", "group", "source"]])
mcmc_plot(fit, type="dens", variable=["prior_cor_subj", "cor_subj__Intercept__type2M1"]).savefig(
    figures / "erp_correlation.png"
)

# %% [markdown]
# The fitted model should reproduce the spread of the amplitudes, and the mean of each condition.

# %%
pp_check(fit, ndraws=50).savefig(figures / "erp_pp_check.png")
pp_check(fit, type="stat_grouped", stat="mean", group="type", ndraws=1000).savefig(figures / "erp_pp_means.png")

# %% [markdown]
# Each participant's own trials give a noisy estimate of their effects. The model pulls these towards the population.

# %%
plot_ranef(fit, group="subj").savefig(figures / "erp_shrinkage.png")

# %% [markdown]
# ## Bayes factors
#
# Each row tests one coefficient against zero. `log_BF10` is the natural log of the Bayes factor for an effect, so a
# negative value is evidence for none. `Evid.Ratio` is the Bayes factor for the null, as in brms. Both rest on the
# normal(0, 5) prior: a wider one would favour the null more.

# %%
tests = hypothesis(fit, ["type2M1 = 0", "group2M1 = 0", "group2M1:type2M1 = 0"])
print(tests)

# %% [markdown]
# ## The write-up
#
# `report` drafts the method and results sections, as one page with tables and figures.

# %%
report(fit, tests).save(figures / "erp_report.html")
