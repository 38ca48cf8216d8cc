# %% [markdown]
# # Likert ratings
#
# The answers on a rating scale have an order, but no known distances. A cumulative probit model takes each as a normal
# latent opinion that thresholds cut into categories, and estimates where the thresholds lie.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

from berm import brm, conditional_effects, cumulative, hypothesis, posterior_epred, pp_check, prior

figures = Path("figures")
figures.mkdir(exist_ok=True)

# %% [markdown]
# ## The data
#
# We simulate 30 people who each rate how true 20 statements are. Having seen a statement before raises the latent
# opinion by 0.5. The response must be an ordered `pandas.Categorical`, or whole numbers from 1.

# %%
rng = np.random.default_rng(1)
cells = [[f"s{i:02d}" for i in range(1, 31)], ["new", "repeated"], range(10)]
answers = pd.MultiIndex.from_product(cells, names=["subj", "statement", "trial"]).to_frame(index=False)
leaning = rng.normal(0, 0.5, 30)[pd.factorize(answers.subj)[0]]
opinion = leaning + 0.5 * (answers.statement == "repeated") + rng.normal(size=len(answers))
scale = ["false", "doubtful", "unsure", "likely", "true"]
answers["rating"] = pd.cut(opinion, [-np.inf, -1.2, -0.3, 0.1, 1.3, np.inf], labels=scale)
print(pd.crosstab(answers.statement, answers.rating))

# %% [markdown]
# ## The model
#
# Five categories have four thresholds, `Intercept[1]` to `Intercept[4]`. The latent noise has an sd of 1, so the
# coefficient is a standardised effect, and a positive one means higher ratings. With real data, let the effect vary
# between people too, `(statement | subj)`, and add a term for the items.

# %%
fit = brm(
    "rating ~ statement + (1 | subj)",
    data=answers,
    family=cumulative("probit"),
    prior=[prior("normal(0, 1.5)", class_="Intercept"), prior("normal(0, 0.5)"), prior("normal(0, 1)", class_="sd")],
    seed=1,
)
print(fit)
pp_check(fit, "bars_grouped", ndraws=500, group="statement").savefig(figures / "ratings_pp_check.png")

# %% [markdown]
# ## The effect of repetition
#
# The Bayes factor is for the shift of the latent opinion. The figure shows what that does to each answer's probability
# for a typical person.

# %%
print(hypothesis(fit, "statementrepeated = 0"))
conditional_effects(fit).plot().savefig(figures / "ratings_probabilities.png")

# %% [markdown]
# `posterior_epred` has the same probabilities as (draws, rows, categories), so any sum or difference of them has its
# own interval. `fit.predict()` gives each row's share of simulated answers.

# %%
probabilities = posterior_epred(fit, {"statement": ["new", "repeated"]}, re_formula="NA")
new, repeated = probabilities[:, :, 3:].sum(axis=2).T
low, median, high = np.quantile(repeated - new, [0.025, 0.5, 0.975])
print(f'Repetition raises P("likely" or "true") by {median:.2f} [{low:.2f}, {high:.2f}]')
print(fit.predict(answers.iloc[[0, 10]]).round(2))
