"""`dta`: from 2×2 tables to a fitted model."""

from typing import Any

from berm.analyses.dta.models import (
    MODELS,
    Covariates,
    check_separable,
    covariates_by_parameter,
    long_data,
    model_formula,
    model_priors,
)
from berm.analyses.dta.result import DiagnosticAccuracy
from berm.analyses.dta.tables import read_tables
from berm.design.data import Data, load
from berm.design.origin import Keep, Origin
from berm.errors import choose
from berm.fit import brm
from berm.model.spec import make_spec
from berm.priors.prior import Priors

_OPTIONS = ("chains", "iter", "warmup", "thin", "cores", "control", "silent", "backend", "sample_prior")
# Where studies are few or alike, an uncertain shape bends the posterior, and under a tenth of the draws count.
_HSROC_LENGTH = {"iter": 6000, "warmup": 1000, "thin": 5}


def dta(
    data: Data,
    tp: str = "TP",
    fp: str = "FP",
    fn: str = "FN",
    tn: str = "TN",
    study: str | None = "study",
    model: str = "bivariate",
    *,
    test: str | None = None,
    covariates: Covariates = None,
    prior: Priors = None,
    seed: int | None = None,
    keep: Keep = None,
    check_totals: bool = True,
    **options: Any,
) -> DiagnosticAccuracy:
    """Meta-analysis of a diagnostic test's accuracy, with the exact binomial likelihood.

    `model` is "bivariate", with the parameters sensitivity and specificity (as logits), or "hsroc", with threshold,
    accuracy and shape. `study=None` numbers the rows. A row of totals is left out, and one that may be is refused,
    unless `check_totals=False`.

    `test` is a column that says which test a row is for; a study may have a row for each. The tests share their
    between-study sds, and their shape unless `covariates={"shape": test}`.

    `covariates` is a column or a list of them, for all parameters but the shape, or a dict of these by parameter, such
    as `{"accuracy": ["setting", "year"], "shape": "setting"}`. Numbers are centred: `year` becomes `year_centred`.

    `prior` picks a parameter by `nlpar=`, and in the bivariate model is for both without it. Its classes are
    "Intercept", "b" (all coefficients, intercepts too), "sd" and "cor". The bivariate defaults are normal(0, 2) on
    logit means, normal(0, 1) on sds and lkj(2). The HSROC's are normal with the sds 1.5, 3 and 1 on threshold,
    accuracy and shape, and 0.75 and 1.5 on the sds of the first two. A covariate's effect has its intercept's prior,
    for a difference between levels or of two sds. `options` are `brm`'s sampling settings, such as `iter`.
    `keep` names the columns that a saved file holds besides the studies' labels, counts and covariates.
    """
    choose("model", model, MODELS)
    for name in options:
        choose("argument", name, (*_OPTIONS, "test", "covariates", "prior", "seed", "keep", "check_totals"))
    chosen = covariates_by_parameter(MODELS[model], covariates)
    names = [name for names in chosen.values() for name in names]
    frame = load(data)
    origin = Origin.of(data, frame).keeping(keep, frame)
    tables = read_tables(frame, {"TP": tp, "FP": fp, "FN": fn, "TN": tn}, study, test, names, check_totals)
    used = [name for name in dict.fromkeys([study, tp, fp, fn, tn, test, *names]) if name is not None]
    formula, long = model_formula(MODELS[model], tables, chosen), long_data(tables)
    design = make_spec(formula, long, "binomial").design
    check_separable(design)
    if model == "hsroc" and not _HSROC_LENGTH.keys() & options.keys():
        options |= _HSROC_LENGTH
    fit = brm(formula, long, "binomial", model_priors(MODELS[model], design, prior), seed=seed, **options)
    return DiagnosticAccuracy(fit, model, tables, frame, origin, used)
