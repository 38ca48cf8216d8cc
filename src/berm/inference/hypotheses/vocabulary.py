"""What the names in a hypothesis stand for: each is a weighted sum of the model's parameters."""

from collections.abc import Iterable

from berm.arrays import Array
from berm.design.names import level_names
from berm.errors import BermError, choose
from berm.model.constraints import Effect, Parameter, Weights
from berm.model.posterior import Posterior
from berm.model.spec import ModelSpec

Vocabulary = dict[str, Weights]


def coefficient_weights(spec: ModelSpec) -> Vocabulary:
    """Each design column's coefficient. The intercept at zero is the centred one less the slopes times their means."""
    design = spec.design
    weights: Vocabulary = {column: {name: 1.0} for column, name in zip(design.columns, spec.coefficients, strict=True)}
    if design.formula.centred:
        slopes = {
            name: -float(centre) for name, centre in zip(spec.coefficients, design.centres, strict=True) if centre
        }
        weights["Intercept"] = {"Intercept": 1.0, **slopes}  # type: ignore[dict-item]
    return weights


def by_class(spec: ModelSpec, class_: str | None, group: str) -> Vocabulary:
    """As in brms, class and group are the start of a variable's name. Without a class, names are written in full."""
    choose("class_", class_ or "", ("b", "sd", "cor", "sigma", "r", ""))
    names: Vocabulary = {name: {name: 1.0} for name in (*spec.coefficients, *spec.sds, *spec.cors)}
    names |= {f"b_{column}": weights for column, weights in coefficient_weights(spec).items()}
    if spec.has_sigma:
        names["sigma"] = {"sigma": 1.0}
    if class_ in ("r", "", None):
        for g, grouping in enumerate(spec.design.groupings):
            for j, level in enumerate(level_names(grouping.levels)):
                names |= {
                    f"r_{grouping.name}[{level},{c}]": {Effect(g, j, k): 1.0} for k, c in enumerate(grouping.coefs)
                }
    if group:
        if class_ not in ("sd", "cor"):
            raise BermError('group= goes with class_="sd" or "cor", or with scope="coef" or "ranef".')
        choose("group", group, [grouping.name for grouping in spec.design.groupings])
    prefix = "" if class_ in ("sigma", "", None) else f"{class_}_{group}{'__' * bool(group)}"
    wanted = ["sigma"] if class_ == "sigma" else names
    return {name.removeprefix(prefix): names[name] for name in wanted if name.startswith(prefix) and name in names}


def by_level(spec: ModelSpec, scope: str, group: str) -> dict[str, Vocabulary]:
    """For each level of a grouping, its deviations ("ranef") or its own coefficients ("coef")."""
    groups = [grouping.name for grouping in spec.design.groupings]
    choose("group", group or (groups[0] if len(groups) == 1 else ""), groups)
    index = groups.index(group) if group else 0
    grouping = spec.design.groupings[index]
    population = coefficient_weights(spec) if scope == "coef" else {}
    return {
        level: population
        | {name: {**population.get(name, {}), Effect(index, j, k): 1.0} for k, name in enumerate(grouping.coefs)}
        for j, level in enumerate(grouping.levels)
    }


def draws_of(fit: Posterior, parameters: Iterable[Parameter]) -> dict[Parameter, Array]:
    """Each (chain, draw)."""
    draws = fit.draws
    return {
        key: draws.parameters[key] if isinstance(key, str) else draws.effects[key.grouping][..., key.level, key.coef]
        for key in parameters
    }
