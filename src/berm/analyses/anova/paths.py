"""Inclusion Bayes factors in the form that robustness curves and sequential analyses take."""

from collections.abc import Sequence
from dataclasses import replace

from berm.analyses.anova.comparison import Comparison, all_matched
from berm.analyses.anova.design import AnovaDesign
from berm.analyses.anova.model import Scales
from berm.analyses.anova.terms import factorial, find_term, term_name
from berm.analyses.evidence_paths import Factors
from berm.errors import choose

_KINDS = {"fixed": "the fixed effects", "random": "the subjects' effects", "covariates": "the covariates"}


def inclusion_factors(comparison: Comparison) -> Factors:
    """Over all models and over matched ones, or just once for a term whose models are all matched."""
    factors = {}
    for suffix, among in (("", "all"), ("_matched", "matched")):
        for term, row in comparison.effects.iterrows():
            name = f"Inclusion of {term}" + f" ({among} models)" * (not all_matched(row))
            factors[name] = (row[f"log_BF_incl{suffix}"], row[f"log_BF_incl{suffix}_error"])
    return factors


class VariedScale:
    """The prior scale that `vary` names: "fixed", "random", "covariates", or one term of factors."""

    def __init__(self, design: AnovaDesign, scales: Scales, vary: str | Sequence[str] | None) -> None:
        terms = {term_name(term): term for term in factorial(design.factors)}
        in_use = (set(terms.values()) - set(scales.terms), design.within, design.covariates)
        kinds = {kind: text for (kind, text), used in zip(_KINDS.items(), in_use, strict=True) if used}
        options = [*kinds, *terms]
        if isinstance(vary, str) and ":" in vary:
            vary = term_name(find_term(vary, factorial(design.factors), "vary"))
        choose("vary", vary := options[0] if vary is None else vary, options)
        self.scales, self.name = scales, str(vary)
        self.term = None if self.name in kinds else terms[self.name]
        self.width = getattr(scales, self.name) if self.term is None else scales.terms.get(self.term, scales.fixed)
        self.label = f"Prior scale of {kinds.get(self.name, self.name)}"

    def at(self, width: float) -> Scales:
        if self.term is None:
            return replace(self.scales, **{self.name: width})  # type: ignore[arg-type]
        return replace(self.scales, terms={**self.scales.terms, self.term: width})
