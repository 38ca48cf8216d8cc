"""`berm sem`: `sem`, `cfa` and `growth`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berm_cli import options
from berm_cli.commands import fit
from berm_cli.paths import Input, UsageError
from berm_cli.result import Result

SUMMARY = "fit a structural equation model in lavaan's syntax"
EXAMPLE = "berm sem 'f =~ x1 + x2 + x3; y ~ f' students.csv --estimator MLR"
TABLES = (*fit.TABLES, "fit_measures", "scores")
_BAYESIAN = ("prior", "prior_table", "chains", "iter", "warmup", "thin", "adapt_delta", "max_treedepth", "save", "keep")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_text_or_file, help="its text, with ; between lines, or a file that holds it")
    options.add_data(parser)
    group = parser.add_argument_group("the model")
    group.add_argument("--estimator", choices=("bayes", "ML", "MLR"), default="bayes", help="(default: bayes)")
    group.add_argument("--growth", **options.FLAG, help="free the factors' means, and fix the intercepts at zero")
    group.add_argument("--std-lv", **options.FLAG, help="fix the factors' variances, not their first loadings")
    group.add_argument("--orthogonal", **options.FLAG, help="fix the factors' covariances at zero")
    group.add_argument("--meanstructure", **options.FLAG, help="estimate the intercepts too")
    group.add_argument("--missing", choices=("fiml", "listwise"), help="(default: fiml for bayes, listwise for ML)")
    options.add_priors(parser)
    options.add_sampling(parser, has_backends=False)
    options.add_prob(parser)
    options.add_output(parser, TABLES)


def _text_or_file(text: str) -> str:
    """Every model has a tilde after its first name."""
    return text if "~" in text[1:] and not os.path.isfile(text) else Input(text)


def run(args: Namespace) -> Result:
    import berm
    from berm_cli import inputs, summaries

    is_bayesian = args.estimator == "bayes"
    if not is_bayesian and (given := options.given(args, *_BAYESIAN)):
        raise UsageError(f"--{next(iter(given)).replace('_', '-')} needs --estimator bayes.")
    if not is_bayesian and args.prob != 0.95:
        raise UsageError("--prob needs --estimator bayes.")
    inputs.check_save(args)
    settings = options.given(args, "std_lv", "orthogonal", "meanstructure", "missing")
    if is_bayesian:
        settings |= options.sampling(args) | {"prior": inputs.priors(args)}
    function = berm.growth if args.growth else berm.sem
    result = function(_read(args.model), inputs.data(args), args.estimator, **settings)
    if args.save:
        result.save(args.save)
    if is_bayesian:
        summaries.tell_seed(args, result.sampling.seed)
    return summaries.summarise(result, args.prob)


def _read(model: str) -> str:
    try:
        return Path(model).read_text("utf-8-sig") if isinstance(model, Input) else model
    except UnicodeDecodeError:
        raise UsageError(f"{model} is not text in UTF-8, so it cannot be the model.") from None
