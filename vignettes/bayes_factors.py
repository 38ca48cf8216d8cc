# %% [markdown]
# # Bayes factors for an ERP experiment
#
# Point nulls, directions and intervals from one fit, and how much the prior matters. The data are simulated.
#
# A Bayes factor compares two accounts of the data, so each needs a proper prior on what is tested.

# %%
from pathlib import Path

import berm
from berm import bayes_factor, brm, hypothesis, plot_prior, post_prob, prior, prior_sensitivity

figures = Path("figures")
figures.mkdir(exist_ok=True)

data = berm.datasets.simulate_erp()
coding = {"group": "contr.sdif", "type": "contr.sdif"}
effects, spreads = prior("normal(0, 5)", class_="b"), prior("normal(0, 5)", class_="sd")
print(f"Half of the prior on each sd lies below {spreads.quantile(0.5):.1f} µV.")
plot_prior([effects, spreads]).savefig(figures / "bayes_factors_priors.png")

fit = brm("LPP ~ group * type + (type | subj)", data, prior=effects + spreads, contrasts=coding, seed=1)

# %% [markdown]
# ## Point nulls
#
# The effect of picture type is far in the tail, and its Bayes factor is still good to 1%.

# %%
print(fit)
tests = hypothesis(fit, {"Type": "type2M1 = 0", "Group": "group2M1 = 0", "Interaction": "group2M1:type2M1 = 0"})
print(tests)
print(*tests.sentences, sep="\n")
tests.plot().savefig(figures / "bayes_factors_tests.png")

# %% [markdown]
# ## Other hypotheses
#
# A simple effect, a joint null, a direction and an interval null, all from the one fit.

# %%
print(
    hypothesis(
        fit,
        {
            "Group, positive pictures": "group2M1 + 0.5 * group2M1:type2M1 = 0",
            "Any effect of group": "group2M1 = 0 & group2M1:type2M1 = 0",
            "Direction of group": "group2M1 < 0",
            "Interaction negligible": "-0.5 < group2M1:type2M1 < 0.5",
        },
    )
)

# %% [markdown]
# ## Individual differences
#
# Do people differ in the effect of type? The null lies on the boundary, at an sd of zero.

# %%
print(hypothesis(fit, "type2M1 = 0", class_="sd", group="subj"))

# %% [markdown]
# ## Comparing two fits
#
# Comparing fitted models asks the same question, and gives the same answer within its error.

# %%
intercepts = brm("LPP ~ group * type + (1 | subj)", data, prior=effects + spreads, contrasts=coding, seed=1)
print(bayes_factor(fit, intercepts))
print(post_prob(fit, intercepts, model_names=["slopes", "intercepts"]))

# %% [markdown]
# ## The prior's width
#
# Once the prior is wider than the effect, more width favours the null. The estimate hardly moves, but the Bayes factor
# does, so report the range.

# %%
sensitivity = prior_sensitivity(fit, "group2M1:type2M1 = 0")
print(sensitivity)
sensitivity.plot().savefig(figures / "bayes_factors_sensitivity.png")
