"""What a forest plot lists, from the top: studies, in subgroups where the model has them, and summaries."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import ndtri

from berm.analyses.meta.moderators import (
    average_effect,
    factor_names,
    mean_columns,
    numeric_means,
    subgroups,
    typical_rows,
    value_text,
)
from berm.analyses.meta.structure import Studies
from berm.analyses.meta.variances import TOTAL, components, new_effects, unevenly_scaled
from berm.arrays import Array
from berm.display.plots.density import Interval
from berm.inference.predict import posterior_linpred
from berm.model.posterior import Posterior

Kind = Literal["heading", "study", "pooled", "prediction", "tau", "I2"]


def _blank() -> Array:
    return np.full(3, np.nan)


@dataclass(frozen=True, eq=False)
class Row:
    """Estimates are (centre, lower, upper) on the model's scale, or NaN where the row has none."""

    kind: Kind
    label: str
    posterior: Array = field(default_factory=_blank)
    draws: Array | None = None  # for a ridge
    observed: Array = field(default_factory=_blank)
    moderators: dict[str, str] = field(default_factory=dict)  # the numeric ones


def forest_blocks(
    fit: Posterior, studies: Studies, probs: Interval, sort: bool, prediction: bool, tau_scale: str
) -> list[list[Row]]:
    """Each subgroup's rows, then those that belong to the whole model, if there are any."""
    design = fit.spec.design
    factors, means = factor_names(design), numeric_means(design)
    groups = subgroups(design, factors)
    typical, at_means = typical_rows(design, groups), {name: value_text(mean) for name, mean in means.items()}
    pooled_label = "Pooled effect at the mean" if means else "Pooled effect"
    pooled = [
        Row("pooled", pooled_label, _estimates(draws, probs), draws, moderators=at_means)
        for draws in average_effect(fit, typical).T
    ]
    predicted: list[list[Row]] = [[] for _ in groups]
    if prediction and studies.terms and not unevenly_scaled(studies):
        predicted = [
            [Row("prediction", "Prediction for a new study", np.array(effect.estimates(probs)), moderators=at_means)]
            for effect in new_effects(fit, typical)
        ]
    rows, centres = _study_rows(fit, studies, probs)
    ordered = [[rows[i] for i in _order(group.rows, studies.codes, centres, sort)] for group in groups]
    variation = _variation_rows(fit, studies, probs, tau_scale)
    if not factors:
        return [ordered[0], [pooled[0], *predicted[0], *variation]]
    shares_mean = not set(factors) & set(mean_columns(design))
    blocks = [
        [Row("heading", group.label), *members, *([] if shares_mean else [mean]), *new]
        for group, members, mean, new in zip(groups, ordered, pooled, predicted, strict=True)
    ]
    last = [*(pooled[:1] if shares_mean else []), *variation]
    return [*blocks, last] if last else blocks


def _study_rows(fit: Posterior, studies: Studies, probs: Interval) -> tuple[list[Row], Array]:
    """A row for each effect, and the values to sort them by."""
    design = fit.spec.design
    observed = studies.effects[:, None] + studies.se[:, None] * np.r_[0, ndtri(probs)]
    if not studies.terms and not mean_columns(design):  # every true effect is the pooled one
        rows = [Row("study", label, observed=seen) for label, seen in zip(studies.labels, observed, strict=True)]
        return rows, studies.effects
    true_effects = posterior_linpred(fit)
    numeric = {name: design.data[name].to_numpy(float) for name in numeric_means(design)}
    rows = []
    for i, (label, draws) in enumerate(zip(studies.labels, true_effects.T, strict=True)):
        values = {name: value_text(column[i]) for name, column in numeric.items()}
        rows.append(Row("study", label, _estimates(draws, probs), draws, observed[i], values))
    return rows, true_effects.mean(axis=0)


def _order(rows: Array, codes: Array, centres: Array, sort: bool) -> Array:
    """A study's effects stay together."""
    codes, centres = codes[rows], centres[rows]
    if not sort:
        return rows[np.argsort(codes, kind="stable")]
    study_means = np.bincount(codes, centres)[codes] / np.bincount(codes)[codes]
    return rows[np.lexsort((centres, codes, study_means))]


def _variation_rows(fit: Posterior, studies: Studies, probs: Interval, tau_scale: str) -> list[Row]:
    design = fit.spec.design
    if not studies.terms:
        return []
    rows, is_residual = [], bool(mean_columns(design))
    for part in components(fit, studies):
        where = f", {part.subgroup}" if part.subgroup else ""
        if part.level != TOTAL:
            name = f"τ of {part.level}" if part.level else "τ" if is_residual or where else "Between-study sd, τ"
            label = "Residual " * is_residual + name + where + (f" ({tau_scale} scale)" if tau_scale else "")
            rows.append(Row("tau", label, _estimates(np.sqrt(part.tau2), probs)))
        if part.level in ("", TOTAL) and not unevenly_scaled(studies) and not np.isnan(part.i2).any():
            rows.append(Row("I2", f"{'Residual ' * is_residual}I²{where} (%)", _estimates(part.i2, probs)))
    return rows


def _estimates(draws: Array, probs: Interval) -> Array:
    return np.r_[draws.mean(), np.quantile(draws, probs)]
