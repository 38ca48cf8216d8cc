"""mo(): the effect of an ordered predictor, whose steps take shares of it (Bürkner and Charpentier 2020)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

from berm.arrays import Array
from berm.design.design import Design
from berm.design.predictors import Predictor
from berm.errors import PriorError
from berm.maths import Maths, Tensor
from berm.model.defaults import row_of
from berm.model.names import coefficient_name
from berm.model.parameters import Parameter, Simplex, Values
from berm.model.prior_rows import PriorRows
from berm.model.terms.base import ALL, Guess, Request, Term, root_mean_square
from berm.priors.distributions import Distribution
from berm.priors.prior import Prior


@dataclass(frozen=True, eq=False)
class Monotonic(Term):
    """One column of the design, times each of the mo() terms in it."""

    predictor: Predictor
    position: int  # among the design's columns
    name: str  # of its coefficient, which is the mean effect of one step
    step_counts: tuple[int, ...]  # for each mo()
    steps: tuple[Array, ...]  # for each mo(), how many each row has taken
    column: Array

    @classmethod
    def found_in(cls, design: Design) -> Iterator[Self]:
        for one in design.predictors:
            for i, calls in one.monotonic.items():
                counts = tuple(len(design.state[str(call)]) - 1 for call in calls)
                steps = tuple(design.observed[call] for call in calls)
                yield cls(one, i, coefficient_name(design, one, i), counts, steps, design.x[:, i])

    @property
    def predictors(self) -> Sequence[Predictor]:
        return [self.predictor]

    @property
    def coef(self) -> str:
        return self.predictor.names[self.position - self.predictor.start]

    @property
    def shares(self) -> dict[str, tuple[str, ...]]:
        """For each mo(), its `coef` in the class simo, and the names of its shares."""
        return {
            f"{self.coef}{number}": tuple(
                f"simo_{self.predictor.named(self.coef)}{number}[{k + 1}]" for k in range(count)
            )
            for number, count in enumerate(self.step_counts, 1)
        }

    def added(self, m: Maths, predictor: Predictor, values: Values, rows: slice = ALL) -> Tensor:
        result = values[self.name] * m.data(self.column[rows].copy())
        for names, steps in zip(self.shares.values(), self.steps, strict=True):
            reached = m.stack([0.0, *accumulate(len(names) * values[name] for name in names)])
            result = result * m.take(reached, steps[rows].astype(int))
        return result

    def on(self, request: Request) -> Self:
        one, rows = self.predictor, request.rows
        steps = tuple(map(rows.observed, one.monotonic[self.position]))
        return replace(self, steps=steps, column=rows.columns_of(one)[:, self.position - one.start])

    def default_priors(self, design: Design) -> Iterator[Prior]:
        return (row_of(self.predictor, "simo", coef, text="dirichlet(1)") for coef in self.shares)

    def parameters(self, priors: PriorRows) -> Iterator[Parameter]:
        yield priors.scalar(self.name, row_of(self.predictor, "b", self.coef))
        for coef, names in self.shares.items():
            row = priors.in_use(row_of(self.predictor, "simo", coef))
            if len(alpha := row.distribution.parameters) not in (1, len(names)):
                raise PriorError(f"{row} needs one concentration, or one for each of its {len(names)} steps.")
            yield Simplex(names, alpha * (len(names) // len(alpha)), row)

    def guesses(self, levels: Mapping[Predictor, Guess], priors: Mapping[str, Distribution]) -> dict[str, Guess]:
        shares = {name: Guess(1 / len(names), 0.3) for names in self.shares.values() for name in names}
        return shares | {self.name: Guess(0.0, levels[self.predictor].unit / root_mean_square(self.column))}
