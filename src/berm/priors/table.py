"""brms's prior table: a row for each class, group and coefficient, where the most specific stated prior wins."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from berm.errors import PriorError, listed, suggest, warn
from berm.priors.distributions import LEAST_RESPONSE
from berm.priors.prior import AnalysisDefault, Prior


@dataclass(frozen=True)
class PriorTable:
    """`defaults` has every row, most with empty text; `stated` has the user's priors, and an analysis's defaults."""

    defaults: tuple[Prior, ...]
    stated: tuple[Prior, ...] = ()

    def __post_init__(self) -> None:
        rows, seen = {row.target for row in self.defaults}, set()
        for prior in self.stated:
            if prior.target not in rows:
                raise PriorError(f"{prior} matches no parameter. {self._mismatch(prior)} See get_prior().")
            if prior.target in seen:
                raise PriorError(f"{prior} is the second prior for the same parameters.")
            seen.add(prior.target)

    def _mismatch(self, prior: Prior) -> str:
        rows = list(self.defaults)
        for key in ("class_", "resp", "dpar", "nlpar", "group", "coef"):
            wanted, valid = getattr(prior, key), dict.fromkeys(getattr(row, key) for row in rows if getattr(row, key))
            rows = [row for row in rows if getattr(row, key) == wanted]
            if rows:
                continue
            if not wanted and key != "group":
                return f"It needs {key}=. {suggest('', valid)}"
            if key == "coef" and prior.class_ == "sd" and not prior.group:
                return "The sd of one coefficient needs its group too."
            if key == "coef" and (prior.class_, wanted) == ("b", "Intercept"):
                return 'Use class_="Intercept", or write "0 + Intercept" in the formula.'
            return f"The model has no {key.rstrip('_')} '{wanted}'. {suggest(wanted, valid)}"
        return ""

    @cached_property
    def _by_target(self) -> dict[str, dict[tuple[str, ...], Prior]]:
        origins = {"default": self.defaults, "user": self.stated}
        return {origin: {prior.target: prior for prior in priors} for origin, priors in origins.items()}

    def in_use(self, row: Prior) -> tuple[Prior, str]:
        """The prior of a row, with what it inherits filled in, and its source: "user" or "default"."""
        resolved, default, source = replace(row, text="", lb=None, ub=None), Prior(""), "default"
        places = dict.fromkeys([("", ""), ("", row.group), (row.coef, row.group)])
        targets = [replace(row, coef=coef, group=group).target for coef, group in places]
        for origin, priors in self._by_target.items():
            for prior in (priors[target] for target in targets if target in priors):
                # As in brms, an empty text at the top of a class means flat, and below it means "as above".
                if prior.text or prior.target == targets[0]:
                    resolved = replace(resolved, text=prior.text)
                # Bounds are inherited as a pair: a prior that states one takes the default for the other.
                if (prior.lb, prior.ub) != (None, None):
                    default = prior if origin == "default" else default
                    lb, ub = (
                        (default.lb if prior.lb is None else prior.lb),
                        default.ub if prior.ub is None else prior.ub,
                    )
                    resolved = replace(resolved, lb=lb, ub=ub)
                source = source if isinstance(prior, AnalysisDefault) else origin
        return resolved, source

    def carried_over(self, old: tuple[Prior, ...], new: tuple[Prior, ...]) -> tuple[Prior, ...]:
        """The new priors, and those of an earlier model that they do not replace and that still match a row."""
        rows, replaced = {row.target for row in self.defaults}, {prior.target for prior in new}
        replaced |= {one.target for one in old if isinstance(one, AnalysisDefault) and any(map(one.yields_to, new))}
        # A prior for a whole class of terms goes unremarked with the last of them.
        single = [prior for prior in old if prior.coef or prior.class_ not in ("b", "sd", "cor", "rescor")]
        if lost := [prior for prior in single if prior.target not in rows]:
            warn(f"Priors that match no parameter of the updated model are dropped: {listed(lost)}.")
        return (*(prior for prior in old if prior.target in rows - replaced), *new)

    def overridden(self, rows: Collection[Prior]) -> "PriorTable":
        """With these in place of what was stated for the same parameters."""
        targets = {row.target for row in rows}
        return replace(self, stated=(*(prior for prior in self.stated if prior.target not in targets), *rows))

    def default_frame(self) -> pd.DataFrame:
        return _frame([(row, "default") for row in self.defaults])

    def frame_in_use(self) -> pd.DataFrame:
        rows = [self.in_use(row) for row in self.defaults]
        return _frame([(replace(row, text=row.text or "(flat)"), source) for row, source in rows])


def _frame(rows: list[tuple[Prior, str]]) -> pd.DataFrame:
    def bound(value: float | None) -> str:
        return "" if value is None else f"{value:.15g}"

    return pd.DataFrame(
        [
            (
                row.text,
                *row.target,
                bound(row.lb),
                least[0] if row.class_ == "ndt" and (least := LEAST_RESPONSE.search(row.text)) else bound(row.ub),
                source,
            )
            for row, source in rows
        ],
        columns=["prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub", "source"],
    )
