"""The models' marginal likelihoods, and the tables of models and of effects that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from berm.analyses.anova.design import AnovaDesign
from berm.analyses.anova.model import GModel, Scales
from berm.analyses.anova.terms import Term, Terms, is_part_of, term_name
from berm.arrays import Array
from berm.errors import warn
from berm.evidence.estimates import LogEstimate
from berm.running import one_thread, progress_bar


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models that are equally probable a priori. Their errors are independent."""

    space: list[Terms]  # the null model first, and the full one last
    logs: Array
    errors: Array

    @property
    def probabilities(self) -> Array:
        return softmax(self.logs)

    @property
    def tested(self) -> list[Term]:
        return [term for term in self.space[-1] if term not in self.space[0]]

    def between(self, first: Array, second: Array) -> LogEstimate:
        """The Bayes factor of one set of models over another, each given as a mask."""
        means = [logsumexp(self.logs[side]) - np.log(side.sum()) for side in (first, second)]
        errors = [np.linalg.norm(softmax(self.logs[side]) * self.errors[side]) for side in (first, second)]
        return LogEstimate(float(means[0] - means[1]), float(np.hypot(*errors)))

    def models(self, reference: int = 0) -> pd.DataFrame:
        """From the most probable down, with Bayes factors against the model at that position in `space`."""
        count, is_other = len(self.space), ~np.eye(len(self.space), dtype=bool)
        added = [tuple(term_name(term) for term in model if term not in self.space[0]) for model in self.space]
        table = pd.DataFrame(
            {
                "terms": added,
                "P(M)": 1 / count,
                "P(M|data)": self.probabilities,
                "log_BF_M": [self.between(~others, others).log for others in is_other],
                "log_BF10": self.logs - self.logs[reference],
                "log_BF_error": np.hypot(self.errors, self.errors[reference]) * is_other[reference],
            },
            index=pd.Index([" + ".join(names) or "Null model" for names in added], name="model"),
        )
        return table.sort_values("log_BF10", ascending=False, kind="stable")

    @cached_property
    def effects(self) -> pd.DataFrame:
        rows = {}
        for term in self.tested:
            has = np.array([term in model for model in self.space])
            lower = {other for other in self.space[-1] if is_part_of(other, term)}
            matched = np.array(
                [lower <= set(m) and not any(is_part_of(term, other) for other in m) for m in self.space]
            )
            row: dict[str, float] = {}
            for suffix, among in (("", np.ones_like(has)), ("_matched", matched)):
                estimate = self.between(among & has, among & ~has)
                for word, side in (("incl", among & has), ("excl", among & ~has)):
                    row[f"P({word}){suffix}"] = side.mean()
                    row[f"P({word}|data){suffix}"] = self.probabilities[side].sum()
                row |= {f"log_BF_incl{suffix}": estimate.log, f"log_BF_incl{suffix}_error": estimate.error}
            rows[term_name(term)] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")


def all_matched(effect: pd.Series) -> bool:
    """Whether a row of `effects` has just one inclusion Bayes factor, since every model is a matched one."""
    return bool(effect["P(incl)_matched"] + effect["P(excl)_matched"] > 1 - 1e-9)


def compare(
    design: AnovaDesign, space: list[Terms], scales: Scales, error: float, seed: int, progress: bool = False
) -> Comparison:
    """The Bayes factor of any one model over any other has at most the relative `error`."""
    estimates = []
    with one_thread(), progress_bar("Integrating", progress) as report:
        for position, terms in enumerate(space):
            rng = np.random.default_rng([seed, position])
            estimates.append(GModel(design, terms, scales).evidence(error / np.sqrt(2), rng))
            report((position + 1) / len(space))
    logs, errors = np.array(estimates).T
    if (reached := float(np.hypot(*np.sort(errors)[-2:]))) > error * 1.0001:
        warn(f"This design is too large to reach an error of {error:.2%} in good time. The largest is {reached:.2%}.")
    return Comparison(space, logs, errors)
