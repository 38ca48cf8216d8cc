"""Reading a fit as a meta-analysis: its effects, their sampling errors, and the studies that they come from."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from berm.arrays import Array
from berm.design.design import Design
from berm.design.expressions import Evaluator, finite
from berm.design.groups import combine
from berm.design.rules import rules_in
from berm.errors import BermError, UnsupportedError
from berm.formula.syntax import Name
from berm.model.posterior import Posterior
from berm.model.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Studies:
    """Arrays have an entry for each fitted row. `design.replay.subset` keeps the right part of a covariance."""

    effects: Array
    se: Array
    covariance: Array | None  # the whole sampling covariance, under fcor()
    codes: Array  # each row's study, as a position in `names`
    names: tuple[str, ...]
    levels: tuple[int, ...]  # positions of the model's groupings, the one with fewest levels first
    labels: tuple[str, ...]  # each row's study, with what tells it from the study's other rows


def studies_of(fit: Posterior, study: str | None = None) -> Studies:
    """The studies are the levels of the column `study`, or else of the outermost grouping, or else the rows."""
    if not isinstance(fit, Posterior):
        raise BermError(
            f"This needs a fit such as brm('yi | se(sei) ~ 1 + (1 | study)', data), not a {type(fit).__name__}."
        )
    fit.check_one_data_set("This meta-analytic result")
    spec, design = fit.spec, fit.spec.design
    if found := _obstacle(spec):
        raise UnsupportedError(
            f"This needs a meta-analysis such as 'y | se(s) ~ 1 + (1 | study)', but the model {found}."
        )
    levels = tuple(sorted(range(len(design.groupings)), key=lambda i: len(design.groupings[i].levels)))
    if study is not None:
        factor = finite(Name(study), Evaluator(design.source, rules_in(design.state)).factor(Name(study)), design.kept)
        codes, keys = combine([factor])
        names = tuple(key[0] for key in keys)
    elif levels:
        codes, names = design.codes[levels[0]], design.groupings[levels[0]].levels
    else:
        codes, names = np.arange(len(design.y)), tuple(f"Row {row + 1}" for row in design.kept)
    se = design.se if design.fcor is None else np.sqrt(np.diag(design.fcor))
    assert se is not None
    return Studies(design.y, se, design.fcor, codes, names, levels, _row_labels(design, levels, codes, names))


def _row_labels(design: Design, levels: tuple[int, ...], codes: Array, names: tuple[str, ...]) -> tuple[str, ...]:
    """Such as "A (2)" for the effect whose id is 2, or "A (row 5)" where the model has no id that tells them apart."""
    ids = {
        factor: [design.groupings[i].keys[code][position] for code in design.codes[i]]
        for i in levels
        for position, factor in enumerate(design.groupings[i].factors)
    }
    inner = [values for values in ids.values() if len(set(zip(codes, values, strict=True))) > len(names)]
    keys = list(zip(codes, *inner, strict=True))
    counts, labels = Counter(keys), []
    for key, row in zip(keys, design.kept, strict=True):
        details = ", ".join([*key[1:], *[f"row {row + 1}"] * (counts[key] > 1)])
        labels.append(names[key[0]] + f" ({details})" * bool(details))
    return tuple(labels)


def _obstacle(spec: ModelSpec) -> str:
    design = spec.design
    if design.se is None and design.fcor is None:
        return "has no se()"
    if len(design.predictors) > 1 or design.formula.nl:
        return "has several formulas or responses"
    if design.family.link != "identity":
        return f"has the link {design.family.link}"
    if design.predictors[0].side.offsets or set(design.formula.response_terms) - {"se", "weights"}:
        return "has offset(), cens() or trunc()"
    if design.formula.se_with_sigma:
        return "has se(sigma = TRUE); give each row a group effect instead"
    if design.fcor is not None and spec.fixed_sigma != 1:
        return 'scales fcor()\'s matrix by sigma; write bf(formula, "sigma = 1")'
    return 'was fitted with sample_prior="only"' if spec.prior_only else ""
