from berm.families.mixtures import normalised, of_categories

# `etas` has a linear predictor for each category but the first.
FAMILY = of_categories(
    "categorical", lambda m, p: normalised(m, [0, *p.etas]), links=("logit",), response="categorical", dpars=()
)
