# %% [markdown]
# # From a table of counts to a review's figures
#
# The 13 trials of the BCG vaccine that Colditz et al. (1994) collected report how many of the vaccinated and of the
# controls got tuberculosis. This vignette turns those counts into effect sizes, pools them, and asks how far the result
# can be trusted.

# %%
from pathlib import Path

import berm
from berm import brm, datasets, prior

figures = Path("figures")
figures.mkdir(exist_ok=True)

counts = datasets.bcg()[["study", "year", "ablat", "tpos", "tneg", "cpos", "cneg"]]
trials = berm.escalc("RR", counts, ai="tpos", bi="tneg", ci="cpos", di="cneg")
print(trials[["study", "tpos", "cpos", "yi", "sei"]].round(3))

# %% [markdown]
# ## The pooled effect, and how much the trials differ
#
# `yi` is a log risk ratio, so `transform="exp"` shows risk ratios. The prediction interval is for the true effect in a
# new trial. It is much wider than the pooled effect's interval, and includes no benefit at all.

# %%
priors = [prior("normal(0, 1)", class_="Intercept"), prior("normal(0, 0.5)", class_="sd")]
fit = brm("yi | se(sei) ~ 1 + (1 | study)", trials, prior=priors, seed=1)
print(berm.heterogeneity(fit, transform="exp"))
berm.forest(fit, transform="exp", xlabel="Risk ratio").savefig(figures / "review_forest.png")

# %% [markdown]
# ## Is there an effect, and is there heterogeneity?
#
# Model averaging answers each question without first settling the other.

# %%
print(berm.meta_average(fit))

# %% [markdown]
# ## Does one trial, or the prior on τ, drive the result?

# %%
berm.leave1out(fit).plot().savefig(figures / "review_leave_one_out.png")
berm.cumul(fit, order="year").plot().savefig(figures / "review_cumulative.png")
print(berm.tau_sensitivity(fit, ["normal(0, 0.25)", "cauchy(0, 1)"]))

# %% [markdown]
# ## Do small trials find larger effects?
#
# Publication bias would leave a gap among the small trials without a significant result. With so few trials and so much
# heterogeneity, neither the funnel nor PET-PEESE can say much.

# %%
berm.funnel(fit, transform="exp", xlabel="Risk ratio").savefig(figures / "review_funnel.png")
print(berm.pet_peese(fit))

# %% [markdown]
# ## A moderator
#
# The vaccine protects more in trials far from the equator. Latitude explains part of the heterogeneity, so τ falls.

# %%
by_latitude = fit.update(". ~ . + ablat", prior=prior("normal(0, 0.05)", class_="b"))
print(berm.heterogeneity(by_latitude, transform="exp"))
bubbles = berm.bubble(by_latitude, transform="exp", xlabel="Absolute latitude", ylabel="Risk ratio")
bubbles.savefig(figures / "review_bubble.png")
