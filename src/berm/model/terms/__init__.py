"""The parts of a linear predictor. Each kind is one module, and one entry in `KINDS`."""

from collections.abc import Iterable

from berm.design.design import Design
from berm.design.predictors import Predictor
from berm.maths import Maths, Tensor
from berm.model.parameters import Values
from berm.model.terms.base import ALL, Term
from berm.model.terms.coefficients import Coefficients
from berm.model.terms.groups import Groups
from berm.model.terms.monotonic import Monotonic
from berm.model.terms.offsets import Offset

KINDS: tuple[type[Term], ...] = (Coefficients, Monotonic, Offset, Groups)


def terms_of(design: Design) -> tuple[Term, ...]:
    return tuple(term for kind in KINDS for term in kind.found_in(design))


def linear_predictors(m: Maths, terms: Iterable[Term], values: Values, rows: slice = ALL) -> dict[Predictor, Tensor]:
    sums: dict[Predictor, Tensor] = {}
    for term in terms:
        for predictor in term.predictors:
            part = term.added(m, predictor, values, rows)
            sums[predictor] = sums[predictor] + part if predictor in sums else part
    return sums
