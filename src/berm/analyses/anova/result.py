"""`anova_bf`, and what it returns."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from berm.analyses.anova.comparison import Comparison, compare
from berm.analyses.anova.design import AnovaDesign
from berm.analyses.anova.model import Scales
from berm.analyses.anova.reading import Names, Within, as_names, read_design
from berm.analyses.anova.terms import factorial, find_term, model_space, term_name
from berm.design.data import Data
from berm.display.page import Page, Section
from berm.display.ratios import format_error, format_probability, format_ratio
from berm.errors import BermError, as_numbers, check_count, choose


@dataclass(frozen=True, eq=False, repr=False)
class AnovaBF(Page):
    """The comparison of an ANOVA's models."""

    design: AnovaDesign
    scales: Scales
    comparison: Comparison
    compare_to: str
    error: float
    seed: int
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each model's `terms` beyond the null's, its probabilities, `log_BF_M`, `log_BF10` and `log_BF_error`."""
        return self.comparison.models(int(self.comparison.logs.argmax()) if self.compare_to == "best" else 0)

    @property
    def effects(self) -> pd.DataFrame:
        """Each term's inclusion probabilities and Bayes factor with its error, over all and over matched models."""
        return self.comparison.effects

    def page(self) -> tuple[list[tuple[str, str]], list[Section]]:
        design, scales = self.design, self.scales
        everywhere = [*map(term_name, self.comparison.space[0])]
        everywhere += [term_name((*term, str(design.subject))) for term in design.subject_terms]
        priors = [f"fixed {scales.fixed:g}"] * bool(design.factors)
        priors += [f"{term_name(term)} {scale:g}" for term, scale in scales.terms.items()]
        priors += [f"random {scales.random:g}"] * bool(design.within)
        priors += [f"covariates {scales.covariates:g}"] * bool(design.covariates)
        facts = [
            ("Outcome", design.dv),
            ("Data", f"{len(design.y)} observations of {design.participants.max() + 1} participants"),
            *(("", note) for note in design.notes),
            ("In every model", ", ".join(everywhere) or "the intercept"),
            ("Prior scales", ", ".join(priors)),
            ("Seed", str(self.seed)),
        ]
        return facts, [
            Section(f"Models (BF10 is against the {self.compare_to} model):", self._model_texts()),
            Section("Effects, over all models:", self._effect_texts("")),
            Section("Effects, over matched models:", self._effect_texts("_matched")),
        ]

    def _model_texts(self) -> pd.DataFrame:
        table, errors = self.models, self.models["log_BF_error"]
        texts = table[["P(M)", "P(M|data)"]].map(format_probability)
        texts["BF_M"] = [format_ratio(log, errors.max()) for log in table["log_BF_M"]]
        texts["BF10"] = list(map(format_ratio, table["log_BF10"], errors))
        texts["Error"] = [format_error(error) if error else "" for error in errors]
        return texts

    def _effect_texts(self, suffix: str) -> pd.DataFrame:
        table, errors = self.effects, self.effects[f"log_BF_incl{suffix}_error"]
        names = ("P(incl)", "P(excl)", "P(incl|data)", "P(excl|data)")
        texts = pd.DataFrame({name: table[name + suffix].map(format_probability) for name in names})
        texts["BF_incl"] = list(map(format_ratio, table[f"log_BF_incl{suffix}"], errors))
        texts["Error"] = errors.map(format_error)
        return texts


def anova_bf(
    data: Data,
    dv: str | Sequence[str],
    between: Names = None,
    within: Within = None,
    covariates: Names = None,
    subject: str | None = None,
    *,
    null: Names = None,
    r_fixed: float = 0.5,
    r_random: float = 1.0,
    r_covariates: float = 0.354,
    r_terms: Mapping[str, float] | None = None,
    compare_to: str = "null",
    error: float = 0.005,
    seed: int | None = None,
    silent: int = 1,
) -> AnovaBF:
    """Bayesian ANOVA, ANCOVA or repeated-measures ANOVA, with JASP's default priors.

    Several rows of one subject in one cell are averaged. In the wide layout `dv` lists a column for each cell, and
    `within` maps each factor to its levels, the last varying fastest. `null` puts terms, such as "A" or "A:B", in every
    model. `r_terms` gives single terms another scale than `r_fixed`. `compare_to` is "null" or "best". `error` is the
    largest relative Monte Carlo error of a Bayes factor. `silent=2` hides the progress bar.
    """
    choose("compare_to", compare_to, ("null", "best"))
    if not 1e-4 <= as_numbers("error", error) <= 0.1:
        raise BermError(f"error must lie between 0.0001 and 0.1, not {error!r}.")
    seed = secrets.randbelow(2**31) if seed is None else seed
    check_count("seed", seed, 0)
    design = read_design(data, dv, between, within, covariates, subject)
    own = {find_term(text, factorial(design.factors), "r_terms"): scale for text, scale in (r_terms or {}).items()}
    scales = Scales(r_fixed, r_random, r_covariates, own)
    space = model_space(design.terms, [find_term(text, design.terms, "null") for text in as_names(null)])
    return AnovaBF(design, scales, compare(design, space, scales, error, seed, silent < 2), compare_to, error, seed)
