"""`anova_bf`, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from berm.analyses.anova import texts
from berm.analyses.anova.account import account
from berm.analyses.anova.classical import f_test_notes, f_tests
from berm.analyses.anova.comparison import Comparison, compare
from berm.analyses.anova.descriptives import describe_cells, read_factors
from berm.analyses.anova.design import AnovaDesign
from berm.analyses.anova.estimates import Fitted, effect_draws, fitted_draws
from berm.analyses.anova.model import Scales
from berm.analyses.anova.pairwise import PostHoc, compare_levels
from berm.analyses.anova.paths import VariedScale, inclusion_factors
from berm.analyses.anova.reading import Names, Within, as_names, read_design
from berm.analyses.anova.terms import factorial, find_term, model_space
from berm.analyses.evidence_paths import DefaultTest, Factors, Robustness
from berm.analyses.simple.inputs import read_number
from berm.design.data import Data
from berm.display.reports.analysis import Account
from berm.display.tables.page import Section, Sheet
from berm.errors import BermError, choose
from berm.inference.estimates import central_interval, describe
from berm.inference.hypotheses.sensitivity import read_widths
from berm.model.posterior import read_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class AnovaBF(DefaultTest):
    """The comparison of an ANOVA's models."""

    design: AnovaDesign
    scales: Scales
    comparison: Comparison
    compare_to: str
    error: float
    seed: int

    most_looks: ClassVar[int] = 20

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each model's `terms` beyond the null's, its probabilities, `log_BF_M`, `log_BF10` and `log_BF_error`."""
        return self.comparison.models(int(self.comparison.logs.argmax()) if self.compare_to == "best" else 0)

    @property
    def effects(self) -> pd.DataFrame:
        """Each term's inclusion probabilities and Bayes factor with its error, over all and over matched models."""
        return self.comparison.effects

    @cached_property
    def classical(self) -> pd.DataFrame:
        """Each term's type III `F`, `df1`, `df2`, `p` and `eta2_p`, and Greenhouse-Geisser `epsilon_GG` and `p_GG`."""
        return f_tests(self.design).loc[self.effects.index]

    def summary(self, classical: bool = False) -> Sheet:
        """The printed tables. `classical=True` adds one with each term's F test beside its Bayes factors."""
        facts, sections = self.page()
        if classical:
            sections.append(Section("Bayes factors and F tests:", texts.classical_texts(self.effects, self.classical)))
            sections.append(Section("\n".join(f_test_notes(self.design, self.classical))))
        return Sheet(facts, sections)

    def estimates(self, prob: float = 0.95) -> pd.DataFrame:
        """The intercept, each level's deviation from it, and each slope, averaged over the models with that term."""
        probs = central_interval(prob)
        return describe(self._effect_draws.to_numpy(), self._effect_draws.columns, probs=probs)

    def r2(self, prob: float = 0.95) -> pd.DataFrame:
        """The Bayesian R², averaged over all models. What the subjects' effects explain counts as explained."""
        probs = central_interval(prob)
        return describe(self._fitted.r2[:, None], ["R2"], probs=probs)

    def residuals(self, prob: float = 0.95) -> pd.DataFrame:
        """The model-averaged residual of each row, under the data's index; for cell means, by subject and cell."""
        probs = central_interval(prob)
        index = self.design.frame.index if self.design.index is None else self.design.index
        return describe(self._fitted.residuals.T, index, probs=probs)

    def descriptives(self, factors: Names = None, prob: float = 0.95) -> pd.DataFrame:
        """The observed N, mean, sd and standard error in each cell of `factors`, and the mean's own interval."""
        return describe_cells(self.design, read_factors(self.design, factors), prob)

    def plot(self, factors: Names = None, prob: float = 0.95) -> "Figure":
        """The observed means. The first of `factors` is on the x axis, the second makes lines, and the rest panels."""
        from berm.analyses.anova.plots import plot_means

        if factors is None and self.design.within:  # so that a line joins the same people
            factors = (*self.design.within, *self.design.between)
        return plot_means(self.descriptives(factors, prob), self.design.dv, prob)

    def plot_qq(self, prob: float = 0.95) -> "Figure":
        """The residuals against the quantiles of a normal distribution."""
        from berm.analyses.anova.plots import plot_residuals

        return plot_residuals(self.residuals(prob), prob)

    @cached_property
    def _effect_draws(self) -> pd.DataFrame:
        return effect_draws(self.design, self.scales, self.comparison, self.seed)

    @cached_property
    def _fitted(self) -> Fitted:
        return fitted_draws(self.design, self.scales, self.comparison, self.seed)

    def account(self, prob: float) -> Account:
        return account(self, prob)

    def across_priors(
        self, widths: Sequence[float] | None, vary: str | Sequence[str] | None, error: float | None
    ) -> Robustness:
        varied, error = VariedScale(self.design, self.scales, vary), self.error if error is None else error
        _check_error(error)
        factors = {
            width: inclusion_factors(compare(self.design, self.comparison.space, varied.at(width), error, self.seed))
            for width in read_widths(widths, varied.width * 2 ** np.linspace(-2, 2, 9))
        }
        return Robustness.of(factors, varied.label, varied.width)

    def participants(self) -> int:
        return int(self.design.participants.max()) + 1

    def factors_after(self, count: int) -> Factors:
        if count == self.participants():
            return inclusion_factors(self.comparison)
        design = self.design.first(count)
        return inclusion_factors(compare(design, self.comparison.space, self.scales, self.error, self.seed))

    def page(self) -> tuple[list[tuple[str, str]], list[Section]]:
        design = self.design
        facts = [
            ("Outcome", design.dv),
            ("Data", f"{len(design.y)} observations of {self.participants()} participants"),
            *(("", note) for note in design.notes),
            ("In every model", ", ".join(texts.terms_everywhere(design, self.comparison.space[0])) or "the intercept"),
            ("Prior scales", ", ".join(texts.scale_texts(design, self.scales))),
            ("Seed", str(self.seed)),
        ]
        return facts, [
            Section(f"Models (BF10 is against the {self.compare_to} model):", texts.model_texts(self.models)),
            Section("Effects, over all models:", texts.effect_texts(self.effects, "")),
            Section("Effects, over matched models:", texts.effect_texts(self.effects, "_matched")),
        ]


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
    _check_error(error)
    seed = read_seed(seed)
    if not isinstance(r_terms, Mapping | None):
        raise BermError(f'r_terms maps terms to their scales, as in {{"A:B": 1}}, and cannot be {r_terms!r}.')
    design = read_design(data, dv, between, within, covariates, subject)
    own = {find_term(text, factorial(design.factors), "r_terms"): scale for text, scale in (r_terms or {}).items()}
    scales = Scales(r_fixed, r_random, r_covariates, own)
    space = model_space(design.terms, [find_term(text, design.terms, "null") for text in as_names("null", null)])
    return AnovaBF(design, scales, compare(design, space, scales, error, seed, silent < 2), compare_to, error, seed)


def post_hoc(result: AnovaBF, factor: str, *, r: float | str = "medium") -> PostHoc:
    """A default t-test for each pair of a factor's levels, with prior odds corrected for multiplicity.

    The tests are paired for a within factor, and use one score a subject and level. `r` is as in `ttest_bf`.
    """
    if not isinstance(result, AnovaBF):
        raise BermError("post_hoc() takes the result of anova_bf. For a fit of brm, use hypothesis() or emmeans().")
    return compare_levels(result.design, factor, r)


def _check_error(error: float) -> None:
    if not 1e-4 <= read_number("error", error) <= 0.1:
        raise BermError(f"error must lie between 0.0001 and 0.1, not {error!r}.")
