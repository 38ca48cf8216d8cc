"""Inclusion Bayes factors in the form that robustness curves and sequential analyses take."""

from collections.abc import Sequence
from dataclasses import replace

from berm.analyses.anova.comparison import Comparison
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
            same = row["P(incl)_matched"] + row["P(excl)_matched"] > 1 - 1e-9
            name = f"Inclusion of {term}" + f" ({among} models)" * (not same)
            factors[name] = (row[f"log_BF_incl{suffix}"], row[f"log_BF_incl{suffix}_error"])
    return factors


class VariedScale:
    """The prior scale that `vary` names: "fixed", "random", "covariates", or one term of factors."""

    def __init__(self, design: AnovaDesign, scales: Scales, vary: str | Sequence[str] | None) -> None:
        terms = {term_name(term): term for term in factorial(design.factors)}
        in_use = (set(terms.values()) - set(scales.terms), design.within, design.covariates)
        options = [kind for kind, used in zip(_KINDS, in_use, strict=True) if used] + list(terms)
        if isinstance(vary, str) and ":" in vary:
            vary = term_name(find_term(vary, factorial(design.factors), "vary"))
        choose("vary", vary := options[0] if vary is None else vary, options)
        self.scales, self.name = scales, str(vary)
        self.term = None if self.name in _KINDS else terms[self.name]
        self.width = getattr(scales, self.name) if self.term is None else scales.terms.get(self.term, scales.fixed)
        self.label = f"Prior scale of {_KINDS.get(self.name, self.name)}"

    def at(self, width: float) -> Scales:
        if self.term is None:
            return replace(self.scales, **{self.name: width})  # type: ignore[arg-type]
        return replace(self.scales, terms={**self.scales.terms, self.term: width})
