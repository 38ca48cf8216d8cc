# %% [markdown]
# # Accuracy, and signal detection
#
# In a recognition test, people say whether each word is old or new. The share of correct answers mixes how well they
# remember with how readily they say "old". Signal detection theory parts the two, and it is a probit regression:
# P("old") = Φ(d′ × old - c), with `old` coded as -0.5 and 0.5.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

from berm import bernoulli, brm, conditional_effects, emmeans, hypothesis, plot_ranef, pp_check, prior

figures = Path("figures")
figures.mkdir(exist_ok=True)

# %% [markdown]
# ## The data
#
# We simulate 24 people who each judge 80 words, half of them after a night's sleep. On average d′ is 1.0 after a day
# awake and 1.5 after sleep, and the criterion c is 0.2 in both.

# %%
rng = np.random.default_rng(1)
cells = [[f"s{i:02d}" for i in range(1, 25)], ["awake", "sleep"], ["new", "old"], range(20)]
words = pd.MultiIndex.from_product(cells, names=["subj", "delay", "word", "trial"]).to_frame(index=False)
person = pd.factorize(words.subj)[0]
sensitivity = rng.normal(1.0, 0.3, 24)[person] + 0.5 * (words.delay == "sleep")
criterion = rng.normal(0.2, 0.25, 24)[person]
strength = sensitivity * np.where(words.word == "old", 0.5, -0.5) + rng.normal(size=len(words))
words["said"] = np.where(strength > criterion, "old", "new")

# %% [markdown]
# ## The model
#
# The response is what people said, and not whether they were right. Its second level, "old", counts as 1. Under
# `contr.sdif` a factor's two levels are -0.5 and 0.5, so the coefficients are these:
#
# | Coefficient | Meaning |
# |---|---|
# | `Intercept` | -c, averaged over the delays |
# | `word2M1` | d′, averaged over the delays |
# | `delay2M1` | What sleep takes from c |
# | `word2M1:delay2M1` | What sleep adds to d′ |
#
# Priors are on the probit scale, where a d′ of 2 is high and a change of 0.5 is large.

# %%
fit = brm(
    "said ~ word * delay + (word | subj)",
    data=words,
    family=bernoulli("probit"),
    contrasts={"word": "contr.sdif", "delay": "contr.sdif"},
    prior=[
        prior("normal(0, 1)", class_="Intercept"),
        prior("normal(0, 0.5)"),
        prior("normal(1, 1)", coef="word2M1"),
        prior("normal(0, 0.5)", class_="sd"),
    ],
    seed=1,
)
print(fit)

# %% [markdown]
# Simulated answers should match the observed false alarms and hits. The second figure has their rates, and the third
# how each person's -c and d′ differ from the average.

# %%
pp_check(fit, "bars_grouped", ndraws=500, group="word").savefig(figures / "accuracy_pp_check.png")
conditional_effects(fit, "word:delay").plot().savefig(figures / "accuracy_rates.png")
plot_ranef(fit).savefig(figures / "accuracy_people.png")

# %% [markdown]
# ## d′ and the criterion
#
# On the probit scale, d′ is the difference between old and new words, and c is minus their average.

# %%
means = emmeans(fit, "word", by="delay")
print(means.contrast({"d′": [-1, 1], "c": [-0.5, -0.5]}).estimates.round(2))

# %% [markdown]
# ## Does sleep change either?
#
# Each Bayes factor compares the model with the same model without that effect, under the normal(0, 0.5) prior above.
# It can also count for the null, as it should for the criterion here.

# %%
tests = hypothesis(fit, {"Sleep on d′": "word2M1:delay2M1 = 0", "Sleep on c": "delay2M1 = 0"})
print(tests)
tests.plot().savefig(figures / "accuracy_tests.png")
