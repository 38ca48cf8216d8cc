"""The summary of a fit or of a diagnostic meta-analysis, which `fit`, `dta` and `summary` all give."""

from argparse import Namespace

import pandas as pd

import berm
from berm.analyses.dta.result import DiagnosticAccuracy
from berm.inference.estimates import central_interval
from berm_cli import terminal
from berm_cli.result import Result


def summarise(result: berm.Fit | DiagnosticAccuracy, prob: float, robust: bool = False) -> Result:
    return _of_dta(result, prob) if isinstance(result, DiagnosticAccuracy) else _of_fit(result, prob, robust)


def _of_fit(fit: berm.Fit, prob: float, robust: bool) -> Result:
    def estimates() -> pd.DataFrame:
        table = berm.posterior_summary(fit, variable=list(fit.scalars), probs=central_interval(prob), robust=robust)
        return table.join(berm.diagnostics(fit)).rename_axis("variable")

    tables = {"estimates": estimates, "priors": lambda: berm.prior_summary(fit), "draws": lambda: berm.as_draws_df(fit)}
    return Result(tables, lambda: fit.summary(prob=prob, robust=robust))


def _of_dta(result: DiagnosticAccuracy, prob: float) -> Result:
    tables = {
        "estimates": lambda: result.summary(prob).table.rename_axis("variable"),
        "priors": lambda: berm.prior_summary(result.fit),
        "draws": lambda: result.draws,
        "coefficients": lambda: result.summary(prob).coefficients.rename_axis("variable"),
        "comparisons": lambda: result.compare(prob=prob).table,
    }
    return Result(tables, lambda: result.summary(prob))


def tell_seed(args: Namespace, seed: int) -> None:
    """A table does not hold the seed, without which the run could not be repeated."""
    if args.seed is None and (args.output or args.table or args.format in ("json", "csv")):
        terminal.tell(f"ran with --seed {seed}")
